import json
import os
import random
import shutil
import threading
import time

import pytest

from tests.support import places, repos
from tests.support.logs import Log
from tests.support.places import until
from tests.support.recording import Recorded
from tests.support.repos import git
from tray_app.dsh.process_table import ProcessTable
from tray_app.features.recording import Recorder, affected_repositories, record_files


@pytest.fixture
def session(home, workspace, monkeypatch):
    monkeypatch.setattr(affected_repositories, "PATIENCE", 60)  # a loaded machine must not decide what is recorded
    repos.make(workspace)
    recorder = Recorder(ProcessTable())
    return lambda: Recorded(recorder, home, workspace)


@pytest.fixture
def check(closeout, workspace):
    return lambda who: closeout("--session", who.log.id, "--cwd", workspace)


def test_what_git_only_moves_is_not_the_sessions(session, workspace, check):
    git(workspace, "switch", "-c", "side")
    repos.commit(workspace, "side.txt", hours_ago=1)
    git(workspace, "switch", "main")
    (workspace / "main.py").write_text("the user's")
    mover = session()
    for command in ("stash", "switch side", "switch main", "stash apply", "merge --squash side"):
        with mover.call(command=f"git {command}", description=""):
            git(workspace, *command.split())
    answer = check(mover)
    assert (answer["standing"], "work-recorded" in answer.ids()) == ("can-go", True)


def test_of_overlapping_calls_a_file_tool_keeps_its_file_and_two_commands_share_theirs(session, workspace, check):
    long = session()
    short = session()
    writer = session()
    with long.call():
        with writer.call("write", file_path="written.txt"):
            (workspace / "written.txt").write_text("x")
        with short.call():
            (workspace / "either.txt").write_text("x")
    assert check(long)["repos"][0]["sessionFiles"] == ["either.txt"]
    assert [check(it)["repos"][0]["sessionFiles"] for it in (short, writer)] == [["either.txt"], ["written.txt"]]


def test_an_mcp_tool_is_recorded_and_nothing_is_written_into_the_repository(session, workspace, check):
    os.utime(workspace / "main.py", (1, 1))  # so that git would like to refresh the index
    agent = session()
    before = places.tree(workspace / ".git")
    with agent.call("mcp__files__save", title="x"):
        (workspace / "saved.txt").write_text("x")
    assert "was recorded changing it" in check(agent).one("uncommitted")["details"][-1]
    assert places.tree(workspace / ".git") == before


def test_a_slow_repository_is_not_waited_for_again(workspace, monkeypatch):
    tries = []
    monkeypatch.setattr(affected_repositories, "_SLOW", 0.035)
    monkeypatch.setattr(affected_repositories, "Snapshot", lambda *_: tries.append(threading.Event().wait(1)))
    places_in_reach = affected_repositories.AffectedRepositories()
    assert [places_in_reach.snapshots({workspace: ()}, time.monotonic() + wait) for wait in (0.1, 30)] == [{}, {}]
    assert until(lambda: tries) == [False]


@pytest.mark.parametrize("fate", ["damaged", "reused id"])
def test_a_call_without_its_record_is_never_taken_for_one_that_changed_nothing(fate, session, workspace, home, check):
    agent = session()
    with agent.call():
        if fate == "damaged":
            (workspace / "a.txt").write_text("x")
    if fate == "damaged":
        record_files.record_path(home, agent.log.id).write_text("{")
    else:
        agent.log.add("tool/call", callId=agent.log.last_call, name="bash", arguments='{"command": "make"}')
        (workspace / "a.txt").write_text("x")
        agent.log.result()
    assert check(agent)["verdict"] == "no-delete"


def test_the_record_goes_with_its_session(session, home, closeout):
    gone = session()
    kept = session()
    for agent in (gone, kept):
        with agent.call():
            pass
        os.utime(record_files.record_path(home, agent.log.id), (1, 1))
    shutil.rmtree(gone.log.path.parent)
    closeout("app")
    assert [record_files.record_path(home, agent.log.id).exists() for agent in (gone, kept)] == [False, True]


def test_the_app_report_lists_unsaved_work_apart_from_its_verdict(session, workspace, closeout):
    agent = session()
    with agent.call():
        repos.commit(workspace, "done.txt")
        (workspace / "open.txt").write_text("x")
    agent.log.end()
    answer = closeout("app", "--recent-minutes", 0)
    [entry] = answer["unsaved"]
    assert (entry["session"], entry["files"], len(entry["commits"])) == (agent.log.id, ["open.txt"], 1)
    assert answer["verdict"] == "safe-exit"
    assert "2 files are not saved" in closeout.text("app").out


