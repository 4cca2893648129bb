"""A save is a complete copy of a workspace's unsaved files, whoever changed them and whatever state git is in."""

import os
import shutil
import stat
import subprocess
import threading
import time

import pytest

from tests.support import namespace, places, profile_states, repos
from tests.support.logs import Log
from tests.support.repos import git, working_files
from tray_app.dsh.facts import DshFacts
from tray_app.features.saved.undoing import replace_with_undo
from tray_app.features.saving import contents, workspaces
from tray_app.features.store import Store, blobs_in, files
from tray_app.model.actions import Progress
from tray_app.model.options import DocumentOptions, SaveChoices, SessionOptions
from tray_app.model.problems import Refused
from tray_app.service import Service

pytestmark = pytest.mark.thorough


def in_newest_save(folder):
    store = Store.of(folder)
    return set(store.files(store.newest()))


@pytest.fixture
def plain(home, workspace, closeout):
    """Saves a folder that is no repository."""
    log = Log(home, workspace).write(workspace / "报告.md", "draft").end()
    return lambda *words: closeout("save", "--session", log.id, "--yes", *words)


@places.posix_only
def test_it_holds_every_file_that_no_remote_has_and_changes_nothing(agent, workspace, tmp_path, save, closeout):
    repos.commit(workspace, "users-commit.txt", hours_ago=1)
    (workspace / ".git" / "info" / "exclude").write_text(".env\n*.o")
    names = ["--force", ":(glob)*", "a b;$(x)\n中.txt", os.fsdecode(b"\xff.txt")]
    with agent.call():
        (workspace / "main.py").unlink()
        (workspace / "link").symlink_to("--force")
        for name in (*names, "built.o"):
            (workspace / name).write_bytes(b"one\r\ntwo\n")
        (workspace / "--force").chmod(0o755)
    agent.log.write(workspace / ".env", "KEY=1")
    (workspace / "users.txt").write_text("mine")
    before = places.tree(workspace)
    [saved] = save()["saved"]
    assert (saved["branch"], saved["pushed"], places.tree(workspace)) == (None, False, before)
    assert in_newest_save(workspace) == {"users-commit.txt", "users.txt", ".env", "link", *names}
    assert stat.S_IMODE(Store.of(workspace).path.parent.stat().st_mode) == 0o700

    expected = working_files(workspace)
    del expected["built.o"]
    shutil.rmtree(workspace)
    assert closeout("saved", "bring-back", saved["id"], "--yes").code == 0
    assert working_files(workspace) == expected


def test_git_alone_can_get_the_files_out(plain, workspace):
    commit = plain()["saved"][0]["commit"]
    git(Store.of(workspace).path, "fsck", "--strict")
    assert git(Store.of(workspace).path, "show", f"{commit}:报告.md") == b"draft"


def test_an_unchanged_workspace_makes_no_new_save(plain, workspace):
    first = plain()["saved"]
    assert plain()["saved"] == first
    (workspace / "报告.md").write_text("Draft")
    assert plain()["saved"] != first
    assert len(list(Store.of(workspace).saves())) == 2


def test_an_edit_that_keeps_the_size_and_the_time_is_saved(plain, workspace):
    file = workspace / "报告.md"
    os.utime(file, (1, 1))
    plain()
    file.write_text("Draft")
    os.utime(file, (1, 1))
    assert git(Store.of(workspace).path, "show", f"{plain()['saved'][0]['commit']}:报告.md") == b"Draft"


@pytest.mark.parametrize("state", ["no remote", "no commit", "half a merge", "no identity", "damaged", "no git"])
def test_it_works_whatever_state_git_is_in(state, agent, workspace, tmp_path, save, monkeypatch):
    agent.log.write(workspace / "new.txt")
    if state in ("no remote", "no commit"):
        git(workspace, "remote", "remove", "origin")
    if state == "no commit":
        git(workspace, "update-ref", "-d", "HEAD")
    if state == "half a merge":
        (workspace / ".git" / "MERGE_HEAD").write_bytes(git(workspace, "rev-parse", "HEAD"))
    if state == "no identity":
        (tmp_path / "user" / ".gitconfig").unlink()
    if state == "damaged":
        (workspace / ".git" / "index").write_text("damaged")
    if state == "no git":
        monkeypatch.setenv("PATH", "")
    assert save().code == 0
    assert in_newest_save(workspace) == {"new.txt"} | (
        set() if state in ("half a merge", "no identity") else {"main.py"}
    )


