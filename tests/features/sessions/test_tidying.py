import time

import pytest

from tests.support import places, repos
from tests.support.logs import Log
from tray_app.model.actions import Consent, Progress
from tray_app.service import Service


@pytest.fixture
def outcomes(closeout):
    return lambda *words: [result["outcome"] for result in closeout("sessions", *words, "--yes")["results"]]


def test_a_session_goes_to_the_bin_with_its_subagents_and_comes_back_byte_for_byte(home, workspace, closeout, outcomes):
    log = Log(home, workspace).end()
    other = Log(home, workspace, title="Other").end()
    Log(home, workspace, parent=Log(home, workspace, parent=log))
    before = places.tree(home / "sessions")
    assert closeout("sessions", "delete", log.id).code == 1
    assert places.tree(home / "sessions") == before
    assert outcomes("delete", log.id[8:16], "nothing") == ["refused", "done"]
    assert list(home.glob("sessions/*/*")) == [other.path.parent]
    assert [(entry["id"], entry["title"]) for entry in closeout("sessions", "bin")["bin"]] == [(log.id, "Fix login")]
    log.path.parent.mkdir()
    log.path.write_text("another")
    assert outcomes("restore", log.id) == ["refused"]
    log.path.unlink()
    assert outcomes("restore", log.id) == ["done"]
    assert places.tree(home / "sessions") == before


def test_only_a_safe_session_is_deleted_unless_forced(home, workspace, outcomes):
    repos.make(workspace)
    doubted = Log(home, workspace).shell("make").end()
    time.sleep(0.15)
    (workspace / "whose.txt").write_text("x")
    writer = Log(home, workspace).write(workspace / "new.txt").end()
    assert outcomes("delete", doubted.id, writer.id) == ["refused"] * 2
    assert outcomes("delete", writer.id, "--force") == ["done"]
    assert (workspace / "new.txt").exists()


def test_tidying_passes_over_the_recent_and_any_with_something_to_look_at(home, workspace, closeout):
    old = Log(home, workspace, minutes_ago=3000).end()
    Log(home, workspace, minutes_ago=3000).add("demo/note").end()
    Log(home, workspace).end()
    answer = closeout("sessions", "delete", "--safe", "--older-than", 1, "--yes")
    assert [result["id"] for result in answer["results"]] == [old.id]
    assert len(closeout("sessions")["sessions"]) == 2


@pytest.mark.parametrize("meanwhile", ["written", "loaded", "dirtied"])
@places.posix_only
def test_what_happens_after_the_plan_stops_a_delete(meanwhile, home, workspace, stack):
    repos.make(workspace)
    log = Log(home, workspace).write(workspace / "main.py", "old\n").end()
    lock = log.path.with_name("session.lock")
    lock.touch()
    action = Service().delete_sessions([log.id])
    plan = action.plan()
    assert plan.needed_consent is Consent.ASK
    if meanwhile == "loaded":
        import fcntl

        fcntl.flock(stack.enter_context(lock.open()), fcntl.LOCK_EX)
    else:
        if meanwhile == "written":
            log.calls(1)
        else:
            (workspace / "main.py").write_text("new")
    result = Service().run(action, plan, Progress())
    assert [part.outcome for part in result.parts or [result]] == ["refused"]
    assert log.path.exists()


def test_only_emptying_the_bin_destroys_anything(home, workspace, closeout, outcomes):
    outcomes("delete", Log(home, workspace).end().id)
    closeout("uninstall", "--purge")
    assert list(home.rglob("*.zstd"))
    assert outcomes("bin", "--empty") == ["done"]
    assert not list(home.rglob("*.zstd"))
