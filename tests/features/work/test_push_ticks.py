"""Which files of a push are ticked at first, and how the rest is settled."""

import time

import pytest

from tests.support import profile_states, repos
from tests.support.logs import Log
from tests.support.repos import everything_in, git, remote_of
from tray_app.features.recording import recorder
from tray_app.features.saving import risks

pytestmark = pytest.mark.thorough
KEY = "api_key = 'q7Zr2Lk9Xw4Tb8Nc1Vd6'\n"


@pytest.fixture
def push(save):
    """Returns the files that were pushed."""
    return lambda *words: [path for row in save("--push", *words)["saved"] if row["pushed"] for path in row["files"]]


def test_secrets_are_left_out_until_they_are_named_or_kept(agent, workspace, push, report, closeout):
    with agent.call():
        for name, text in {"a.txt": "a", ".env": "KEY=1", "config.py": KEY, "other.py": KEY}.items():
            (workspace / name).write_text(text)
    printed = closeout.text("save", "--session", agent.log.id, "--push", "--dry-run").out
    assert "[ ] config.py\n        seems to hold a secret" in printed
    assert "q7Zr" not in printed
    assert push("--with-doubt", "--include", workspace) == ["a.txt"]
    assert b"q7Zr" not in everything_in(remote_of(workspace))[1]
    assert report().one("uncommitted")["details"][:2] == ["config.py", "other.py"]
    assert push("--include", "config.py", "--keep-local", "other.py") == ["a.txt", "config.py"]
    answer = report()
    assert (answer["verdict"], answer.one("kept-local")["details"]) == ("safe", [".env", "other.py"])
    assert "2 of its files are pushed" in answer.one("work-saved")["text"]
    time.sleep(0.02)
    with agent.call():
        (workspace / "other.py").write_text("changed")
    assert report()["verdict"] == "no-delete"


def test_a_mistyped_path_stops_the_push(agent, workspace, save):
    agent.log.write(workspace / "private.txt")
    answer = save("--push", "--exclude", "privat.txt")
    assert (answer.code, "privat.txt" in answer["results"][0]["text"]) == (1, True)
    assert everything_in(remote_of(workspace))[0] == {"main.py"}


@pytest.mark.parametrize("user_edits", ["before", "before, and commits", "between", "after"])
def test_a_file_that_was_also_edited_by_hand_needs_one_tick(user_edits, agent, workspace, push, save, verdict):
    def append(text):
        with (workspace / "main.py").open("a") as file:
            file.write(text)

    for moment in ("before", "between", "after"):
        if user_edits.startswith(moment):
            append("the user's\n")
            if "commits" in user_edits:
                git(workspace, "commit", "-am", "Mine")
        if moment != "after":
            with agent.call():
                append("its own\n")
    assert "Not pushed: main.py" in str(save("--push")["results"])
    assert (b"the user's" in everything_in(remote_of(workspace))[1], verdict()) == (False, "no-delete")
    assert (push("--with-doubt"), verdict()) == (["main.py"], "safe")


def test_a_file_that_two_sessions_wrote_is_ticked(agent, new_agent, workspace, push, verdict):
    for who, text in ((agent, "one\n"), (new_agent(), "one\ntwo\n")):
        with who.call():
            (workspace / "a.txt").write_text(text)
    assert (push(), verdict()) == (["a.txt"], "safe")


@pytest.mark.parametrize("recording", ["on", "off"])
def test_what_a_long_command_changed_without_naming_it_is_not_ticked(recording, agent, workspace, push, monkeypatch):
    monkeypatch.setattr(recorder, "LONG_COMMAND_MS", 100)
    monkeypatch.setattr("tray_app.features.attribution.ownership.LONG_COMMAND_MS", 100)
    with agent.call("bash", recording, command="pytest > results.txt"):
        (workspace / "diary.txt").write_text("typed meanwhile")
        time.sleep(0.2)
        (workspace / "results.txt").write_text("passed")
    assert push() == ["results.txt"]


def test_a_generated_folder_is_pushed_only_by_its_own_name(agent, workspace, push):
    with agent.call():
        for name in ("a.txt", "env/pyvenv.cfg", "env/lib/b.py"):
            profile_states.write(workspace / name, name)
    assert push("--with-doubt", "--include", ".") == ["a.txt"]
    assert push("--include", "env") == ["a.txt", "env/lib/b.py", "env/pyvenv.cfg"]


def test_a_very_large_file_is_not_ticked(agent, workspace, push, monkeypatch):
    monkeypatch.setattr(risks, "LARGE", 2 << 20)
    with agent.call():
        (workspace / "large.bin").write_bytes(bytes(3 << 20))
        (workspace / "long.txt").write_text("filler\n" * 200_000 + KEY)
    assert push() == []
    assert push("--include", ".") == ["large.bin"]


def test_a_tick_is_remembered_while_the_file_is_not_merged(agent, workspace, push):
    def write_together(text):
        (workspace / "a.txt").write_text(f"the user's {text}")
        with agent.call():
            (workspace / "a.txt").write_text(f"the user's {text} and its own")

    write_together("one")
    assert push("--include", "a.txt") == ["a.txt"]
    write_together("two")
    assert push() == ["a.txt"]