@pytest.mark.parametrize("in_git", [True, False])
def test_generated_folders_are_left_out_and_named(in_git, plain, workspace):
    if in_git:
        repos.make(workspace)
    for name in ("env/pyvenv.cfg", "env/lib/a.py", "web/node_modules/a/index.js", "cache/CACHEDIR.TAG"):
        profile_states.write(workspace / name, "generated")
    assert "Generated folders are left out: cache, env, web/node_modules" in "".join(plain("--dry-run")["plan"])
    plain()
    assert in_newest_save(workspace) == {"报告.md"}


@pytest.mark.parametrize("place", ["home", "past the limit"])
def test_in_some_folders_only_the_sessions_files_are_saved(place, home, workspace, tmp_path, closeout, monkeypatch):
    folder = (tmp_path / "user").resolve() if place == "home" else workspace
    monkeypatch.setattr(contents, "MAX_FILES", 1000 if place == "home" else 2)
    for name in "abc":
        (folder / name).write_text("the user's")
    log = Log(home, folder).write(folder / "notes.md").end()
    assert "Only the files that sessions changed" in "".join(closeout("save", "--session", log.id, "--dry-run")["plan"])
    closeout("save", "--session", log.id, "--yes")
    assert in_newest_save(folder) == {"notes.md"}


@pytest.mark.parametrize("trouble", ["too large", pytest.param("unreadable", marks=places.posix_only)])
def test_a_file_that_cannot_be_saved_is_named_and_the_others_are_saved(
    trouble, plain, workspace, closeout, monkeypatch
):
    (workspace / "film.mov").write_bytes(bytes(100))
    if trouble == "too large":
        monkeypatch.setattr(contents, "MAX_FILE_SIZE", 99)
        answer = plain()
    else:
        (workspace / "film.mov").chmod(0)
        answer = closeout.without_privileges("save", "--cwd", workspace, "--yes")
    assert (answer.code, "film.mov" in str(answer["results"])) == (1, True)
    assert in_newest_save(workspace) == {"报告.md"}


def test_a_large_file_comes_back(plain, workspace, closeout):
    content = os.urandom(files.LARGE + 1)
    (workspace / "large.bin").write_bytes(content)
    [saved] = plain()["saved"]
    (workspace / "large.bin").unlink()
    assert closeout("saved", "bring-back", saved["id"], "--yes").code == 0
    assert (workspace / "large.bin").read_bytes() == content


def test_it_takes_what_is_there_when_it_runs(agent, workspace):
    agent.log.write(workspace / "new.txt", "1")
    action = Service().save_work(SessionOptions(workspace, agent.log.id), SaveChoices(pushes=False))
    plan = action.plan()
    (workspace / "later.txt").write_text("2")
    assert Service().run(action, plan, Progress()).outcome.succeeded
    assert in_newest_save(workspace) == {"new.txt", "later.txt"}


def test_each_place_where_the_session_has_worked_is_saved(agent, workspace, tmp_path, save):
    other = repos.make(tmp_path.resolve() / "other")
    agent.log.write(other / "b.txt").write(workspace / "a.txt")
    assert save("--repo", "mistyped").code == 1
    assert [row["files"] for row in save("--repo", other)["saved"]] == [["b.txt"]]
    assert sorted(row["files"] for row in save()["saved"]) == [["a.txt"], ["b.txt"]]


def test_without_a_remote_a_save_makes_the_session_safe(agent, workspace, save, verdict):
    git(workspace, "remote", "remove", "origin")
    for text in ("one", "two"):
        with agent.call():
            (workspace / "a.txt").write_text(text)
        assert (verdict(), save().code, verdict()) == ("no-delete", 0, "safe")


def test_the_window_tells_work_that_lacks_only_a_push_from_unsaved_work(agent, workspace, save, verdict):
    def tag():
        view = Service().check_session(SessionOptions(workspace, agent.log.id), DocumentOptions())
        return str(view.report.tag.text)

    with agent.call():
        (workspace / "main.py").write_text("two")
    assert tag() == "Unsaved work"
    save()
    assert (tag(), verdict()) == ("Saved, not pushed", "no-delete")
    with agent.call():
        (workspace / "more.py").write_text("three")
    assert tag() == "Unsaved work"


