"""A scripted agent follows the skill in DSH's default sandbox, while another turn runs."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import places, repos
from tests.support.commands import shell
from tests.support.mock_model import Reply
from tests.support.places import until
from tests.support.repos import git
from tests.support.work_scenes import write
from tray_app.features.setup import companion_files, skill
from tray_app.system import folders

pytestmark = places.linux_only


@pytest.fixture
def tmp_path():
    """Not below /tmp, which the sandbox replaces with a writable one."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@pytest.fixture
def agent(web, home, workspace):
    if subprocess.run([places.program("bwrap"), "--ro-bind", "/", "/", "--unshare-pid", "true"]).returncode:
        pytest.skip("bubblewrap may not make namespaces here")
    if any(
        Path(place).resolve().is_relative_to(top) for place in (places.ROOT, sys.executable) for top in ("/tmp", "/dev")
    ):
        pytest.skip("the sandbox hides the folder that this checkout is in")
    git(repos.make(workspace), "config", "user.name", "Test")
    git(workspace, "config", "user.email", "test@example.invalid")
    (workspace / ".git" / "info" / "exclude").write_text("said*\n")
    companion_files.install(home)
    skill.install(home)
    command = re.search("Its full path: `(.*)`", skill.path(home).read_text("utf-8"))[1]
    own = {name: os.environ[name] for name in ("CLOSEOUT_HOME", "PYTHONPATH")}
    host = web(DSH_PERMISSION_MODE="workspace-write", **own)
    host.turn(shell("sleep 200"), prompt="Migrate the database")
    session = host.turn(write("new.txt"), shell("echo $$ > said"), Reply("Done."), prompt="Add tests")
    assert int((workspace / "said").read_text()) < 20  # in a namespace of its own

    def run(words):
        host.turn(shell(f"{command} {words} --json > said 2> said-too"), Reply("Done."), session=session)
        return json.loads((workspace / "said").read_bytes())

    return run


def texts(answer, *groups):
    return "\n".join(it["text"] for it in answer["findings"] if it["group"] in groups)


@pytest.mark.journey
@pytest.mark.long
def test_with_the_tray_every_step_of_the_skill_works(agent, spawn, workspace, closeout):
    spawn(sys.executable, "-m", "tray_app.ui", "--login", env={"QT_QPA_PLATFORM": "offscreen"})
    until((folders.data() / "relay.json").exists)
    app = agent("app")
    assert "“Migrate the database” is in the middle of a turn" in texts(app, "glance")
    assert app["complete"]
    assert [it["files"] for it in app["unsaved"]] == [["new.txt"]]
    own = agent("")
    assert (own["verdict"], own["complete"]) == ("no-delete", True)
    assert agent("save --yes")["saved"][0]["files"] == ["new.txt"]
    (workspace / "handoffs").mkdir()
    assert Path(agent("handoff --task tests")["document"]["path"]).parent == workspace / "handoffs"
    assert agent("plugin try dsh-greeter")["requested"] == "dsh-greeter"
    assert [it["spec"] for it in closeout("plugin", "list")["requests"]] == ["dsh-greeter"]


def test_without_the_tray_it_says_what_it_could_not_check_and_how_to_get_it(agent):
    app = agent("app")
    assert "“Migrate the database” is in the middle of a turn" in texts(app, "glance")
    assert not app["complete"]
    assert "outside the sandbox" in texts(app, "skipped")
    assert [it["files"] for it in app["unsaved"]] == [["new.txt"]]
    assert not re.search("not running|no process|No jobs", texts(app, "fine"))
    assert agent("")["verdict"] == "no-delete"
    assert "approve it outside" in agent("handoff")["document"]["error"]
    assert "closeout plugin try dsh-greeter" in agent("plugin try dsh-greeter")["error"]
