"""Closeout is killed, or the disk fills up, at each of its writes in turn."""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import places, profile_states, repos
from tests.support.crash import KILLED, run_and_crash
from tests.support.logs import Log
from tray_app.dsh import index
from tray_app.dsh.profile.documents import read_patch
from tray_app.dsh.profile.faults import StartTarget
from tray_app.features.startup import history, snapshots
from tray_app.system import folders
from tray_app.system.private_folders import private_folder

pytestmark = pytest.mark.thorough


@pytest.fixture(params=["", "full:"], ids=["killed", "disk full"])
def each_crash(request, tmp_path):
    """Yields after each run that was cut short, starting every time from the same files."""

    def run(*words, leaves_drafts=False):
        kept = [folder for folder in (tmp_path / name for name in ("dsh", "closeout", "ws")) if folder.exists()]
        for folder in kept:
            shutil.copytree(folder, tmp_path / "start" / folder.name)
        for step in itertools.count(1):
            done = run_and_crash(f"{request.param}{step}", *words)
            assert b"Traceback" not in done.stdout
            if done.returncode == 0 and (not request.param or step > 1):
                assert step > 1
                return
            assert done.returncode in (0, KILLED) or b"No space" in done.stdout, done
            drafts = [*tmp_path.glob("dsh/**/*.tmp"), *tmp_path.glob("ws/**/*.tmp")]
            assert sys.platform == "win32" or leaves_drafts or not drafts
            yield
            for name in ("dsh", "closeout", "ws"):
                shutil.rmtree(tmp_path / name, ignore_errors=True)
            for folder in kept:
                shutil.copytree(tmp_path / "start" / folder.name, folder)

    return run


def test_the_patch_file_is_valid_at_every_moment_of_an_install(each_crash, home, closeout):
    patch = home / "cordis.patch.yml"
    patch.write_bytes(b"[]\n")
    for _ in each_crash("companion", "install"):
        assert read_patch(patch) == [] or (home / "closeout" / "companion.mjs").exists()
        assert closeout("companion", "remove").code == 0
        assert patch.read_bytes() == b"[]\n"


def test_a_handoff_is_whole_or_absent(each_crash, home, workspace, closeout):
    Log(home, workspace).calls(50).end("error")
    for _ in each_crash("handoff", "--cwd", workspace):
        written = [path.read_text("utf-8") for path in home.rglob("*.md")]
        assert all("## 回滚点" in text for text in written)
        assert ("nobody has filled in" in closeout("--cwd", workspace).one("handoff-missing")["text"]) == bool(written)


def test_a_restore_that_is_cut_short_is_finished_by_the_next_and_can_be_undone(each_crash, home, closeout):
    case = profile_states.build("one_plugin", home)
    target = StartTarget(home, case.dir)
    healthy = snapshots.save_snapshot(target, "started").files
    for file in (case.manifest, case.patch, target.home_patch):
        file.write_text("{")
    broken = target.read_state()
    for _ in each_crash("profile", "restore", "--yes"):
        assert all(content in (healthy[name], broken[name]) for name, content in target.read_state().items())
        if target.read_state() != healthy or "restore-interrupted" in closeout("profile").ids():
            assert closeout("profile", "restore", "--yes").code == 0
        assert target.read_state() == healthy
        assert closeout("profile", "restore", "--undo", "--yes").code == 0
        assert target.read_state() == broken


@pytest.mark.parametrize("undo_is_killed_too", [False, True])
def test_undo_takes_back_a_restore_that_was_killed_half_way(undo_is_killed_too, home, closeout, monkeypatch):
    def killed_after_one_file(*words):
        monkeypatch.setenv("CRASH_IN", "package.json" if words else "cordis.patch.yml")
        assert run_and_crash(1, "profile", "restore", "--yes", *words).returncode == KILLED

    case = profile_states.build("one_plugin", home)
    target = StartTarget(home, case.dir)
    healthy = snapshots.save_snapshot(target, "started").files
    for file in (case.manifest, case.patch):
        file.write_text("{")
    broken = target.read_state()
    killed_after_one_file()
    if undo_is_killed_too:
        killed_after_one_file("--undo")
    assert target.read_state() not in (healthy, broken)
    assert closeout("profile", "restore", "--undo", "--yes").code == 0
    assert target.read_state() == broken
    assert "restore-interrupted" not in closeout("profile").ids()


def test_the_check_is_right_when_its_index_cannot_be_written(home, closeout, monkeypatch):
    Log(home).calls(50).end("error")
    monkeypatch.setenv("CRASH_IN", "sqlite")
    for step in (1, 2, 3):
        index.path().unlink(missing_ok=True)
        assert run_and_crash(step, "app").returncode == KILLED
        assert closeout("app")["sessions"]["open"] == 1
    shutil.rmtree(folders.cache())
    folders.cache().write_text("not a folder")
    answer = closeout("app")
    assert answer["sessions"]["open"] == 1
    assert answer["complete"]


def test_drafts_that_a_killed_closeout_left_go_with_the_next_write_there(home, closeout, spawn):
    gone = spawn(sys.executable, "-c", "")
    gone.wait()
    names = [f".closeout-{writer}0123456789ab.tmp" for writer in ("", f"{gone.pid}-", f"{os.getpid()}-")]
    for name in (*names, ".closeout-mine.tmp"):
        (home / name).touch()
    closeout("companion", "install")
    assert {path.name for path in home.glob("*.tmp")} == {names[2], ".closeout-mine.tmp"}


