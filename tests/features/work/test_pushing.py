"""A push is one commit of whole files, on top of what the remote has."""

import contextlib
import http.server
import os
import re
import socket
import subprocess
import threading

import pytest

from tests.support import places, profile_states, repos
from tests.support.logs import Log
from tests.support.repos import everything_in, git, remote_of
from tray_app.git import writer
from tray_app.git.reader import GitReader
from tray_app.model.actions import Progress
from tray_app.model.options import SaveChoices, SessionOptions
from tray_app.service import Service

pytestmark = pytest.mark.thorough
KEY = "api_key = 'q7Zr2Lk9Xw4Tb8Nc1Vd6'\n"


def checkout(folder):
    in_git = re.compile(r"\.git[/\\](objects|(logs[/\\])?refs[/\\]remotes)")
    return {name: body for name, body in places.tree(folder).items() if not in_git.match(name)}


def script(path, body):
    profile_states.write(path, f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def test_a_push_with_nothing_new_says_so(agent, workspace, save):
    with agent.call():
        (workspace / "a.txt").write_text("its work")
    assert save("--push")["results"][-1]["text"].startswith("1 file pushed to closeout/")
    assert save("--push")["results"][-1]["text"].startswith("already pushed to closeout/")


@places.posix_only
def test_only_the_sessions_files_are_pushed_and_the_checkout_stays_as_it_is(agent, workspace, save, verdict):
    repos.commit(workspace, "users-commit.txt", hours_ago=1)
    names = ["--force", ":(glob)*", "a b;$(x)\n中.txt"]
    (workspace / ".git" / "info" / "exclude").write_text("*.local")
    with agent.call():
        repos.commit(workspace, "committed.txt", "its own")
        (workspace / "main.py").unlink()
        for name in (*names, "x.local"):
            (workspace / name).write_text(name)
    (workspace / "users.txt").write_text("mine")
    git(workspace, "add", "users.txt")
    before = checkout(workspace)
    [first] = save("--push")["saved"]
    assert (first["branch"], first["pushed"], verdict()) == (f"closeout/{agent.log.id[8:16]}", True, "safe")
    assert everything_in(remote_of(workspace))[0] == {"main.py", "committed.txt", *names}
    assert checkout(workspace) == before
    message = git(workspace, "log", "-1", "--format=%B", first["commit"]).decode()
    assert ("[skip ci]" in message, "Fix login" in message) == (True, False)

    with agent.call():
        (workspace / "--force").write_text("again")
    second = save("--push")["saved"][0]["commit"]
    parents = git(workspace, "rev-parse", f"{second}^@")
    assert (parents, verdict()) == (git(workspace, "rev-parse", "origin/main", first["commit"]), "safe")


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
def test_work_is_pushed_wherever_it_has_gone(then, by, agent, workspace, save, verdict):
    with agent.call():
        (workspace / "main.py").write_text("new\n")
    with agent.call(command="git x", description="") if by == "agent" else contextlib.nullcontext():
        for command in then.split("; "):
            git(workspace, *command.split())
    assert (verdict(), save("--push").code, verdict()) == ("no-delete", 0, "safe")


def test_a_file_that_gets_a_secret_after_the_plan_stays_here(agent, workspace):
    agent.log.write(workspace / "a.py", "a").write(workspace / "b.py", "b")
    action = Service().save_work(SessionOptions(workspace, agent.log.id), SaveChoices(pushes=True))
    plan = action.plan()
    (workspace / "a.py").write_text(KEY)
    (workspace / "unlisted.py").write_text("c")
    lines = " ".join(str(line) for part in action.run(plan, Progress()).parts for line in part.lines)
    assert everything_in(remote_of(workspace))[0] == {"main.py", "b.py"}
    assert ("a.py" in lines, "unlisted.py" in lines) == (True, True)


@places.posix_only
@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ("printf '#!/bin/sh\\nexit 1' > ../.ws.git/hooks/update; chmod +x ../.ws.git/hooks/update", "hook declined"),
        ("git remote remove origin", "it has no remote"),
        ("rm -rf ../.ws.git", "does not appear to be a git repository"),
    ],
)
def test_a_push_that_fails_gives_the_reason_and_the_work_is_saved(trouble, said, agent, workspace, save):
    agent.log.write(workspace / "new.txt")
    subprocess.run(trouble, shell=True, cwd=workspace, check=True)
    before = checkout(workspace)
    answer = save("--push")
    assert (answer.code, said in answer["results"][-1]["text"]) == (1, True)
    assert ("new.txt" in answer["saved"][0]["files"], answer["saved"][0]["pushed"]) == (True, False)
    assert checkout(workspace) == before