def test_a_doubt_is_pushed_when_asked_for_or_is_called_the_users(agent, workspace, save, push, report):
    agent.log.shell("make")
    time.sleep(0.15)
    (workspace / "whose.txt").write_text("x")
    (workspace / "mine.txt").write_text("y")
    assert (report()["standing"], push()) == ("in-doubt", [])
    assert save("--not-mine", "mine.txt").code == 0
    assert (push("--with-doubt"), report()["verdict"]) == (["whose.txt"], "safe")


def test_a_command_in_an_unknown_folder_can_be_settled(agent, save, report):
    agent.log.shell('cd "$(somewhere)" && make')
    assert "work-in-doubt" in report().ids("must")
    save("--not-mine", ".")
    assert report()["verdict"] == "safe"


@pytest.mark.parametrize("case", ["scratch", "file", "half a merge"])
def test_what_is_not_to_be_pushed_can_be_kept_here(case, agent, workspace, save, report):
    (workspace / ".git" / "info" / "exclude").write_text("tmp")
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
    agent.log.write(workspace / "a.txt").end()
    save("--keep-local", "a.txt")
    assert closeout("sessions", "delete", agent.log.id, "--yes").code == 0
    assert closeout("sessions", "restore", agent.log.id, "--yes").code == 0
    assert verdict() == "safe"


def test_a_file_that_was_kept_local_is_not_pushed_when_it_changes(agent, workspace, push):
    for words in (["--keep-local", "a.txt"], []):
        time.sleep(0.02)
        with agent.call():
            (workspace / "a.txt").write_text(f"private {words}")
        assert push(*words) == []


def test_another_sessions_push_is_not_called_someone_elses_commit(agent, home, workspace, push, closeout):
    agent.log.write(workspace / "a.txt")
    push()
    ids = closeout("--session", Log(home, workspace).end().id, "--cwd", workspace).ids()
    assert ("saved-others" in ids, "unpushed-others" in ids) == (True, False)


def test_a_presentation_is_no_key(agent, workspace, push):
    with agent.call():
        (workspace / "talk.key").write_bytes(b"PK\3\4\0")
        (workspace / "master.key").write_text("0123456789abcdef")
    assert push() == ["talk.key"]


@pytest.mark.parametrize("command", ["mv a.txt b.txt", "commit -am all", "add -A; commit -m all", "stash -u"])
def test_what_the_session_only_moved_or_committed_is_not_ticked(command, agent, workspace, push, verdict):
    repos.commit(workspace, "a.txt", "the user's\n", hours_ago=1)
    (workspace / "main.py").write_text("the user's edit\n")
    (workspace / "diary.txt").write_text("the user's diary\n")
    with agent.call():
        for words in command.split("; "):
            git(workspace, *words.split())
    push()
    assert (b"the user's" in everything_in(remote_of(workspace))[1], verdict()) == (False, "no-delete")
    push("--include", ".")
    assert verdict() == "safe"


@pytest.mark.parametrize("command", ["add -A; commit -m all", "add -A; mv a.txt b.txt"])
def test_its_own_work_stays_ticked_when_a_later_call_commits_or_renames_it(command, agent, workspace, save, verdict):
    with agent.call():
        (workspace / "a.txt").write_text("its own\n")
    with agent.call():
        for words in command.split("; "):
            git(workspace, *words.split())
    assert (save("--push").code, verdict()) == (0, "safe")


def test_a_file_that_the_session_only_unignored_is_not_ticked(agent, workspace, push):
    repos.commit(workspace, ".gitignore", "diary.txt")
    git(workspace, "push")
    (workspace / "diary.txt").write_text("private")
    time.sleep(0.1)
    with agent.call():
        (workspace / ".gitignore").write_text("dist")
    assert push() == [".gitignore"]


def test_its_own_file_that_was_ignored_at_first_is_still_its_own(agent, workspace, push, verdict):
    repos.commit(workspace, ".gitignore", "core.py")
    git(workspace, "push")
    for name in ("core.py", ".gitignore"):
        with agent.call("write", file_path=name):
            (workspace / name).write_text("dist")
    assert (verdict(), push(), verdict()) == ("no-delete", [".gitignore", "core.py"], "safe")


@pytest.mark.parametrize("flag", ["--keep-local", "--exclude"])
def test_a_file_that_was_left_out_stays_out_of_every_later_push(flag, agent, new_agent, workspace, push, closeout):
    for who, words in ((agent, ["--include"]), (agent, [flag]), (new_agent(), [])):
        with who.call():
            (workspace / "a.txt").write_text(f"version {words}")
        if words:
            push(*words, "a.txt")
    closeout("end-day", "--push", "--with-doubt", "--yes")
    assert everything_in(remote_of(workspace))[1].count(b"version [") == 1


def test_a_renamed_file_that_the_remote_has_is_ticked(agent, workspace, push):
    with agent.call(command="git mv main.py app.py", description=""):
        git(workspace, "mv", "main.py", "app.py")
    assert push() == ["app.py", "main.py"]


def test_a_virtual_environment_in_a_source_folder_does_not_hide_the_source(agent, workspace, push):
    with agent.call():
        for name in ("api/new.py", "api/lib/python3/site-packages/a.py", "api/pyvenv.cfg"):
            profile_states.write(workspace / name, name)
    assert push() == ["api/new.py", "api/pyvenv.cfg"]
