import errno
import itertools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tests.support import places
from tests.support.logs import Log
from tests.support.profile_states import write
from tests.support.trials import make_trial
from tray_app.dsh.session_lock import semaphore_name
from tray_app.engine import settings
from tray_app.features.recording import record_files
from tray_app.system import files


@pytest.fixture
def session(home, workspace):
    def make():
        log = Log(home, workspace).end()
        Log(home, workspace, parent=log).end()
        log.path.with_name("session.lock").touch()
        write(home / "storages" / "session_projcache" / "sessions" / f"{log.id}.json", "{}")
        return log

    return make


@pytest.fixture
def outcomes(closeout):
    return lambda *words: [result["outcome"] for result in closeout("sessions", *words, "--yes")["results"]]


@pytest.fixture
def other_disk(tmp_path, stack):
    candidates = (Path(name) for name in ("/dev/shm", "/var/tmp", tempfile.gettempdir()))
    place = next((it for it in candidates if it.is_dir() and it.stat().st_dev != tmp_path.stat().st_dev), None)
    places.need(place, "a second file system")
    return Path(stack.enter_context(tempfile.TemporaryDirectory(dir=place)))


def contents(home):
    trees = places.tree((home / "sessions").resolve()) | places.tree(home / "storages")
    return {name: content for name, content in trees.items() if content is not False}


@places.posix_only
@pytest.mark.parametrize("linked", ["sessions", "closeout"])
def test_a_session_on_another_disk_than_its_home_or_its_bin_goes_and_comes_back(
    linked, home, other_disk, session, outcomes
):
    (other_disk / "linked").mkdir()
    (home / linked).symlink_to(other_disk / "linked")
    log = session()
    before = contents(home)
    assert outcomes("delete", log.id) == ["done"]
    assert contents(home) == {}
    assert outcomes("restore", log.id) == ["done"]
    assert contents(home) == before


def test_after_the_home_has_moved_a_session_comes_back_into_it(home, tmp_path, session, outcomes, monkeypatch):
    log = session()
    write(record_files.record_path(home, log.id), "its record")
    before = contents(home)
    outcomes("delete", log.id)
    moved = home.rename(tmp_path / "moved")
    monkeypatch.setenv("DSH_HOME", str(moved))
    assert outcomes("restore", log.id) == ["done"]
    assert contents(moved) == before
    assert record_files.record_path(moved, log.id).read_text() == "its record"
    assert not home.exists()


@pytest.mark.thorough
def test_two_deletes_at_once_leave_one_entry_that_comes_back(home, session, spawn, closeout, outcomes):
    for _ in range(3):
        log = session()
        before = contents(home)
        words = (*places.CLOSEOUT, "sessions", "delete", log.id, "--yes", "--force")
        codes = [it.wait(60) for it in [spawn(*words, stdout=subprocess.DEVNULL) for _ in range(2)]]
        assert sorted(codes) == [0, 1]
        assert len(closeout("sessions", "bin")["bin"]) == 1
        assert outcomes("restore", log.id) == ["done"]
        assert contents(home) == before


def escaping(path):
    entry = json.loads(path.read_bytes())
    path.write_text(json.dumps(entry | {"items": [{"base": "home", "path": "../elsewhere"}]}))