def test_a_user_without_a_git_identity_can_push(agent, workspace, tmp_path, save):
    (tmp_path / "user" / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    agent.log.write(workspace / "new.txt")
    assert save("--push").code == 0


def test_a_push_that_would_ask_for_a_password_fails(agent, workspace, save, stack):
    class Locked(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    places.need(b"remote-http" in git(workspace, "--list-cmds=main"), "a git that speaks HTTP")
    server = stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Locked))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    git(workspace, "remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/a.git")
    git(workspace, "config", "http.proxy", "")
    agent.log.write(workspace / "new.txt")
    assert "terminal prompts disabled" in save("--push")["results"][-1]["text"]


def test_a_host_that_does_not_answer_is_asked_once_and_after_all_saves(agent, workspace, save, stack, monkeypatch):
    silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    monkeypatch.setattr(writer, "ANSWER_LIMIT", 1)
    for folder in (workspace, repos.make(workspace.with_name("other"))):
        git(folder, "remote", "set-url", "origin", f"git://127.0.0.1:{silent.getsockname()[1]}/{folder.name}")
        agent.log.write(folder / "new.txt")
    texts = [result["text"] for result in save("--push")["results"]]
    assert texts == 2 * ["1 file saved"] + 2 * ["not pushed: 127.0.0.1 did not answer"]
    silent.setblocking(False)
    silent.accept()[0].close()
    with pytest.raises(BlockingIOError):
        silent.accept()


@places.posix_only
def test_the_push_has_the_login_shells_environment(agent, workspace, tmp_path, save, monkeypatch):
    monkeypatch.setattr("tray_app.system.programs.login_environment", lambda: os.environ | {"SSH_AUTH_SOCK": "agent"})
    script(remote_of(workspace) / "hooks" / "update", 'test "$SSH_AUTH_SOCK" = agent')
    agent.log.write(workspace / "new.txt")
    assert save("--push").code == 0


@places.posix_only
def test_push_options_are_not_sent(agent, workspace, save):
    git(workspace, "config", "push.pushOption", "merge_request.create")
    git(remote_of(workspace), "config", "receive.advertisePushOptions", "true")
    script(remote_of(workspace) / "hooks" / "pre-receive", 'test -z "$GIT_PUSH_OPTION_0"')
    agent.log.write(workspace / "new.txt")
    assert save("--push").code == 0


@places.posix_only
@pytest.mark.parametrize("kind", ["hook", "filter"])
def test_a_program_that_is_new_or_has_changed_needs_a_tick(kind, agent, workspace, tmp_path, save):
    trace = tmp_path / "ran"
    (workspace / ".git" / "info" / "attributes").write_text("*.txt filter=tidy")
    for version in ("one", "two"):
        if kind == "hook":
            script(workspace / ".git" / "hooks" / "pre-push", f"echo {version} > {trace}")
        else:
            git(workspace, "config", "filter.tidy.clean", f"echo {version} > {trace}; cat")
        agent.log.write(workspace / "a.txt", version)
        assert (save("--push").code, trace.exists()) == (1, False)
        assert ("pre-push" if kind == "hook" else "filter.tidy.clean") in "".join(save("--push", "--dry-run")["plan"])
        assert (save("--push", "--allow-programs").code, trace.read_text()) == (0, f"{version}\n")
        agent.log.write(workspace / "a.txt", f"{version} again")
        assert save("--push").code == 0
        trace.unlink()


