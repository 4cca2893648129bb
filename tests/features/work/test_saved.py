"""Saved work is found, shown, brought back and dropped."""

import os
import shutil
import subprocess

import pytest

from tests.support import places, repos
from tests.support.logs import Log
from tests.support.repos import git, remote_of, working_files
from tray_app.features.store import Store

pytestmark = pytest.mark.thorough
LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture(params=["in the store", "only on its branch"])
def save_id(request, agent, workspace, save, closeout):
    """A pushed save that adds, changes and deletes a file. The working tree has been cleaned since."""
    repos.commit(workspace, "a.txt", LINES, hours_ago=2)
    git(workspace, "push")
    with agent.call():
        (workspace / "a.txt").write_text(LINES + "saved\n")
        (workspace / "main.py").unlink()
        (workspace / "新").mkdir()
        (workspace / "新" / "b.txt").write_text("new\x1b[31m\n")
    agent.log.end()
    [saved] = save("--push")["saved"]
    git(workspace, "clean", "-fd")
    git(workspace, "checkout", ".")
    if request.param == "in the store":
        return saved["id"]
    shutil.rmtree(Store.of(workspace).path)
    closeout("saved", "fetch", "--cwd", workspace)
    return agent.log.id[8:16]


def test_it_outlives_its_session_and_comes_back_beside_the_users_edits(save_id, agent, workspace, closeout):
    assert closeout("sessions", "delete", agent.log.id, "--yes").code == 0
    [row] = closeout("saved")["saved"]
    assert (row["id"], row["repo"], row["files"]) == (save_id, str(workspace), ["a.txt", "main.py", "新/b.txt"])
    assert (row["pushed"], row["merged"]) == (True, False)
    diff = closeout.text("saved", "show", save_id[:4]).out
    assert ("+saved" in diff, "-old" in diff, "\x1b" in diff) == (True, True, False)

    (workspace / "a.txt").write_text("mine\n" + LINES)
    before = working_files(workspace)
    index = (workspace / ".git" / "index").read_bytes()
    assert closeout("saved", "bring-back", agent.log.id, "--yes").code == 0
    assert (workspace / "a.txt").read_text() == f"mine\n{LINES}saved\n"
    assert sorted(working_files(workspace)) == ["a.txt", "新/b.txt"]
    assert (workspace / ".git" / "index").read_bytes() == index
    assert "already" in closeout.text("saved", "bring-back", save_id, "--yes").out
    assert closeout("saved", "undo", save_id).code == 0
    assert working_files(workspace) == before


def test_an_undo_never_overwrites_a_later_edit(save_id, workspace, closeout):
    closeout("saved", "bring-back", save_id, "--yes")
    (workspace / "a.txt").write_text("later")
    before = working_files(workspace)
    assert closeout("saved", "undo", save_id).code == 1
    assert working_files(workspace) == before


@pytest.mark.parametrize(("name", "text"), [("a.txt", LINES + "other\n"), ("main.py", "edited"), ("新", "a file")])
def test_a_conflict_changes_nothing_and_a_new_worktree_has_the_work(name, text, save_id, workspace, tmp_path, closeout):
    (workspace / name).write_text(text)
    before = working_files(workspace)
    answer = closeout("saved", "bring-back", save_id, "--yes")
    assert (answer.code, name in answer["results"][0]["text"]) == (1, True)
    assert working_files(workspace) == before
    assert closeout("saved", "bring-back", save_id, "--to", tmp_path / "apart", "--yes").code == 0
    assert (tmp_path / "apart" / "a.txt").read_text() == LINES + "saved\n"


@places.posix_only
def test_it_never_writes_through_a_link(save_id, workspace, tmp_path, closeout):
    (tmp_path / "outside").mkdir()
    (workspace / "新").symlink_to(tmp_path / "outside")
    assert closeout("saved", "bring-back", save_id, "--yes").code == 1
    assert list((tmp_path / "outside").iterdir()) == []


def test_it_is_dropped_only_once_it_is_merged_or_by_force(save_id, workspace, closeout):
    assert closeout("saved", "drop", save_id, "--yes").code == 1
    closeout("saved", "bring-back", save_id, "--yes")
    git(workspace, "add", "-A")
    git(workspace, "commit", "-m", "Brought back")
    assert closeout("saved")["saved"][0]["merged"] is False
    git(workspace, "push")
    assert closeout("saved", "drop", save_id, "--yes").code == 0
    assert [row["title"] for row in closeout("saved")["saved"]] == ["Before a bring-back"]
    assert git(remote_of(workspace), "branch", "--list", "closeout/*") == b""


def test_a_drop_spares_what_was_pushed_since_the_last_fetch(save_id, agent, workspace, tmp_path, closeout):
    git(tmp_path, "clone", "-b", f"closeout/{agent.log.id[8:16]}", remote_of(workspace), "other")
    repos.commit(tmp_path / "other")
    git(tmp_path / "other", "push")
    assert closeout("saved", "drop", save_id, "--yes", "--force").code == 1
    assert b"closeout/" in git(remote_of(workspace), "branch")


