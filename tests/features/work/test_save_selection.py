"""What a save takes by default, what it leaves, and how the rest is settled."""

import time

import pytest

from tests.support import places, repos
from tests.support.logs import Log
from tests.support.repos import everything_in, git, remote_of
from tray_app.features.saving import risks
from tray_app.git.reader import GitReader
from tray_app.model.options import DocumentOptions, SessionOptions
from tray_app.service import Service

pytestmark = pytest.mark.thorough
KEY = "api_key = 'q7Zr2Lk9Xw4Tb8Nc1Vd6'\n"
LINES = [f"line {number}\n" for number in range(20)]


def saved(workspace, agent, path):
    return git(remote_of(workspace), "show", f"closeout/{agent.log.id[8:16]}:{path}").decode()


def push_lines(workspace):
    repos.commit(workspace, "a.txt", "".join(LINES), hours_ago=2)
    git(workspace, "push")


def test_secrets_are_left_out_until_they_are_named_or_kept(agent, workspace, save, report, closeout):
    with agent.call():
        for name, text in {"a.txt": "a", ".env": "KEY=1", "config.py": KEY, "other.py": KEY}.items():
            (workspace / name).write_text(text)
    printed = closeout.text("save", "--session", agent.log.id, "--dry-run").out
    assert "[ ] config.py\n        It seems to hold a secret." in printed
    assert "q7Zr" not in printed
    assert save("--push", "--with-doubt", "--include", workspace)["saved"][0]["files"] == ["a.txt"]
    assert b"q7Zr" not in everything_in(remote_of(workspace))[1]
    assert report().one("uncommitted")["details"][:2] == ["config.py", "other.py"]
    assert save("--push", "--include", "config.py", "--keep-local", "other.py")["saved"][0]["files"] == ["config.py"]
    answer = report()
    assert (answer["verdict"], answer.one("kept-local")["details"]) == ("safe", [".env", "other.py"])
    assert "pushed to origin" in answer.one("work-saved")["text"]
    time.sleep(0.02)
    with agent.call():
        (workspace / "other.py").write_text("changed")
    assert report()["verdict"] == "no-delete"


def test_a_mistyped_path_stops_the_save(agent, workspace, save):
    with agent.call():
        (workspace / "private.txt").write_text("a")
    answer = save("--push", "--exclude", "privat.txt")
    assert (answer.code, "privat.txt" in answer["results"][0]["text"]) == (1, True)
    assert everything_in(remote_of(workspace))[0] == {"main.py"}


@pytest.mark.parametrize("user_commits", ["never", "before", "after"])
def test_the_users_hunks_are_never_saved(user_commits, agent, workspace, save, verdict):
    push_lines(workspace)
    (workspace / "a.txt").write_text("".join(["the user's\n", *LINES]))
    if user_commits == "before":
        git(workspace, "commit", "-am", "Mine")
    with agent.call():
        (workspace / "a.txt").write_text("".join(["the user's\n", *LINES[:9], "its own\n", *LINES[10:]]))
    if user_commits == "after":
        git(workspace, "commit", "-am", "Both")
    assert save("--push", "--include", "a.txt").code == 0
    assert saved(workspace, agent, "a.txt") == "".join([*LINES[:9], "its own\n", *LINES[10:]])
    assert b"the user's" not in everything_in(remote_of(workspace))[1]
    assert verdict() == "safe"


def test_a_mixed_hunk_is_saved_only_when_it_is_included(agent, workspace, save, verdict):
    push_lines(workspace)
    with agent.call():
        (workspace / "a.txt").write_text("".join(["first\n", *LINES, "last\n"]))
    (workspace / "a.txt").write_text("".join(["first\n", *LINES, "last\n", "the user's\n"]))
    save("--push", "--with-doubt")
    assert (saved(workspace, agent, "a.txt"), verdict()) == ("".join(["first\n", *LINES]), "no-delete")
    save("--push", "--include", "a.txt")
    assert (saved(workspace, agent, "a.txt"), verdict()) == ((workspace / "a.txt").read_text(), "safe")