def test_the_tray_reads_unsaved_work_only_while_it_is_on_screen(session, workspace, watch):
    agent = session()
    with agent.call():
        (workspace / "open.txt").write_text("x")
    agent.log.end()
    tray = watch()
    assert tray.state.report.unsaved == ()
    tray.service.set_on_screen(True)
    assert "1 file" in str(until(lambda: tray.state.report.unsaved)[0].text)
    assert tray.state.badge[0] == "dimmed"


def test_no_flipped_bit_in_a_record_gives_a_safe_verdict(session, home, workspace, check):
    who = session()
    with who.call():
        (workspace / "new.txt").write_text("by-agent")
    path = record_files.record_path(home, who.log.id)
    sound = path.read_bytes()
    chance = random.Random(1)
    damaged = [json.dumps({key: value for key, value in json.loads(sound).items() if key != "work"}).encode()]
    for position in chance.sample([at for at, byte in enumerate(sound) if chr(byte).isalnum()], 25):
        damaged.append(sound[:position] + bytes([sound[position] ^ 1]) + sound[position + 1 :])
    for content in damaged:
        path.write_bytes(content)
        assert check(who)["verdict"] == "no-delete", content


def test_a_snapshot_that_comes_too_late_is_not_recorded(home, workspace, check):
    recorder = Recorder(ProcessTable())
    log = Log(home, repos.make(workspace))
    arguments = {"command": "./tool", "description": "Run"}
    event = {"key": "k", "session": log.id, "tool": "bash", "cwd": str(workspace), "arguments": arguments}
    assert recorder.begin(event | {"callId": log.call("bash", **arguments).last_call}, home, time.monotonic() + 60)
    log.result()
    (workspace / "users.txt").write_text("written while the tray was suspended")
    recorder.end("k", time.monotonic() - 10, lambda: None)
    assert not record_files.record_path(home, log.id).exists()


def test_every_file_of_a_renamed_folder_is_found(session, workspace, check):
    who = session()
    with who.call():
        (workspace / "g").mkdir()
        for number in range(300):
            (workspace / "g" / f"{number}.txt").write_text(f"line {number}\n")
    (workspace / "g").rename(workspace / "h")
    assert "300 untracked" in check(who).one("uncommitted")["text"]


@pytest.mark.parametrize("recording", ["on", "off", "late"])
def test_a_file_that_the_user_renames_and_edits_is_not_lost(recording, session, workspace, check):
    who = session()
    with who.call("write", recording, file_path="draft.md"):
        (workspace / "draft.md").write_text("by the agent")
    (workspace / "draft.md").rename(workspace / "final.md").write_text("by the agent, corrected")
    answer = check(who)
    assert (answer["verdict"], "uncommitted-others" in answer.ids()) == ("no-delete", False)


@pytest.mark.parametrize("recording", ["on", "off"])
def test_a_file_that_another_session_created_later_is_no_doubt(recording, session, home, workspace, check):
    who = session()
    with who.call("bash", recording, command="make"):
        pass
    time.sleep(0.15)
    Log(home, workspace).write(workspace / "theirs.txt")
    assert check(who)["verdict"] == "safe"


def test_work_that_was_squash_merged_is_settled(session, workspace, check):
    who = session()
    with who.call():
        git(workspace, "switch", "-c", "topic")
        repos.commit(workspace, "a.txt", "one")
        repos.commit(workspace, "a.txt", "two")
    for command in ("switch main", "merge --squash topic", "commit -m squashed"):
        git(workspace, *command.split())
    assert check(who)["verdict"] == "no-delete"
    git(workspace, "push")
    assert check(who)["verdict"] == "safe"


def test_a_stash_that_the_session_dropped_is_named_while_git_has_it(session, workspace, check):
    (workspace / "main.py").write_text("the user's")
    git(workspace, "stash")
    who = session()
    with who.call(command="git stash drop", description=""):
        git(workspace, "stash", "drop")
    assert check(who).one("stash-dropped")["details"] == ["main.py"]
    git(workspace, "gc", "--prune=now")
    assert "stash-dropped" not in check(who).ids()