def sessions_of(home):
    return places.tree(home / "sessions") | places.tree(home / "storages")


@pytest.mark.parametrize("verb", ["delete", "restore"])
def test_a_delete_or_a_restore_that_is_cut_short_ends_in_the_old_state_or_the_new(
    verb, each_crash, home, workspace, closeout
):
    log = Log(home, workspace).end()
    Log(home, workspace, parent=log).end()
    profile_states.write(home / "storages" / "session_projcache" / "sessions" / f"{log.id}.json", "{}")
    whole = sessions_of(home)
    if verb == "restore":
        closeout("sessions", "delete", log.id, "--yes")
    for _ in each_crash("sessions", verb, log.id, "--yes"):
        left = places.tree(home)
        rows = closeout("sessions", "bin")["bin"]
        closeout("sessions")
        assert places.tree(home) == left
        if rows:
            assert closeout("sessions", "restore", log.id, "--yes").code == 0
        assert sessions_of(home) == whole


@pytest.mark.slow
@pytest.mark.parametrize("each_crash", [""], indirect=True, ids=["killed"])
def test_a_bring_back_that_is_cut_short_loses_nothing(each_crash, home, workspace, closeout, monkeypatch):
    def files():
        return {path.name: path.read_text() for path in workspace.iterdir() if path.is_file()}

    lines = "".join(f"line {number}\n" for number in range(20))
    repos.commit(repos.make(workspace), "a.txt", lines)
    repos.git(workspace, "push")
    repos.git(workspace, "switch", "-c", "closeout/0123abcd")
    repos.git(workspace, "mv", "main.py", "new.py")
    (workspace / "a.txt").write_text(f"{lines}saved\n")
    repos.git(workspace, "commit", "-am", "Closeout save of a task")
    repos.git(workspace, "switch", "main")
    (workspace / "a.txt").write_text(f"mine\n{lines}")
    before = files()
    after = {"a.txt": f"mine\n{lines}saved\n", "new.py": "old\n"}
    words = ("0123abcd", "--cwd", workspace, "--yes")
    monkeypatch.setenv("CRASH_IN", str(workspace))  # Git's private directories alone take hundreds of writes.
    for _ in each_crash("saved", "bring-back", *words, leaves_drafts=True):
        assert files().items() <= before.items() | after.items()
        assert "a.txt" in files()
        assert (closeout("saved", "bring-back", *words).code, files()) == (0, after)
        assert not list(workspace.glob("*.tmp"))
        assert closeout("saved", "undo", *words).code == 0
        if files() != before:  # Each of the two runs has an undo of its own.
            assert closeout("saved", "undo", *words).code == 0
        assert files() == before


@pytest.mark.slow
@places.posix_only
def test_a_repair_that_is_cut_short_loses_nothing(each_crash, home, workspace, closeout, monkeypatch):
    log = (
        Log(home, workspace, isSeeded=False, delegationDepth=0)
        .add("demo/note")
        .add("turn/end", turn=1, reason={"kind": "completed"})
    )
    original = log.path.read_bytes()
    monkeypatch.setenv("CRASH_IN", str(home))
    for _ in each_crash("sessions", "repair", log.id, "--dsh", places.dsh(), "--yes"):
        kept = [(Path(entry["path"]) / "0").read_bytes() for entry in closeout("sessions", "bin")["bin"]]
        assert log.path.read_bytes() == original or (
            kept == [original] and closeout("sessions")["sessions"][0]["reopens"]
        )


def test_a_restores_damaged_journal_is_never_reported_as_finished(home, closeout):
    case = profile_states.build("one_plugin", home)
    target = StartTarget(home, case.dir)
    healthy = snapshots.save_snapshot(target, "started").files
    case.patch.write_text("{")
    history.journal_of(target).write_text("{")
    printed = closeout.text("profile", "restore", "--yes")
    assert "its record is damaged" in printed.out
    assert target.read_state() == healthy


def test_emptying_that_is_cut_short_is_finished_by_the_next(each_crash, home, workspace, closeout):
    log = Log(home, workspace).end()
    Log(home, workspace, parent=log).end()
    closeout("sessions", "delete", log.id, "--yes")
    for _ in each_crash("sessions", "bin", "--empty", "--yes"):
        assert closeout("sessions", "bin")["skipped"] == []
        assert closeout("sessions", "bin", "--empty", "--yes").code == 0
        assert not any(places.tree(home / "closeout").values())


def test_the_folder_of_a_killed_save_goes_with_the_next(spawn):
    code = "from tray_app.system.private_folders import private_folder as f\nwith f('save') as it: input(f'{it}\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    saving = spawn(sys.executable, "-uc", code, env={"PYTHONIOENCODING": "utf-8"}, encoding="utf-8", **pipes)
    folder = Path(saving.stdout.readline().strip())
    with private_folder("save"):
        assert folder.is_dir()
    saving.kill()
    saving.wait()
    with private_folder("save"):
        assert not folder.exists()
