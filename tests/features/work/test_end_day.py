"""What the popup may claim after End the day, and what its saves and pushes may do."""

import time
from types import SimpleNamespace

import pytest

from tests.support import places, repos
from tests.support.logs import Log
from tests.support.repos import everything_in, git, remote_of
from tray_app.dsh.facts import DshFacts
from tray_app.features.app_report.report import check_app
from tray_app.features.saving import PushPlan, computer_name, contents
from tray_app.features.store import Store
from tray_app.model.actions import Progress
from tray_app.model.options import SaveChoices
from tray_app.model.state import State
from tray_app.service import Service
from tray_app.system import folders


def headline():
    return str(State(check_app(DshFacts()), has_read_unsaved=True, ended_day_at=1).headline)


def in_newest_save(folder):
    store = Store.of(folder)
    return set(store.files(store.newest()))


def end_day_in_the_tray(tick=lambda step: step.selected):
    action = Service().end_day(SaveChoices(), when_idle=False)
    plan = action.plan().with_selection(tick)
    assert Service().run(action, plan, Progress()).outcome.succeeded
    return plan


@pytest.fixture
def written(home, workspace, identity):
    return Log(home, repos.make(workspace)).write(workspace / "new.txt").end()


@pytest.mark.parametrize("in_git", [True, False])
def test_everything_is_saved_until_anyone_changes_a_file(in_git, home, workspace, closeout):
    Log(home, repos.make(workspace) if in_git else workspace).write(workspace / "new.txt").end()
    for name in ("new.txt", "by hand.txt"):
        assert headline() != "Everything is saved"
        closeout("end-day", "--yes")
        assert headline() == "Everything is saved"
        (workspace / name).write_text("y")
    assert headline() != "Everything is saved"


def test_a_save_that_was_dropped_does_not_count(written, closeout):
    [saved] = closeout("end-day", "--yes")["saved"]
    closeout("saved", "drop", saved["id"], "--yes", "--force")
    assert headline() != "Everything is saved"


@places.posix_only  # On Windows, a host can only be quit through the companion, which this stand-in lacks.
def test_a_file_that_cannot_be_saved_is_never_called_saved_and_does_not_keep_dsh_running(
    written, workspace, host, closeout, monkeypatch
):
    running = host()
    monkeypatch.setattr(contents, "MAX_FILE_SIZE", 99)
    (workspace / "film.mov").write_bytes(bytes(100))
    assert closeout("end-day", "--yes", "--force").code == 1
    running.wait(10)
    assert headline() != "Everything is saved"


def test_a_save_that_fails_keeps_dsh_running(written, host, closeout):
    running = host()
    folders.data().mkdir(parents=True, exist_ok=True)
    (folders.data() / "saves").write_text("in the way")
    assert closeout("end-day", "--yes", "--force").code == 1
    assert running.poll() is None


def test_a_second_run_has_nothing_to_do(written, workspace, closeout):
    git(workspace, "remote", "remove", "origin")
    closeout("end-day", "--yes")
    assert closeout("end-day", "--dry-run")["steps"] == []


def test_a_day_has_one_branch_with_the_files_of_all_sessions(written, home, workspace, closeout):
    other = Log(home, workspace).write(workspace / "new.txt", "both").write(workspace / "b.txt").end()
    (workspace / "diary.txt").write_text("private")
    answer = closeout("end-day", "--push", "--yes")
    assert [(row["branch"], row["files"]) for row in answer["saved"]] == [
        (f"closeout/{computer_name()}/ws", ["b.txt", "new.txt"])
    ]
    assert "Not pushed: diary.txt" in str(answer["results"])
    assert b"diary" not in everything_in(remote_of(workspace))[1]
    assert in_newest_save(workspace) == {"b.txt", "new.txt", "diary.txt"}
    assert [closeout("--session", log.id, "--cwd", workspace)["verdict"] for log in (written, other)] == ["safe"] * 2