@pytest.mark.parametrize("where", ["an earlier save", "its own commit"])
def test_a_secret_in_an_earlier_commit_stays_here(where, agent, workspace, save):
    with agent.call():
        (workspace / "a.txt").write_text("a")
        (workspace / "key.py").write_text(KEY)
        if where == "its own commit":
            git(workspace, "add", ".")
            git(workspace, "commit", "-m", "Both")
    if where == "an earlier save":
        assert save("--include", "key.py")["saved"][0]["files"] == ["a.txt", "key.py"]
    with agent.call():
        (workspace / "key.py").unlink()
    assert save("--push").code == 0
    paths, blobs = everything_in(remote_of(workspace))
    assert (paths, b"q7Zr" in blobs) == ({"main.py", "a.txt"}, False)
    assert b"q7Zr" in git(workspace, "log", "--branches", "-p")


def test_what_only_another_remote_has_is_not_sent(agent, workspace, tmp_path, save, verdict):
    git(workspace, "init", "--bare", tmp_path / "private.git")
    git(workspace, "remote", "add", "private", tmp_path / "private.git")
    repos.commit(workspace, "plans.txt", "confidential", hours_ago=1)
    git(workspace, "push", "private", "main")
    with agent.call():
        repos.commit(workspace, "a.txt", "a")
    assert save("--push").code == 0
    assert everything_in(remote_of(workspace))[0] == {"main.py", "a.txt"}
    assert verdict() == "safe"


def test_the_sessions_own_commits_are_pushed_as_they_are(agent, workspace, save):
    with agent.call():
        repos.commit(workspace, "a.txt", "one")
        repos.commit(workspace, "a.txt", "two")
    save("--push")
    assert git(workspace, "log", "HEAD", "--not", "--remotes") == b""


def test_a_very_large_file_is_not_selected(agent, workspace, save, monkeypatch):
    monkeypatch.setattr(risks, "LARGE", 2 << 20)
    with agent.call():
        (workspace / "large.bin").write_bytes(bytes(3 << 20))
        (workspace / "long.txt").write_text("filler\n" * 200_000 + KEY)
    assert save()["saved"] == []
    assert save("--include", ".")["saved"][0]["files"] == ["large.bin"]


@places.posix_only
def test_the_plan_names_the_real_url_and_the_hooks_and_filters(agent, workspace, closeout):
    git(workspace, "config", "url.ssh://git@elsewhere.invalid/.pushInsteadOf", workspace.parent)
    hook = workspace / ".git" / "hooks" / "pre-push"
    hook.write_text("#!/bin/sh\n")
    hook.chmod(0o755)
    (workspace / ".git" / "info" / "attributes").write_text("*.txt filter=tidy")
    with agent.call():
        (workspace / "a.txt").write_text("a")
    plan = "\n".join(closeout("save", "--session", agent.log.id, "--dry-run")["plan"])
    for text in ("ssh://git@elsewhere.invalid/", "pre-push", "filters: tidy"):
        assert text in plan


def test_a_doubt_is_settled_by_saying_that_it_is_not_this_sessions(agent, workspace, save, report):
    agent.log.shell("make")
    time.sleep(0.15)
    (workspace / "whose.txt").write_text("x")
    assert report()["standing"] == "in-doubt"
    assert save("--not-mine", "whose.txt")["saved"] == []
    assert report()["verdict"] == "safe"


def test_a_command_in_an_unknown_folder_can_be_settled(agent, save, report):
    agent.log.shell('cd "$(somewhere)" && make')
    assert "work-in-doubt" in report().ids("must")
    save("--not-mine", ".")
    assert report()["verdict"] == "safe"


@pytest.mark.parametrize("case", ["scratch", "no remote", "no commit", "half a merge"])
def test_what_cannot_be_pushed_can_be_kept_here(case, agent, workspace, save, report):
    (workspace / ".git" / "info" / "exclude").write_text("tmp")
    if case in ("no remote", "no commit"):
        git(workspace, "remote", "remove", "origin")
    if case == "no commit":
        git(workspace, "update-ref", "-d", "HEAD")
    file = workspace / ("tmp/a.py" if case == "scratch" else "a.py")
    file.parent.mkdir(exist_ok=True)
    with agent.call():
        file.write_text("x")
        if case == "half a merge":
            (workspace / ".git" / "MERGE_HEAD").write_bytes(git(workspace, "rev-parse", "HEAD"))
    assert report()["verdict"] == "no-delete"
    assert save("--keep-local", "tmp" if case == "scratch" else ".").code == 0
    answer = report()
    assert (answer["verdict"], "kept-local" in answer.ids("glance")) == ("safe", True)
    time.sleep(0.02)
    with agent.call():
        file.write_text("changed")
    assert report()["verdict"] == "no-delete"


