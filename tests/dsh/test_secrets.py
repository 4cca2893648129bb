import json
import re

import pytest

from tests.support import places
from tests.support.logs import Log
from tray_app.system import folders

TOKEN = "ghp_" + "Zq7" * 12


@pytest.mark.parametrize(
    ("title", "shown"),
    [
        ('Use {"password": "two words", "a": 1}', 'Use {"password": ***, "a": 1}'),
        ("password = hunter2 please", "password = *** please"),
        ("DB_PASSWORD='cut off in the mid", "DB_PASSWORD=***"),
        ("登录，密码：秘密123，谢谢", "登录，密码：***，谢谢"),
        ("密码是abc12345，请登录", "密码是***，请登录"),
        (f"用{TOKEN[:12]}", "用***"),
        ("DB_PASS=abc12345xyz", "DB_PASS=***"),
        ("mysql -u root -pS3cretPw1", "mysql -u root -p***"),
        ("key sk-4f9a1c2e77", "key ***"),
        ("clone https://me:hunter2@example.invalid/a", "clone https://***@example.invalid/a"),
        ("Authorization: Bearer abc.def", "Authorization: ***"),
        ("try 9f8e7d6c5b4a39281706f5e4d3c2b1a0", "try ***"),
        *((plain, plain) for plain in ("Fix the password reset", "token counts in sk-learn", "修复密码重置页面")),
    ],
)
def test_a_title_is_masked_as_it_is_read(title, shown, home, closeout):
    assert closeout("--session", Log(home, title=title).id)["sessionInfo"]["title"] == shown


def test_no_secret_reaches_the_index_and_an_older_index_goes(home, workspace, closeout):
    folders.cache().mkdir(parents=True)
    (folders.cache() / "sessions-1.sqlite").write_text(TOKEN)
    log = Log(home, workspace, title=TOKEN)
    for command in (
        f"sed -i s/x/{TOKEN}/",
        f"sed -i /a/{TOKEN}/d f",
        f"tee {TOKEN}",
        f"awk /a/{TOKEN}/",
        f"cd {TOKEN}; x",
    ):
        log.shell(command).call("bash", command=command)
    closeout("--session", log.id)
    assert b"Zq7" not in b"".join(filter(None, places.tree(folders.cache()).values()))


def test_json_has_no_control_or_direction_characters(home, closeout):
    log = Log(home, title="a\u202eb\x9bc\u200fd\x1b")
    printed = closeout.text("--session", log.id, "--json").out
    assert not re.search("[\u202e\x9b\u200f\x1b]", printed)
    assert json.loads(printed)["sessionInfo"]["title"] == "a\u202eb\x9bc\u200fd\x1b"
