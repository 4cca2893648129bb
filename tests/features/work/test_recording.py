import contextlib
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
from tray_app.git.content import DiffLevel, Version


@pytest.fixture
def session(home, workspace, monkeypatch):
    monkeypatch.setattr(affected_repositories, "PATIENCE", 60)  # a loaded machine must not decide what is recorded
    repos.make(workspace)
    recorder = Recorder(ProcessTable())
    return lambda: Recorded(recorder, home, workspace)


@pytest.fixture
def check(closeout, workspace):
    return lambda who: closeout("--session", who.log.id, "--cwd", workspace)


def lines_in(folder, *revisions):
    found = git(folder, "grep", "-h", "by-", *revisions, check=False) if revisions else b""
    return set(found.decode().split())


def at_risk(folder):
    """The model: every line is unique and names its author, so git's own grep tells where it is."""
    rows = git(folder, "stash", "list", "--format=%H %P").decode().splitlines()
    stashes = [commit for row in rows for n, commit in enumerate(row.split()) if n != 1]
    local = git(folder, "rev-list", "--branches", "HEAD", "--not", "--remotes").decode().split()
    held = lines_in(folder, "--untracked") | lines_in(folder, "--cached") | lines_in(folder, *local)
    held |= lines_in(folder, *stashes)
    return held - lines_in(folder, *git(folder, "rev-list", "--remotes").decode().split())


GIT_STEPS = (
    "add -A",
    "add -A; commit -m more",
    "commit -am more",
    "commit -a --amend -m amended",
    "stash -u",
    "stash pop",
    "push -f origin HEAD",
    "switch -C side",
    "switch main",
    "rebase --autostash main",
    "reset --soft origin/main; commit -m squashed",
    "checkout -- .",
)


@pytest.mark.parametrize("seed", [n if n < 2 else pytest.param(n, marks=pytest.mark.thorough) for n in range(10)])
def test_no_sequence_of_edits_and_git_commands_gives_a_false_safe(seed, session, workspace, check):
    chance = random.Random(seed)
    authors = {"a": session(), "b": session(), "user": None}
    for step in range(24):
        name, author = chance.choice(list(authors.items()))
        is_edit = chance.random() < 0.5
        with (
            author.call(command="./tool" if is_edit else "git x", description="")
            if author
            else contextlib.nullcontext()
        ):
            if is_edit:
                file = workspace / chance.choice(["main.py", "two.txt", "三.txt"])
                lines = file.read_text().splitlines() if file.exists() else []
                lines.insert(chance.randint(0, len(lines)), f"by-{name}-{step}")
                file.write_text("".join(f"{line}\n" for line in lines), newline=chance.choice(["\n", "\n", "\r\n"]))
            else:
                for command in chance.choice(GIT_STEPS).split("; "):
                    git(workspace, *command.split(), check=False)
                git(workspace, "rebase", "--abort", check=False)
        if step % 4 == 3:
            for owner in {line.split("-")[1] for line in at_risk(workspace)} - {"user"}:
                assert check(authors[owner])["verdict"] == "no-delete", (step, owner)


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


def test_its_own_undoing_leaves_the_same_line_to_the_user(session, workspace, check):
    agent = session()
    for text in ("old\nnew\n", "old\n"):
        with agent.call():
            (workspace / "main.py").write_text(text)
    (workspace / "main.py").write_text("old\nnew\n")
    assert check(agent)["standing"] == "can-go"


def test_of_overlapping_calls_a_file_tool_is_certain_and_two_commands_leave_a_doubt(session, workspace, check):
    long = session()
    short = session()
    writer = session()
    with long.call():
        with writer.call("write", file_path="written.txt"):
            (workspace / "written.txt").write_text("x")
        with short.call():
            (workspace / "either.txt").write_text("x")
    assert check(long).one("work-in-doubt")["details"] == ["either.txt"]
    assert check(long)["verdict"] == "no-delete"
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
    monkeypatch.setattr(affected_repositories, "PATIENCE", 0.05)
    monkeypatch.setattr(affected_repositories, "RepositorySnapshot", lambda *_: tries.append(threading.Event().wait(1)))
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
    assert "1 file, 1 commit" in closeout.text("app").out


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


def test_one_line_of_a_long_edit_is_still_its_work(session, workspace, check):
    lines = [f"line {number}\n" for number in range(6000)]
    who = session()
    with who.call():
        (workspace / "main.py").write_text("".join(["old\n", *lines]))
    last_in_any_sample = max(lines, key=lambda line: max(Version("100644", line.encode()).hashes(DiffLevel.WORDS)))
    (workspace / "main.py").write_text(f"old\n{last_in_any_sample}")
    assert check(who)["verdict"] == "no-delete"