def test_a_save_of_version_1_is_listed_and_comes_back(identity, workspace, closeout):
    git(repos.make(workspace), "switch", "-c", "closeout/0123abcd")
    repos.commit(workspace, "committed.txt")
    (workspace / "a.txt").write_text("a")
    git(workspace, "add", ".")
    git(workspace, "commit", "-m", "Closeout save of Fix login")
    git(workspace, "push", "origin", "HEAD")
    expected = working_files(workspace)
    git(workspace, "switch", "main")
    [row] = closeout("saved", "--cwd", workspace)["saved"]
    assert (row["title"], row["files"]) == ("Fix login", ["a.txt", "committed.txt"])
    assert closeout("saved", "bring-back", "0123abcd", "--cwd", workspace, "--yes").code == 0
    assert working_files(workspace) == expected


@places.posix_only
@pytest.mark.parametrize("kind", ["autocrlf", "lfs"])
def test_pushed_files_come_back_as_a_checkout_would_give_them(kind, agent, workspace, save, closeout):
    if kind == "lfs":
        places.need(shutil.which("git-lfs"), "git-lfs")
        subprocess.run("git lfs install --local; git lfs track '*.txt'", shell=True, cwd=workspace, check=True)
    else:
        git(workspace, "config", "core.autocrlf", "true")
    with agent.call():
        (workspace / "a.txt").write_bytes(b"one\r\ntwo\r\n")
        (workspace / "a.txt").chmod(0o755)
        (workspace / "link").symlink_to("a.txt")
    save("--push", "--allow-programs")
    shutil.rmtree(Store.of(workspace).path)
    git(workspace, "clean", "-f", "a.txt", "link")
    assert closeout("saved", "bring-back", agent.log.id, "--yes").code == 0
    assert (workspace / "link").read_bytes() == b"one\r\ntwo\r\n"
    assert ((workspace / "link").is_symlink(), os.access(workspace / "a.txt", os.X_OK)) == (True, True)


@pytest.mark.slow
def test_a_large_file_and_thousands_of_small_ones(agent, workspace, save, verdict, closeout):
    with agent.call():
        (workspace / "large.bin").write_bytes(os.urandom(20 << 20))
        for number in range(4000):
            (workspace / f"small-{number}.txt").write_text(f"file {number}\n")
    expected = working_files(workspace)
    assert (len(save("--push")["saved"][0]["files"]), verdict()) == (4001, "safe")
    git(workspace, "clean", "-f")
    assert closeout("saved", "bring-back", agent.log.id, "--yes").code == 0
    assert working_files(workspace) == expected


def test_a_pushed_stash_is_a_save_of_its_own(agent, workspace, save, closeout):
    with agent.call():
        (workspace / "main.py").write_text("approach one\n")
    git(workspace, "stash")
    with agent.call():
        (workspace / "main.py").write_text("approach two\n")
    save("--push")
    git(workspace, "stash", "drop")
    git(workspace, "commit", "-am", "Two")
    git(workspace, "push")
    [stash] = [row["id"] for row in closeout("saved")["saved"] if not row["merged"]]
    assert closeout("saved", "drop", agent.log.id, "--yes").code == 1
    assert closeout("saved", "bring-back", stash, "main.py", "--yes").code == 0
    assert (workspace / "main.py").read_text() == "approach one\n"


def test_a_branch_that_the_remote_has_deleted_already_can_be_dropped(save_id, agent, workspace, closeout):
    git(remote_of(workspace), "branch", "-D", f"closeout/{agent.log.id[8:16]}")
    assert closeout("saved", "drop", save_id, "--yes", "--force").code == 0
    assert closeout("saved")["saved"] == []


def test_a_file_that_became_a_folder_comes_back_and_is_undone(agent, workspace, save, closeout):
    with agent.call():
        (workspace / "main.py").unlink()
        (workspace / "main.py").mkdir()
        (workspace / "main.py" / "x").write_text("x")
    save()
    git(workspace, "reset", "--hard")
    assert closeout("saved", "bring-back", agent.log.id, "--yes").code == 0
    assert (workspace / "main.py" / "x").read_text() == "x"
    assert closeout("saved", "undo", agent.log.id).code == 0
    assert (workspace / "main.py").read_text() == "old\n"


def test_a_named_document_is_taken_back_to_yesterday(home, workspace, closeout):
    log = Log(home, workspace).write(workspace / "报告.docx", "monday").write(workspace / "b.txt", "monday")
    [monday] = closeout("save", "--session", log.id, "--yes")["saved"]
    log.write(workspace / "报告.docx", "tuesday").write(workspace / "b.txt", "tuesday")
    assert closeout("saved", "bring-back", monday["id"], "--yes").code == 1
    assert closeout("saved", "bring-back", monday["id"], "mistyped", "--yes").code == 1
    assert closeout("saved", "bring-back", monday["id"], "报告.docx", "--yes").code == 0
    assert [(workspace / name).read_text() for name in ("报告.docx", "b.txt")] == ["monday", "tuesday"]
    assert closeout("saved", "undo", monday["id"]).code == 0
    assert (workspace / "报告.docx").read_text() == "tuesday"