KILLED = """
import os, sys
from tray_app.cli.main import main
count = int(sys.argv.pop(1))
def kill(event, arguments):
    global count
    is_writing = event in ("os.rename", "os.mkdir", "os.remove") or event == "open" and arguments[2] & 3
    if is_writing and any(part in str(arguments[0]) for part in ("saves", "/ws/")):
        count -= 1
        if count < 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(kill)
sys.exit(main(sys.argv[1:]))
"""


def killed_at_each_write(*words):
    """Runs a command again and again, each time with one more write before it is killed, until it gets through."""
    for count in range(200):
        command = [places.CLOSEOUT[0], "-c", KILLED, str(count), *words, "--yes"]
        code = subprocess.run(command, capture_output=True, timeout=100).returncode
        if code == 0:
            assert count > 3
            return
        assert code == -9
        yield
    pytest.fail("it never got through")


@pytest.mark.slow
@places.posix_only
def test_a_kill_at_any_write_loses_nothing(plain, workspace, tmp_path, closeout):
    [first] = plain()["saved"]
    (workspace / "报告.md").write_text("second draft")
    (workspace / "large.bin").write_bytes(bytes(files.LARGE + 1))
    second = working_files(workspace)
    for _ in killed_at_each_write("save", "--cwd", str(workspace)):
        assert working_files(workspace) == second
        assert closeout("saved")["saved"][-1]["id"] == first["id"]
    git(Store.of(workspace).path, "fsck", "--strict")

    newest = closeout("saved")["saved"][0]["id"]
    (workspace / "报告.md").write_text("third draft")
    (workspace / "large.bin").write_text("by hand")
    third = working_files(workspace)
    for _ in killed_at_each_write("saved", "bring-back", newest, ".", "--cwd", str(workspace)):
        assert all(working_files(workspace)[name] in (second[name], third[name]) for name in second)
    assert working_files(workspace) == second
    while closeout("saved", "undo", newest).code == 0:  # Each run that replaced a file has an undo of its own.
        pass
    assert working_files(workspace) == third


@pytest.mark.own_namespace
@places.linux_only
@pytest.mark.parametrize("size", [100_000, files.LARGE + 1])
def test_a_full_disk_is_no_success_and_spares_the_earlier_saves(size, plain, workspace, closeout, stack):
    saves = Store.of(workspace).path.parent
    saves.parent.mkdir(parents=True, exist_ok=True)
    stack.enter_context(namespace.small_disk(saves))
    [first] = plain()["saved"]
    (workspace / "data.bin").write_bytes(bytes(size))
    filler = namespace.fill(saves)
    answer = plain()
    assert (answer.code, "No space left" in str(answer["results"])) == (1, True)
    assert [row["id"] for row in closeout("saved")["saved"]] == [first["id"]]
    filler.unlink()
    assert plain().code == 0
    assert in_newest_save(workspace) == {"报告.md", "data.bin"}


@pytest.mark.parametrize("is_repository", [True, False])
def test_the_lock_file_of_an_open_document_is_no_work(is_repository, home, workspace, closeout):
    log = Log(home, repos.make(workspace) if is_repository else workspace).write(workspace / "预算.xlsx").end()
    (workspace / "~$预算.xlsx").write_bytes(bytes(165))
    (workspace / ".~lock.预算.xlsx#").write_bytes(bytes(80))
    work = {
        "~$ prices.txt": 20,
        "a.doc": 1,
        "~$a.doc": 5000,
        "a.md": 1,
        "~$a.md": 20,
        "drafts": 1,
        "~$drafts/thesis.md": 20,
    }
    (workspace / "~$drafts").mkdir()
    for name, size in work.items():
        (workspace / name).write_bytes(bytes(size))
    assert closeout("save", "--session", log.id, "--yes").code == 0
    assert set(Store.of(workspace).files(Store.of(workspace).newest())) == {"预算.xlsx", *work}