@places.posix_only
@pytest.mark.parametrize("step", ["read-tree", "update-index", "commit-tree", "push", "update-ref refs/remotes"])
def test_a_push_that_is_killed_is_finished_by_the_next(step, agent, workspace, tmp_path, save, verdict):
    agent.log.write(workspace / "new.txt")
    killer = tmp_path / "bin" / "git"
    script(killer, f'case "$*" in *" {step}"*) kill -9 $PPID; exit 1;; esac\nexec {places.program("git")} "$@"')
    before = checkout(workspace)
    path = {"PATH": f"{killer.parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    command = [*places.CLOSEOUT, "save", "--session", agent.log.id, "--push", "--yes"]
    assert subprocess.run(command, env=os.environ | path, timeout=100).returncode == -9
    assert (save("--push").code, verdict(), checkout(workspace)) == (0, "safe", before)


def test_a_remote_that_changes_while_the_question_waits_gets_nothing(home, workspace, tmp_path, closeout):
    def change_the_remote():
        git(workspace, "remote", "set-url", "origin", tmp_path / "other.git")

    git(repos.make(workspace), "init", "--bare", tmp_path / "other.git")
    Log(home, workspace).write(workspace / "a.txt").end()
    printed = closeout.text("save", "--push", typing=[change_the_remote, "y"])
    assert "the address of origin has changed" in printed.out
    assert git(workspace, "ls-remote", "origin") == b""


def test_the_plan_names_the_real_address(agent, workspace, closeout):
    git(workspace, "config", "url.ssh://git@elsewhere.invalid/.pushInsteadOf", workspace.parent)
    agent.log.write(workspace / "a.txt")
    plan = closeout("save", "--session", agent.log.id, "--push", "--dry-run")["plan"]
    assert "ssh://git@elsewhere.invalid/" in "".join(plan)


@pytest.mark.parametrize("where", ["file", "message"])
def test_a_secret_in_an_earlier_commit_stays_here(where, agent, workspace, save):
    with agent.call():
        repos.commit(workspace, "a.txt", KEY if where == "file" else "first")
        git(workspace, "commit", "--amend", "-m", KEY if where == "message" else "First")
    with agent.call():
        (workspace / "a.txt").write_text("second")
    assert save("--push")["saved"][0]["files"] == ["a.txt"]
    assert b"q7Zr" not in everything_in(remote_of(workspace))[1]


def test_what_only_another_remote_has_is_not_sent(agent, workspace, tmp_path, save, verdict):
    git(workspace, "init", "--bare", tmp_path / "private.git")
    git(workspace, "remote", "add", "private", tmp_path / "private.git")
    repos.commit(workspace, "plans.txt", "confidential", hours_ago=1)
    git(workspace, "push", "private", "main")
    with agent.call():
        repos.commit(workspace, "a.txt", "a")
    assert save("--push").code == 0
    assert (everything_in(remote_of(workspace))[0], verdict()) == ({"main.py", "a.txt"}, "safe")


def test_a_flag_does_not_push_to_another_repository_than_is_fetched(agent, workspace, tmp_path, save):
    git(workspace, "init", "--bare", tmp_path / "public.git")
    git(workspace, "remote", "set-url", "--push", "origin", tmp_path / "public.git")
    agent.log.write(workspace / "a.txt")
    assert save("--push").code == 1
    assert everything_in(tmp_path / "public.git")[0] == set()
    git(workspace, "remote", "set-url", "origin", "https://me@host.invalid/team/app")
    git(workspace, "remote", "set-url", "--push", "origin", "git@host.invalid:team/app.git")
    assert not GitReader(workspace).pushes_elsewhere("origin")


def test_each_worktree_has_its_own_branch(agent, workspace, tmp_path, save, verdict):
    git(workspace, "worktree", "add", "--detach", tmp_path / "tree")
    for text in ("old\na\nb\n", "old\na\n"):
        with agent.call(command="./tool", description="Run", workdir=str(tmp_path / "tree")):
            (tmp_path / "tree" / "main.py").write_text(text)
        assert verdict() == "no-delete"
        assert [row["branch"] for row in save("--push")["saved"]] == [f"closeout/{agent.log.id[8:16]}-tree"]
        assert verdict() == "safe"


@places.posix_only
@pytest.mark.parametrize("name", ["new.py", "main.py"])
@pytest.mark.parametrize("versions", [["a b", "a"], ["a b", "b a"], ["a", "chmod"], ["a", "indent"]], ids=str)
def test_any_change_after_a_push_is_at_risk_again(name, versions, agent, workspace, save, verdict):
    file = workspace / name
    for version in versions:
        with agent.call():
            if version == "chmod":
                file.chmod(0o755)
            elif version == "indent":
                file.write_text(f" {file.read_text()}")
            else:
                file.write_text("".join(f"{word}\n" for word in ["old", *version.split()]))
        assert (verdict(), save("--push").code, verdict()) == ("no-delete", 0, "safe")
        assert git(remote_of(workspace), "show", f"closeout/{agent.log.id[8:16]}:{name}") == file.read_bytes()


def test_each_push_states_its_files_afresh(agent, workspace, save, verdict):
    agent.log.write(workspace / "old.py", "its own\n")
    save("--push")
    with agent.call():
        (workspace / "old.py").rename(workspace / "new.py")
    commit = save("--push")["saved"][0]["commit"]
    assert (git(workspace, "ls-tree", "--name-only", commit).split(), verdict()) == ([b"main.py", b"new.py"], "safe")


def test_only_a_repository_that_is_named_is_pushed(agent, workspace, tmp_path, save):
    other = repos.make(tmp_path / "other")
    agent.log.write(other / "b.txt").write(workspace / "a.txt")
    assert [row["files"] for row in save("--push", "--repo", other)["saved"]] == [["b.txt"]]
    assert everything_in(remote_of(workspace))[0] == {"main.py"}


@pytest.mark.parametrize("by", ["hand", "agent"])
def test_an_edit_after_the_plan_is_only_sent_if_an_agent_made_it(by, agent, workspace):
    with agent.call():
        (workspace / "a.txt").write_text("planned")
    action = Service().save_work(SessionOptions(workspace, agent.log.id), SaveChoices(pushes=True))
    plan = action.plan()
    with agent.call() if by == "agent" else contextlib.nullcontext():
        (workspace / "a.txt").write_text("later")
    action.run(plan, Progress())
    assert (b"later" in everything_in(remote_of(workspace))[1]) == (by == "agent")