@places.posix_only
@pytest.mark.parametrize("locked", ["b.txt", "."])
def test_a_file_that_cannot_be_written_changes_nothing(locked, home, workspace, closeout):
    log = Log(home, workspace).write(workspace / "a.txt", "saved").write(workspace / "z" / "b.txt", "saved")
    [saved] = closeout("save", "--session", log.id, "--yes")["saved"]
    log.write(workspace / "a.txt", "later").write(workspace / "z" / "b.txt", "later")
    (workspace / "z" / locked).chmod(0o555)
    before = working_files(workspace)
    answer = closeout.without_privileges("saved", "bring-back", saved["id"], ".", "--yes")
    assert (answer.code, "read-only" in answer["results"][0]["text"], working_files(workspace)) == (1, True, before)


def test_another_computer_fetches_only_saves_and_is_told_what_was_left_out(agent, workspace, tmp_path, save, closeout):
    other = tmp_path.resolve() / "other"
    git(tmp_path, "clone", remote_of(workspace), other)
    git(workspace, "push", "origin", "main:topic")
    agent.log.write(workspace / "a.txt").write(workspace / ".env", "KEY=1")
    save("--push")
    shutil.rmtree(tmp_path / "closeout")
    shutil.rmtree(agent.log.path.parent)
    assert closeout("saved", "fetch", "--cwd", other, "--yes").code == 0
    assert b"topic" not in git(other, "branch", "-r")
    [row] = closeout("saved")["saved"]
    answer = closeout("saved", "bring-back", row["id"], "--yes")
    assert ((other / "a.txt").read_text(), ".env" in str(answer["results"])) == ("x", True)


def test_a_damaged_save_is_named_and_the_others_are_listed(agent, workspace, save, closeout):
    agent.log.write(workspace / "a.txt")
    [saved] = save()["saved"]
    (Store.of(workspace).path / "refs" / "heads" / "2020-1").write_text("0" * 40)
    answer = closeout("saved")
    assert ([row["id"] for row in answer["saved"]], "is damaged" in str(answer["skipped"])) == ([saved["id"]], True)


def test_an_undo_keeps_what_an_earlier_bring_back_replaced(agent, workspace, save, closeout):
    agent.log.write(workspace / "a.txt", "saved").write(workspace / "b.txt", "saved")
    [saved] = save()["saved"]
    for name in ("a.txt", "b.txt"):
        (workspace / name).write_text(f"only copy of {name}")
        closeout("saved", "bring-back", saved["id"], name, "--yes")
    for name in ("b.txt", "a.txt"):
        assert closeout("saved", "undo", saved["id"]).code == 0
        assert (workspace / name).read_text() == f"only copy of {name}"


def test_a_committed_change_that_was_checked_out_away_comes_back(agent, workspace, save, closeout):
    with agent.call():
        repos.commit(workspace, "main.py", "new")
    [saved] = save()["saved"]
    git(workspace, "checkout", "origin/main", "--", "main.py")
    closeout("saved", "bring-back", saved["id"], "--yes")
    assert (workspace / "main.py").read_text() == "new"


@places.posix_only
def test_a_private_file_comes_back_private(agent, workspace, save, closeout):
    agent.log.write(workspace / ".env", "KEY=1")
    (workspace / ".env").chmod(0o600)
    [saved] = save()["saved"]
    (workspace / ".env").unlink()
    closeout("saved", "bring-back", saved["id"], "--yes")
    assert (workspace / ".env").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("damaged", ["file", "tree"])
def test_damage_to_the_store_is_never_passed_on(damaged, agent, workspace, save, closeout):
    agent.log.write(workspace / "a.txt", os.urandom(5000).hex())
    [saved] = save()["saved"]
    store = Store.of(workspace)
    object_id = store.files(store.newest())["a.txt"].id if damaged == "file" else store.newest().tree
    loose = store.path / "objects" / object_id[:2] / object_id[2:]
    loose.chmod(0o644)
    loose.write_bytes(loose.read_bytes()[:30])
    (workspace / "a.txt").unlink()
    answer = closeout("saved", "bring-back", saved["id"], "--yes")
    assert ("is damaged" in answer["results"][0]["text"], (workspace / "a.txt").exists()) == (True, False)
    agent.log.write(workspace / "b.txt")
    assert (save().code, closeout("saved", "drop", saved["id"], "--yes", "--force").code) == (0, 0)


def test_a_save_is_not_called_merged_while_it_has_files_that_were_never_pushed(agent, workspace, save, closeout):
    agent.log.write(workspace / "a.txt")
    (workspace / "notes.txt").write_text("the user's")
    save("--push")
    repos.commit(workspace, "a.txt", "x")
    git(workspace, "push")
    [row] = closeout("saved")["saved"]
    assert (row["merged"], row["leftOutFiles"]) == (False, ["notes.txt"])