def test_a_decision_goes_to_the_bin_and_comes_back(agent, workspace, save, verdict, closeout):
    with agent.call():
        (workspace / "a.txt").write_text("x")
    agent.log.end()
    save("--keep-local", "a.txt")
    assert closeout("sessions", "delete", agent.log.id, "--yes").code == 0
    assert closeout("sessions", "restore", agent.log.id, "--yes").code == 0
    assert verdict() == "safe"


def test_another_sessions_save_is_not_called_someone_elses_commit(agent, home, workspace, save, closeout):
    with agent.call():
        (workspace / "a.txt").write_text("x")
    save()
    ids = closeout("--session", Log(home, workspace).end().id, "--cwd", workspace).ids()
    assert ("saved-others" in ids, "unpushed-others" in ids) == (True, False)


def test_a_keep_does_not_cover_a_later_save_of_newer_content(agent, workspace, save, verdict):
    for text, words in (("one", ["--keep-local", "a.txt"]), ("two", ["--include", "a.txt"])):
        time.sleep(0.02)
        with agent.call():
            (workspace / "a.txt").write_text(text)
        save(*words)
    git(workspace, "clean", "-f")
    assert verdict() == "no-delete"


@pytest.mark.parametrize("then", ["status", "add ."])
def test_a_large_file_that_the_user_has_changed_too_is_not_selected(then, agent, workspace, save):
    rows = "a row\n" * 200_000
    repos.commit(workspace, "a.csv", rows, hours_ago=2)
    git(workspace, "push")
    (workspace / "a.csv").write_text(f"{rows}the user's\n")
    with agent.call():
        (workspace / "a.csv").write_text(f"{rows}the user's\nits own\n")
    git(workspace, *then.split())
    assert save("--push")["saved"] == []


def test_renaming_the_users_unpushed_file_does_not_publish_it(agent, workspace, save):
    repos.commit(workspace, "notes.txt", "private\nthoughts\n", hours_ago=1)
    with agent.call():
        git(workspace, "mv", "notes.txt", "renamed.txt")
    save("--push")
    assert b"thoughts" not in everything_in(remote_of(workspace))[1]


def test_a_secret_in_a_commit_message_stays_here(agent, workspace, save, verdict):
    with agent.call():
        repos.commit(workspace, "a.txt")
        git(workspace, "commit", "--amend", "-m", KEY)
    assert (save("--push").code, verdict()) == (0, "safe")
    assert b"q7Zr" not in everything_in(remote_of(workspace))[1]


def test_a_flag_does_not_push_to_another_repository_than_is_fetched(agent, workspace, tmp_path, save):
    git(workspace, "init", "--bare", tmp_path / "public.git")
    git(workspace, "remote", "set-url", "--push", "origin", tmp_path / "public.git")
    with agent.call():
        (workspace / "a.txt").write_text("a")
    assert save("--push").code == 1
    assert everything_in(tmp_path / "public.git")[0] == set()
    git(workspace, "remote", "set-url", "origin", "https://me@host.invalid/team/app")
    git(workspace, "remote", "set-url", "--push", "origin", "git@host.invalid:team/app.git")
    assert not GitReader(workspace).pushes_elsewhere("origin")


def test_each_worktree_keeps_its_own_branch(agent, workspace, tmp_path, save):
    git(workspace, "worktree", "add", "--detach", tmp_path / "tree")
    with agent.call(command="./tool", description="Run", workdir=str(tmp_path / "tree")):
        (tmp_path / "tree" / "main.py").write_text("two")
    assert [row["branch"] for row in save("--push")["saved"]] == [f"closeout/{agent.log.id[8:16]}-tree"]