def test_the_tray_remembers_the_push_and_my_own_edits(written, workspace):
    assert not any(isinstance(step, PushPlan) for step in end_day_in_the_tray().selected_steps)
    (workspace / "one.txt").write_text("by hand")
    end_day_in_the_tray(lambda step: True)
    (workspace / "two.txt").write_text("by hand")
    end_day_in_the_tray()
    assert everything_in(remote_of(workspace))[0] == {"main.py", "new.txt", "one.txt", "two.txt"}


def test_a_branch_is_deleted_once_its_work_has_landed(written, workspace, closeout):
    closeout("end-day", "--push", "--yes")
    repos.commit(workspace, "new.txt", "x")
    assert "landed" not in "".join(closeout("end-day", "--push", "--dry-run")["plan"])
    git(workspace, "push")
    assert closeout("end-day", "--push", "--yes").code == 0
    assert git(remote_of(workspace), "branch", "--list", "closeout/*") == b""


def test_a_branch_that_someone_else_has_added_to_is_kept(written, workspace, tmp_path, closeout):
    [saved] = closeout("end-day", "--push", "--yes")["saved"]
    git(tmp_path, "clone", "-b", saved["branch"], remote_of(workspace), "other")
    repos.commit(tmp_path / "other")
    git(tmp_path / "other", "push")
    repos.commit(workspace, "new.txt", "x")
    git(workspace, "push")
    for _ in ("before a fetch", "after it"):
        closeout("end-day", "--push", "--yes")
        assert git(remote_of(workspace), "branch", "--list", "closeout/*") != b""
        git(workspace, "fetch")


def test_old_saves_are_removed_but_never_the_newest(written, workspace, closeout, monkeypatch):
    for text in ("one", "two"):
        (workspace / "new.txt").write_text(text)
        [newest] = closeout("end-day", "--yes")["saved"]
    later = time.time() + 31 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    closeout("end-day", "--yes")
    assert [save.id for save in Store.of(workspace).saves()] == [newest["id"]]
    assert b"one" not in everything_in(Store.of(workspace).path)[1]
    git(Store.of(workspace).path, "fsck", "--strict")


@places.posix_only
def test_a_turn_that_begins_during_the_saves_is_not_interrupted(written, home, host):
    running = host()
    time.sleep(1.1)  # A host's start is only known to the second.
    service = Service()
    action = service.end_day(SaveChoices(pushes=False), when_idle=False)
    result = service.run(action, action.plan(), Progress(advance=lambda *_: Log(home).calls(1)))
    assert "has begun a new turn" in str(result.parts[-1].text)
    assert running.poll() is None


def test_what_is_written_after_the_plan_is_saved_and_not_pushed(written, home, workspace, tmp_path):
    action = Service().end_day(SaveChoices(pushes=True), when_idle=False)
    plan = action.plan()
    other = (tmp_path / "other").resolve()
    Log(home, other).write(other / "b.txt").write(workspace / "later.txt").end()
    assert Service().run(action, plan, Progress()).outcome.succeeded
    assert (in_newest_save(workspace), in_newest_save(other)) == ({"new.txt", "later.txt"}, {"b.txt"})
    assert everything_in(remote_of(workspace))[0] == {"main.py", "new.txt"}


def test_a_branch_is_kept_if_its_other_copy_expires_in_the_same_run(written, workspace, closeout, monkeypatch):
    written.write(workspace / "draft.txt", "only copy")
    closeout("end-day", "--push", "--yes")
    (workspace / "draft.txt").unlink()
    written.write(workspace / "new.txt", "y")
    closeout("end-day", "--push", "--yes")
    repos.commit(workspace, "new.txt", "y")
    git(workspace, "push")
    later = time.time() + 31 * 86_400
    monkeypatch.setattr("tray_app.features.saved.clean_up.time", SimpleNamespace(time=lambda: later))
    closeout("end-day", "--push", "--yes")
    assert b"only copy" not in everything_in(Store.of(workspace).path)[1]
    assert git(remote_of(workspace), "branch", "--list", "closeout/*") != b""
