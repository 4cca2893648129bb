import contextlib
import http.server
import os
import re
import subprocess
import threading
import time

import pytest

from tests.support import places, profile_states, repos
from tests.support.logs import Log
from tests.support.repos import git
from tray_app.model.actions import Progress
from tray_app.model.options import SaveChoices, SessionOptions
from tray_app.service import Service

pytestmark = pytest.mark.thorough


def checkout(folder):
    return {
        name: body for name, body in places.tree(folder).items() if not re.match(r"\.git[/\\](obj|refs|logs)", name)
    }


def on_remote(folder):
    return set(git(folder, "log", "--remotes", "--name-only", "--format=", "-z").decode().strip("\0").split("\0"))


@places.posix_only
def test_only_the_sessions_work_is_pushed_and_the_checkout_stays_as_it_is(agent, workspace, save, verdict):
    repos.commit(workspace, "users-commit.txt", hours_ago=1)
    names = ["--force", ":(glob)*", "a b;$(x)\n中.txt"]
    with agent.call():
        repos.commit(workspace, "committed.txt")
        (workspace / "main.py").unlink()
        for name in (*names, "x.local"):
            (workspace / name).write_text(name)
    (workspace / ".git" / "info" / "exclude").write_text("*.local")
    (workspace / "users.txt").write_text("mine")
    git(workspace, "add", "users.txt")
    before = checkout(workspace)
    [first] = save()["saved"]
    assert (first["branch"], first["pushed"], verdict()) == (f"closeout/{agent.log.id[8:16]}", False, "no-delete")
    assert save("--push")["saved"] == [first | {"pushed": True}]
    assert verdict() == "safe"
    assert on_remote(workspace) == {"main.py", "committed.txt", *names}
    assert checkout(workspace) == before
    with agent.call():
        (workspace / "--force").write_text("again")
    assert git(workspace, "rev-parse", save("--push")["saved"][0]["commit"] + "~").decode().strip() == first["commit"]
    assert verdict() == "safe"


@pytest.mark.parametrize(
    "then",
    [
        "stash -u",
        "add -A; commit -m x",
        "switch -c side; add -A; commit -m x; switch main",
        "add -A; restore -W -s HEAD .",
    ],
)
@pytest.mark.parametrize("by", ["user", "agent"])
def test_work_is_saved_wherever_it_has_gone(then, by, agent, workspace, save, verdict):
    if by == "user":
        repos.commit(workspace, "main.py", "old\nunpushed line\n", hours_ago=1)
    with agent.call():
        (workspace / "main.py").write_text("new\n")
    with agent.call(command="git x", description="") if by == "agent" else contextlib.nullcontext():
        for command in then.split("; "):
            git(workspace, *command.split())
    assert (verdict(), save("--push").code, verdict()) == ("no-delete", 0, "safe")


def test_files_in_doubt_are_only_saved_when_asked_for(agent, workspace, save):
    agent.log.shell("make")
    time.sleep(0.15)
    (workspace / "whose.txt").write_text("x")
    assert (save()["saved"], save("--with-doubt")["saved"][0]["files"]) == ([], ["whose.txt"])


def test_a_file_that_changed_after_the_plan_stops_the_save(agent, workspace):
    with agent.call():
        (workspace / "new.txt").write_text("1\n")
    action = Service().save_work(SessionOptions(workspace, agent.log.id), SaveChoices())
    plan = action.plan()
    (workspace / "new.txt").write_text("1\n2\n")
    assert [part.outcome for part in action.run(plan, Progress()).parts] == ["refused"]
    assert git(workspace, "branch", "--list", "closeout/*") == b""


@places.posix_only
@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ("printf '#!/bin/sh\\nexit 1' > ../.ws.git/hooks/update; chmod +x ../.ws.git/hooks/update", "hook declined"),
        ("git config --global --unset user.email; git config user.useConfigOnly true", "identity unknown"),
        ("git remote remove origin", "it has no remote"),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "in the middle of a merge"),
    ],
)
def test_a_save_that_fails_gives_the_reason_and_leaves_the_checkout(trouble, said, agent, workspace, save, verdict):
    with agent.call():
        (workspace / "new.txt").write_text("x")
    subprocess.run(trouble, shell=True, cwd=workspace, check=True)
    before = checkout(workspace)
    answer = save("--push")
    assert answer.code == 1
    assert said in answer["results"][0]["text"]
    assert checkout(workspace) == before
    assert verdict() == "no-delete"


def test_a_push_that_would_ask_for_a_password_fails(agent, workspace, save, stack):
    class Locked(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    server = stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Locked))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    git(workspace, "remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/a.git")
    git(workspace, "config", "http.proxy", "")
    with agent.call():
        (workspace / "new.txt").write_text("x")
    assert "terminal prompts disabled" in save("--push")["results"][0]["text"]


@places.posix_only
@pytest.mark.parametrize(
    "step", ["read-tree", "update-index", "commit-tree", "update-ref refs/heads", "push", "update-ref refs/remotes"]
)
def test_a_save_that_is_killed_is_finished_by_the_next(step, agent, workspace, tmp_path, save, verdict):
    with agent.call():
        (workspace / "new.txt").write_text("x")
    script = f'#!/bin/sh\ncase "$*" in *" {step}"*) kill -9 $PPID; exit 1;; esac\nexec {places.program("git")} "$@"'
    killer = tmp_path / "bin" / "git"
    profile_states.write(killer, script)
    killer.chmod(0o755)
    before = checkout(workspace)
    path = {"PATH": f"{killer.parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    command = [*places.CLOSEOUT, "save", "--session", agent.log.id, "--push", "--yes"]
    assert subprocess.run(command, env=os.environ | path, timeout=100).returncode == -9
    assert (save("--push").code, verdict(), checkout(workspace)) == (0, "safe", before)


def test_a_remote_that_changes_while_the_question_waits_is_asked_about_again(home, workspace, tmp_path, closeout):
    def change_the_remote():
        git(workspace, "remote", "set-url", "origin", tmp_path / "other.git")

    git(repos.make(workspace), "init", "--bare", tmp_path / "other.git")
    Log(home, workspace).write(workspace / "a.txt").end()
    printed = closeout.text("save", "--push", typing=[change_the_remote, "y", "n"])
    assert "other.git" in printed.out.partition("The plan has changed")[2]
    assert git(workspace, "ls-remote", "origin") == b""