def test_what_is_taken_back_in_a_further_worktree_is_saved_too(agent, workspace, tmp_path, save, verdict):
    git(workspace, "worktree", "add", "--detach", tmp_path / "tree")
    for text in ("old\na\nb\n", "old\na\n"):
        with agent.call(command="./tool", description="Run", workdir=str(tmp_path / "tree")):
            (tmp_path / "tree" / "main.py").write_text(text)
        assert (verdict(), save("--push").code, verdict()) == ("no-delete", 0, "safe")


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


def test_a_presentation_is_no_key(agent, workspace, save):
    with agent.call():
        (workspace / "talk.key").write_bytes(b"PK\3\4\0")
        (workspace / "master.key").write_text("0123456789abcdef")
    assert save()["saved"][0]["files"] == ["talk.key"]


@places.posix_only
@pytest.mark.parametrize("name", ["new.py", "main.py"])
@pytest.mark.parametrize("versions", [["a b", "a"], ["a b", "a", "a b"], ["a", "b", "a"], ["a", "chmod"]], ids=str)
def test_what_the_session_takes_back_after_a_save_is_saved_too(name, versions, agent, workspace, save, verdict):
    file = workspace / name
    for version in versions:
        with agent.call():
            if version == "chmod":
                file.chmod(0o755)
            else:
                file.write_text("".join(f"{word}\n" for word in ["old", *version.split()]))
        assert (verdict(), save("--push").code, verdict()) == ("no-delete", 0, "safe")
        assert saved(workspace, agent, name) == file.read_text()


def test_a_file_that_is_gone_leaves_the_save_only_when_that_is_selected(agent, workspace, save, verdict, closeout):
    with agent.call():
        (workspace / "old.py").write_text("its own\n")
    save("--push")
    with agent.call():
        (workspace / "old.py").rename(workspace / "new.py")
    assert "[ ] Take old.py out" in closeout.text("save", "--session", agent.log.id, "--dry-run").out
    save("--push", "--include", "old.py")
    assert (closeout("saved")["saved"][0]["files"], verdict()) == (["new.py"], "safe")


@pytest.mark.parametrize("command", ["mv a.txt b.txt", "commit -am all", "add -A; commit -m all"])
def test_what_the_session_only_moved_or_committed_is_not_selected(command, agent, workspace, save, verdict):
    push_lines(workspace)
    (workspace / "a.txt").write_text("".join(["the user's\n", *LINES]))
    (workspace / "diary.txt").write_text("the user's diary\n")
    with agent.call():
        (workspace / "a.txt").write_text("".join(["the user's\n", *LINES, "its own\n"]))
        for words in command.split("; "):
            git(workspace, *words.split())
    save("--push")
    assert b"the user's" not in everything_in(remote_of(workspace))[1]
    assert verdict() == "no-delete"
    assert (save("--push", "--include", ".").code, verdict()) == (0, "safe")


@pytest.mark.parametrize("command", ["add -A; commit -m all", "add -A; mv a.txt b.txt"])
def test_its_own_work_stays_selected_when_a_later_call_commits_or_renames_it(command, agent, workspace, save, verdict):
    with agent.call():
        (workspace / "a.txt").write_text("its own\n")
    with agent.call():
        for words in command.split("; "):
            git(workspace, *words.split())
    assert (save("--push").code, verdict()) == (0, "safe")


def test_a_file_that_was_kept_local_is_not_pushed_when_it_changes(agent, workspace, save):
    for words in (["--keep-local", "a.txt"], []):
        time.sleep(0.02)
        with agent.call():
            (workspace / "a.txt").write_text(f"private {words}")
        assert save("--push", *words)["saved"] == []


def test_only_a_repository_that_is_named_is_saved(agent, workspace, tmp_path, save):
    other = repos.make(tmp_path / "other")
    agent.log.write(other / "b.txt").write(workspace / "a.txt")
    assert save("--push", "--repo", "mistyped").code == 1
    assert [row["files"] for row in save("--push", "--repo", other)["saved"]] == [["b.txt"]]
    assert everything_in(remote_of(workspace))[0] == {"main.py"}