def test_a_rename_of_letter_case_comes_back_and_can_be_undone(agent, workspace, save, closeout):
    def files():
        return {name: content for name, (content, _) in repos.working_files(workspace).items()}

    with agent.call():
        git(workspace, "mv", "main.py", "between.py")
        git(workspace, "mv", "between.py", "Main.py")
        (workspace / "Main.py").write_bytes(b"new")
    [saved] = save()["saved"]
    assert "already has this work" in closeout.text("saved", "bring-back", saved["id"], "--yes").out
    assert closeout("saved", "bring-back", saved["id"], "main.py", "--yes").code == 0
    assert files() == {"Main.py": b"new"}
    git(workspace, "reset", "--hard")
    committed = files()
    assert closeout("saved", "bring-back", saved["id"], "--yes").code == 0
    assert files() == {"Main.py": b"new"}
    assert closeout("saved", "undo", saved["id"], "--yes").code == 0
    assert files() == committed


def test_a_folder_that_was_renamed_by_letter_case_comes_back_and_can_be_undone(agent, workspace, save, closeout):
    (workspace / "docs").mkdir()
    (workspace / "docs/a.txt").write_bytes(b"old")
    git(workspace, "add", ".")
    git(workspace, "commit", "-m", "Docs")
    git(workspace, "push")
    with agent.call():
        git(workspace, "mv", "docs", "between")
        git(workspace, "mv", "between", "Docs")
        (workspace / "Docs/a.txt").write_bytes(b"new")
    [saved] = save()["saved"]
    git(workspace, "reset", "--hard")
    assert closeout("saved", "bring-back", saved["id"], "--yes").code == 0
    assert (workspace / "Docs/a.txt").read_bytes() == b"new"
    assert closeout("saved", "undo", saved["id"], "--yes").code == 0
    assert (workspace / "docs/a.txt").read_bytes() == b"old"


@places.windows_only
def test_a_saved_file_does_not_replace_one_of_another_spelling(workspace):
    (workspace / "Notes").write_bytes(b"mine")
    (workspace / "draft").write_bytes(b"saved")
    before = blobs_in(workspace, ["Notes", "notes"])
    with pytest.raises(Refused):
        replace_with_undo(workspace, {"notes": workspace / "draft"}, before, "id", workspace, Progress())
    assert (workspace / "Notes").read_bytes() == b"mine"


def test_a_file_that_only_an_older_save_has_is_pointed_to(agent, workspace, save, closeout):
    agent.log.write(workspace / "draft.txt")
    [older] = save()["saved"]
    (workspace / "draft.txt").unlink()
    agent.log.write(workspace / "final.txt")
    [newer] = save()["saved"]
    assert f"the save {older['id']} does" in closeout.text("saved", "bring-back", newer["id"], "draft.txt").out


def test_a_deletion_is_not_pushed_only_because_its_folder_changed_during_a_call(agent, workspace, save):
    (workspace / "main.py").unlink()
    time.sleep(0.2)
    agent.log.shell("./tool", lambda: (workspace / "new.txt").write_text("the agent's"))
    assert save("--push")["saved"][-1]["files"] == ["new.txt"]


def test_the_last_session_of_a_folder_is_not_deleted_with_its_files_unsaved(home, workspace, closeout):
    log = Log(home, workspace).write(workspace / "chapter.md").end()
    assert closeout("app")["unsavedWorkspaces"] == [{"dir": str(workspace), "count": 1}]
    answer = closeout("sessions", "delete", log.id, "--yes")
    assert [(result["id"], result["outcome"]) for result in answer["results"]] == [(log.id, "done")]
    assert set(Store.of(workspace).files(Store.of(workspace).newest())) == {"chapter.md"}


