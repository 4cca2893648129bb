"""What the popup may claim after End the day, and what its saves may do."""

import os
import time

import pytest
from msgspec.structs import replace

from tests.support import places, repos
from tests.support.logs import Log
from tests.support.repos import git
from tray_app.dsh.facts import DshFacts
from tray_app.features.quit.left_off import left_off
from tray_app.features.quit.report import check_app
from tray_app.model.actions import Progress
from tray_app.model.state import State
from tray_app.service import Service


def headline():
    dsh = DshFacts()
    ended = replace(left_off(dsh), quit_at=time.time() * 1000)
    return str(State(check_app(dsh), has_read_unsaved=True, left_off=ended).headline)


@pytest.fixture
def written(home, workspace, identity):
    return Log(home, repos.make(workspace)).write(workspace / "new.txt").end()


def test_everything_is_saved_until_the_file_changes(written, workspace, closeout):
    assert headline() == "Nothing needs you"
    closeout("end-day", "--yes")
    assert headline() == "Everything is saved"
    (workspace / "new.txt").write_text("later")
    os.utime(workspace / "new.txt", (time.time() + 2,) * 2)
    assert headline() == "Nothing needs you"


def test_a_save_whose_branch_was_deleted_does_not_count(written, workspace, closeout):
    closeout("end-day", "--yes")
    git(workspace, "branch", "-D", f"closeout/{written.id[8:16]}")
    assert headline() == "Nothing needs you"


def test_work_in_doubt_is_not_called_saved(agent, workspace, closeout):
    agent.log.shell("make")
    time.sleep(0.15)
    (workspace / "whose.txt").write_text("x")
    agent.log.end()
    closeout("end-day", "--yes")
    assert headline() == "Nothing needs you"


def test_a_command_in_an_unknown_folder_is_not_called_saved(home, workspace):
    Log(home, repos.make(workspace)).shell('cd "$(x)" && make').end()
    assert headline() == "Nothing needs you"


def test_a_file_outside_git_is_named_in_the_plan_and_afterwards(home, workspace, closeout):
    Log(home, workspace).write(workspace / "notes.md").end()
    assert "notes.md" in "".join(closeout("end-day", "--dry-run")["plan"])
    closeout("end-day", "--yes")
    [session] = left_off(DshFacts()).sessions
    assert list(map(str, session.outcome)) == ["notes.md stays on this computer"]


def test_a_second_run_has_nothing_to_do(written, closeout):
    closeout("end-day", "--yes")
    assert closeout("end-day", "--dry-run")["steps"] == []


def test_two_sessions_that_wrote_one_file_are_both_saved(written, home, workspace, closeout):
    Log(home, workspace).write(workspace / "new.txt").end()
    assert closeout("end-day", "--yes").code == 0
    assert len(git(workspace, "branch", "--list", "closeout/*").split()) == 2


@places.posix_only
def test_what_the_plan_says_cannot_be_saved_or_pushed_does_not_keep_dsh_running(written, workspace, host, closeout):
    running = host()
    git(workspace, "remote", "remove", "origin")
    assert "no remote." not in "".join(closeout("end-day", "--push", "--dry-run")["plan"])
    (workspace / ".git/MERGE_HEAD").write_bytes(git(workspace, "rev-parse", "HEAD"))
    assert closeout("end-day", "--yes").code == 1
    running.wait(10)


@places.posix_only
def test_a_turn_that_begins_during_the_saves_is_not_interrupted(written, home, host):
    running = host()
    time.sleep(1.1)  # A host's start is only known to the second.
    service = Service()
    action = service.end_day(pushes=False, when_idle=False)
    result = service.run(action, action.plan(), Progress(tell=lambda _: Log(home).calls(1)))
    assert "has begun a new turn" in str(result.parts[-1].text)
    assert running.poll() is None


@places.posix_only
def test_a_working_session_is_only_pushed_to_the_address_that_the_plan_named(home, workspace, identity, host, tmp_path):
    repos.make(workspace)
    host()
    time.sleep(1.1)
    log = Log(home, workspace).calls(1)
    plan = Service().end_day(pushes=True, when_idle=False).plan()
    [saving] = [step for step in plan.steps if "by then" in str(step.title)]
    assert [step.touches.remotes for step in saving.steps] == [("origin",)]
    log.write(workspace / "new.txt").end()
    git(tmp_path, "init", "--bare", "other.git")
    git(workspace, "remote", "set-url", "origin", tmp_path / "other.git")
    [part] = saving.action.run(saving, Progress()).parts
    assert "and not pushed" in str(part.text)
