import json
import sys

from tests.support import places, repos
from tests.support.drive import Dsh
from tests.support.mock_model import OTHERS, Reply, call
from tests.support.places import until


def bash(command, **options):
    return call("bash", command=command, description="Run it", **options)


def test_of_two_sessions_in_one_workspace_only_the_one_that_wrote_is_blamed(release, closeout, home, workspace, model):
    repos.make(workspace)
    repos.commit(workspace, "other.py", "old\n", hours_ago=24)
    repos.git(workspace, "push")
    (workspace / "tmp").mkdir()
    (workspace / ".git" / "info" / "exclude").write_text("tmp/\n")
    commit = "sed -i s/old/new/ other.py && git -c user.name=A -c user.email=a@example.invalid commit -qam Change"
    with Dsh([places.dsh(release), "--profile", "sdk"], home, workspace, model) as dsh:
        dsh.turn("session-reader", "Look around", call("read", file_path="main.py"), bash("git status"), Reply("Seen."))
        (workspace / "by-the-user.txt").write_text("mine")
        model.queue(OTHERS, call("write", file_path="tmp/from-child.py", content="1"), Reply("Written."))
        delegate = call("subagent", description="Write a file", prompt="Write it")
        steps = (
            (call("read", file_path="main.py"),) * 5,
            (bash("sed -i s/old/new/ main.py"), bash(commit.replace("-qam Change", "-qm Change other.py"))),
        )
        dsh.turn("session-writer", "Change things", *steps[0], *steps[1], delegate, Reply("Done."))
        until((workspace / "tmp" / "from-child.py").exists)
        dsh.turn("session-reader", "Look again", bash("git status && git log | head"), Reply("Seen."))

    writer = closeout("--session", "writer", "--cwd", workspace)
    assert (writer["verdict"], writer.ids("must")) == ("no-delete", ["uncommitted", "unpushed", "scratch"])
    assert writer.one("uncommitted")["details"] == [
        "main.py",
        "Why it is this session's: changed while a shell command of this session ran there",
    ]
    assert "1 unpushed commit on main" in writer.one("unpushed")["text"]
    assert writer.one("scratch")["details"] == [
        "from-child.py (script)",
        "Why it is this session's: written with a file tool by a subagent of this session",
    ]
    reader = closeout("--session", "reader", "--cwd", workspace)
    assert (reader["verdict"], reader["complete"]) == ("safe", True)
    assert {"uncommitted-others", "unpushed-others", "scratch-others"} <= set(reader.ids("fine"))


def test_real_dsh_loads_the_skill_and_its_agent_can_run_the_check(release, closeout, home, workspace, model):
    assert closeout("skill", "install")["installed"]
    command = f"PYTHONPATH={places.ROOT} {sys.executable} -m tray_app.cli --json"
    with Dsh([places.dsh(release), "--profile", "sdk"], home, workspace, model) as dsh:
        dsh.turn(
            "session-1", "Wrap up", call("skill", name="closeout"), bash(f"{command} > answer.json"), Reply("Done.")
        )
    assert "Writing a handoff" in json.dumps(model.last_request["session-1"])
    info = json.loads((workspace / "answer.json").read_text())["sessionInfo"]
    assert (info["id"], info["guessed"]) == ("session-1", False)
    assert not closeout("skill", "remove")["installed"]
    assert not (home / "skills").exists()
