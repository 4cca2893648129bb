import pytest

from tests.support import profile_states
from tray_app.dsh.profile import patch_text
from tray_app.dsh.profile.documents import read_patch
from tray_app.dsh.profile.faults import StartTarget
from tray_app.features.startup import snapshots

ROW = b"- id: mine\n  disabled: !!js process.env.X === '1'\n"
PATCHES = [
    None,
    b"[]",
    b"# Mine.\n[]  # nothing yet\n",
    b"[ ]\r\n",
    ROW,
    ROW.rstrip(),
    b"\xef\xbb\xbf" + ROW.replace(b"\n", b"\r\n"),
    "# 我的补丁\n".encode("gbk") + ROW,
    b"%YAML 1.1\n---\n  - id: mine\n    config: |\n      text\n",
    b'[{"id": "mine", "disabled": true}]',
    b'[\r\n  {"id": "mine"},\r\n]\r\n',
]


@pytest.mark.parametrize("content", PATCHES)
def test_removing_the_companion_leaves_the_patch_byte_for_byte(content, home, closeout):
    path = home / "cordis.patch.yml"
    if content is not None:
        path.write_bytes(content)
    rows = read_patch(path) or []
    for _ in range(2):
        assert closeout("companion", "install")["current"]
        ours, *theirs = read_patch(path)
        assert (ours["insert"][0]["id"], theirs) == ("closeout-companion", rows)
    assert not closeout("companion", "remove")["installed"]
    assert {file.name: file.read_bytes() for file in home.iterdir()} == (
        {} if content is None else {path.name: content}
    )


@pytest.mark.parametrize("content", [None, b"[]\n", ROW])
@pytest.mark.parametrize(("before", "after"), [("remove", "install"), ("install", "remove")])
def test_a_restore_neither_removes_the_companion_nor_brings_it_back(before, after, content, home, closeout):
    case = profile_states.build("stock", home)
    if content:
        (home / "cordis.patch.yml").write_bytes(content)
    closeout("companion", before)
    target = StartTarget(home, case.dir)
    snapshots.save_snapshot(target, "started")
    closeout("companion", after)
    healthy = target.read_state()
    case.patch.write_text("{")
    assert closeout("profile", "restore", "--yes").code == 0
    assert target.read_state() == healthy


def test_a_restore_brings_back_the_row_that_an_overwritten_patch_lost(home, closeout):
    case = profile_states.build("stock", home)
    closeout("companion", "install")
    snapshots.save_snapshot(StartTarget(home, case.dir), "started")
    (home / "cordis.patch.yml").write_text("{")
    assert closeout("profile", "restore", "--yes").code == 0
    assert closeout("companion")["installed"]


@pytest.mark.parametrize("content", PATCHES)
def test_a_row_can_also_go_last(content, tmp_path):
    text = content and content.decode(errors="surrogateescape")
    changed = patch_text.with_row(tmp_path, text, "test", "{id: last}", last=True)
    assert patch_text.rows_of(tmp_path, changed)[-1] == {"id": "last"}
    assert patch_text.without_row(tmp_path, changed, "test") == text


@pytest.mark.parametrize("content", [None, b"[]\n"])
@pytest.mark.parametrize(("added", "rows"), [(ROW, 1), (b"# A note.\n", 0)])
def test_what_the_user_added_meanwhile_stays_and_the_file_stays_valid(content, added, rows, home, closeout):
    path = home / "cordis.patch.yml"
    if content:
        path.write_bytes(content)
    closeout("companion", "install")
    path.write_bytes(path.read_bytes() + added)
    closeout("companion", "remove")
    assert len(read_patch(path)) == rows
    assert added in path.read_bytes()


@pytest.mark.parametrize(
    "content", [b"", b"- id: 'open\n", ROW.decode().encode("utf-16"), b"- insert: [{id: closeout-companion}]\n"]
)
def test_a_patch_that_cannot_take_the_row_is_left_alone(content, home, closeout):
    (home / "cordis.patch.yml").write_bytes(content)
    answer = closeout("companion", "install")
    assert answer.code == 1
    assert "cordis.patch.yml" in answer["error"]
    assert [file.read_bytes() for file in home.iterdir()] == [content]


def test_someone_elses_skill_is_never_overwritten_or_removed(home, closeout):
    theirs = home / "skills" / "closeout" / "SKILL.md"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    assert [closeout("skill", verb).code for verb in ("install", "remove", "status")] == [1, 1, 0]
    assert theirs.read_text() == "mine"


def alias_bomb(key):
    levels = "".join(f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 11))
    return f"- l0: &l0 x\n{levels}  {key}: *l10\n"


def deep_aliases():
    nested = (f"  l{n}: &l{n} {'[' * 90}*l{n - 1}{']' * 90}\n" for n in range(1, 30))
    return f"- l0: &l0 x\n{''.join(nested)}"


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (lambda: alias_bomb("config"), "limit of 100000 values"),
        (lambda: alias_bomb("id"), "limit of 100000 values"),
        (lambda: f"- a: &a {'x' * 10**6}\n  id: [{'*a, ' * 2000}]\n", "or 8 MB"),
        (deep_aliases, "nested too deeply"),
        (lambda: "- id: a\n" * 1_000_000, "limit of 100000 values"),
        (lambda: "- id: a\n" * 1_500_000, "larger than the limit of 8 MB"),
    ],
)
@pytest.mark.thorough
def test_a_patch_past_a_limit_is_refused_by_all_that_read_it(patch, cause, home, closeout):
    profile_states.build("stock", home)
    text = patch()
    (home / "cordis.patch.yml").write_bytes(text.encode())
    assert cause in closeout("companion", "install")["error"]
    assert cause in closeout("profile", "check").one("profile-unchecked")["text"]
    assert (home / "cordis.patch.yml").read_text() == text