DAMAGE = {
    "missing": Path.unlink,
    "empty": lambda path: path.write_text(""),
    "newer": lambda path: path.write_text('{"version": 99}'),
    "wrong": lambda path: path.write_text('{"version": 1, "paths": 3}'),
    "escaping": escaping,
    "without its main folder": lambda path: shutil.rmtree(path.with_name("0")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_reported_left_alone_and_blocks_no_other(damage, home, session, closeout, outcomes):
    outcomes("delete", session().id)
    [damaged] = home.glob("closeout/bin/*")
    DAMAGE[damage](damaged / "entry.json")
    before = places.tree(damaged)
    kept = session()
    doomed = session()
    closeout("sessions")
    assert outcomes("delete", kept.id, doomed.id) == ["done", "done"]
    assert outcomes("restore", kept.id) == ["done"]
    assert outcomes("bin", "--empty") == ["done"]
    assert places.tree(damaged) == before
    assert damaged.name in closeout("sessions", "bin")["skipped"][0]


def test_emptying_leaves_a_file_that_someone_put_into_an_entry(home, session, outcomes):
    outcomes("delete", session().id)
    [entry] = home.glob("closeout/bin/*")
    write(entry / "notes.txt", "the user's")
    outcomes("bin", "--empty")
    assert [path.name for path in entry.iterdir()] == ["notes.txt"]


def test_emptying_puts_back_the_rest_of_a_restore_that_was_interrupted(home, session, closeout, outcomes):
    log = session()
    before = contents(home)
    outcomes("delete", log.id)
    [entry] = home.glob("closeout/bin/*")
    (entry / "whole").unlink()
    shutil.move(entry / "0", log.path.parent)
    assert closeout("sessions", "bin")["bin"][0]["interrupted"]
    assert outcomes("bin", "--empty") == []
    assert contents(home) == before


def test_what_reaches_the_bin_while_the_question_waits_is_not_destroyed(home, session, closeout, outcomes):
    def delete_another():
        subprocess.run([*places.CLOSEOUT, "sessions", "delete", session().id, "--yes"], check=True, capture_output=True)

    outcomes("delete", session().id)
    printed = closeout.text("sessions", "bin", "--empty", typing=[delete_another, "y", "n"])
    assert "The plan has changed" in printed.out
    assert printed.code == 1
    assert len(closeout("sessions", "bin")["bin"]) == 2


def test_only_the_steps_that_the_user_selects_are_run(session, closeout):
    first = session()
    second = session()
    answer = closeout("sessions", "delete", first.id, second.id, typing=["s", "n", "y", "y"])
    assert [result["id"] for result in answer["results"]] == [second.id]
    assert first.path.exists()


@pytest.mark.thorough
def test_a_repair_can_be_undone_and_done_again(home, workspace, closeout, outcomes):
    log = Log(home, workspace, isSeeded=False, delegationDepth=0).add("demo/note")
    original = log.add("turn/end", turn=1, reason={"kind": "completed"}).path.read_bytes()
    assert outcomes("repair", log.id, "--dsh", places.dsh()) == ["done"]
    repaired = log.path.read_bytes()
    assert outcomes("restore", log.id) == ["done"]
    assert log.path.read_bytes() == original != repaired
    assert [row["reason"] for row in closeout("sessions", "bin")["bin"]] == ["replaced"]
    assert outcomes("restore", log.id) == ["done"]
    assert log.path.read_bytes() == repaired


def test_a_move_is_tried_again_where_windows_refuses_it_for_a_moment(tmp_path, monkeypatch):
    def rename(source, destination):
        if next(tries) < 3:
            raise PermissionError
        os.replace(source, destination)

    tries = itertools.count()
    write(tmp_path / "a", "x")
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(os, "rename", rename)
    files.move(tmp_path / "a", tmp_path / "b")
    assert (tmp_path / "b").read_text() == "x"


@places.windows_only
def test_a_session_whose_semaphore_dsh_holds_is_not_deleted(session, outcomes):
    from tray_app.system.windows import named_semaphore

    log = session()
    with named_semaphore(semaphore_name(str(log.path.with_name("session.lock")))):
        assert outcomes("delete", log.id) == ["refused"]
    assert outcomes("delete", log.id) == ["done"]


def test_a_trials_data_goes_to_the_bin_item_by_item(home, closeout, outcomes):
    make_trial(home)
    write(home / ".git" / "HEAD", "the user's")
    write(home / "plugin.json", "{}")
    assert closeout("plugin", "discard", "dsh-a", typing=["s", "n", "y", "y"])["deleted"]
    assert (home / ".git" / "HEAD").exists()
    assert not (home / "plugin.json").exists()
    assert outcomes("restore", "plugin.json") == ["done"]
    assert (home / "plugin.json").read_text() == "{}"


def test_uninstall_leaves_the_files_of_others_in_its_folders(home, closeout, session, tmp_path):
    session()
    closeout("companion", "install")
    closeout("app")
    settings.change(language="zh")
    others = ["cache/a", "cache/tmp/b", "config/c.json", "data/d", "data/snapshots/2024/1.json", "log/e.log"]
    for name in others:
        write(tmp_path / "closeout" / name, "not Closeout's")
    assert closeout("uninstall", "--purge").code == 0
    assert (
        sorted(name for name, content in places.tree(tmp_path / "closeout").items() if content is not False) == others
    )


def test_selecting_steps_is_not_yet_a_yes(session, closeout):
    first = session()
    second = session()
    assert closeout("sessions", "delete", first.id, second.id, typing=["s", "y", "y"]).code == 1
    assert first.path.exists()


def test_recovery_needs_a_yes_and_never_leaves_the_home(home, tmp_path, closeout):
    outside = tmp_path / "documents" / "thesis.txt"
    write(outside, "the user's")
    items = [{"base": "home", "path": "nothing"}, {"base": "absolute", "path": str(outside.parent)}]
    write(
        home / "closeout/bin/1-abcdef/entry.json",
        json.dumps({"version": 2, "id": "a", "reason": "stray", "items": items}),
    )
    write(home / "closeout/bin/1-abcdef/0", "x")
    assert "no terminal" in closeout("sessions", "restore", "typo")["error"]
    closeout("sessions", "restore", "typo", "--yes")
    assert outside.exists()


def test_a_folder_that_appears_after_a_failed_restore_is_not_merged_with(home, session, outcomes, monkeypatch):
    log = session()
    outcomes("delete", log.id)
    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", Mock(side_effect=OSError(errno.EIO, "I/O error")))
        assert outcomes("restore", log.id) == ["failed"]
    write(log.path.with_name("newer.txt"), "x")
    assert outcomes("restore", log.id) == ["refused"]
    assert not log.path.exists()


@places.posix_only
def test_with_nothing_writable_beside_the_sessions_the_bin_is_in_the_home(
    home, other_disk, session, outcomes, monkeypatch
):
    (other_disk / "disk").mkdir()
    (home / "sessions").symlink_to(other_disk / "disk")
    monkeypatch.setattr(os, "access", lambda path, mode, real=os.access: path != other_disk and real(path, mode))
    log = session()
    assert outcomes("delete", log.id) == ["done"]
    assert [path.name for path in other_disk.iterdir()] == ["disk"]
    assert outcomes("restore", log.id) == ["done"]