@pytest.mark.parametrize("failing", ["store.Store.add", "saving.save_folder.read_contents"])
def test_a_session_stays_if_its_ignored_file_cannot_be_saved(failing, home, workspace, closeout, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    (repos.make(workspace) / ".git/info/exclude").write_text(".env")
    log = Log(home, workspace).write(workspace / ".env").end()
    monkeypatch.setattr(f"tray_app.features.{failing}", fail)
    answer = closeout("sessions", "delete", log.id, "--yes")
    assert (answer.code, log.path.exists()) == (1, True)
    assert answer["results"][0]["text"].startswith("Nothing was deleted")
    assert "No space left" in answer["results"][0]["text"]
    assert closeout("sessions", "delete", log.id, "--yes", "--force").code == 0


def test_a_session_stays_if_its_ignored_file_is_too_large_to_save(home, workspace, closeout, monkeypatch):
    (repos.make(workspace) / ".git/info/exclude").write_text("data.csv")
    log = Log(home, workspace).write(workspace / "data.csv", 100 * "x").end()
    monkeypatch.setattr("tray_app.features.saving.contents.MAX_FILE_SIZE", 10)
    assert (closeout("sessions", "delete", log.id, "--yes").code, log.path.exists()) == (1, True)


def test_a_session_stays_if_its_folder_is_neither_saved_nor_remembered(home, workspace, closeout, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    log = Log(home, workspace).write(workspace / "chapter.md").end()
    monkeypatch.setattr("tray_app.features.store.Store.add", fail)
    monkeypatch.setattr("tray_app.features.saving.coverage._WorkedIn.changing", fail)
    assert (closeout("sessions", "delete", log.id, "--yes").code, log.path.exists()) == (1, True)


def test_a_repository_in_a_named_folder_is_saved_by_itself(home, workspace, closeout):
    (repos.make(workspace / "api", remote=False) / "a.txt").write_text("by hand")
    (workspace / "notes.md").write_text("by hand")
    saved = closeout("save", "--repo", workspace, "--yes")["saved"]
    assert [save["files"] for save in saved] == [["notes.md"], ["a.txt", "main.py"]]


def test_any_other_file_that_cannot_be_saved_is_left_to_end_the_day(home, workspace, closeout, monkeypatch):
    log = Log(home, workspace).write(workspace / "film.mov", 100 * "x").end()
    monkeypatch.setattr("tray_app.features.saving.contents.MAX_FILE_SIZE", 10)
    assert closeout("sessions", "delete", log.id, "--yes").code == 0
    assert closeout("end-day", "--yes")["headline"] == "Not everything is saved"


def test_a_folder_can_be_saved_without_any_session(home, workspace, closeout):
    (workspace / "a.txt").write_text("by hand")
    assert closeout("save", "--repo", workspace, "--yes")["saved"][0]["files"] == ["a.txt"]
    assert "No sessions" in closeout.text("save", "--yes").out


def test_a_folder_that_hangs_is_named_once_and_gets_no_more_threads(home, workspace, monkeypatch, stack):
    def hang(*_):
        calls.append(1)
        back.wait(30)

    calls = []
    back = threading.Event()
    stack.callback(back.set)
    Log(home, workspace).write(workspace / "a.txt").end()
    for name in ("_reach_of", "repository_around"):
        monkeypatch.setattr(workspaces, name, hang)
    for name in ("_PATHS_LIMIT", "_FOLDER_LIMIT"):
        monkeypatch.setattr(workspaces, name, 0.5)
    for dsh in (DshFacts(), DshFacts(), DshFacts()):
        assert len(workspaces.find_workspaces(dsh.listing.logs, dsh).problems) == 1
    assert len(calls) == 2


def test_a_dot_names_the_folder_that_the_user_is_in(home, workspace, tmp_path, closeout, monkeypatch):
    Log(home, workspace).write(workspace / "a.txt").end()
    notes = tmp_path.resolve() / "notes"
    profile_states.write(notes / "late.md", "by hand")
    monkeypatch.chdir(notes)
    assert [save["repo"] for save in closeout("save", "--repo", ".", "--yes")["saved"]] == [str(notes)]
    assert closeout("saved")["saved"][0]["sessions"] == []


def test_the_plan_says_that_other_branches_are_not_saved(home, workspace, closeout):
    Log(home, repos.make(workspace)).write(workspace / "a.txt").end()
    assert "other branches" not in closeout.text("save", "--dry-run").out
    repos.git(workspace, "branch", "feature")
    assert "other branches are not saved" in closeout.text("save", "--dry-run").out


def test_the_list_of_sessions_tells_saved_work_from_unsaved_work(home, workspace, closeout):
    Log(home, repos.make(workspace)).write(workspace / "a.txt").end()
    assert "Unsaved work" in closeout.text("sessions").out
    closeout("save", "--yes")
    assert "Saved, not pushed" in closeout.text("sessions").out
