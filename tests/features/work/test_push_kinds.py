"""A push makes the session safe in every kind of repository, and wherever git has left the work."""

import os
import shutil
import subprocess
import time

import pytest

from tests.support import places, profile_states, repos
from tests.support.repos import everything_in, git, remote_of
from tray_app.git import blobs
from tray_app.git.writer import without_prompts

pytestmark = [pytest.mark.slow, places.posix_only]
LONG = "yes 'a long file' | head -n 100000"
LFS = "git lfs install --local; git lfs track '*.dat'; git add .; git commit -m lfs; git push"
SUBMODULE = (
    "git clone --bare . ../sub.git; git -c protocol.file.allow=always submodule add ../sub.git sub;"
    "git commit -m sub; git push"
)
IN_SUBMODULE = "cd sub; echo more > b.txt; git add .; git commit -m more; cd .."
# For each kind: what the user has set up, and then what the session does.
KINDS = {
    "lfs": (LFS, "echo text > a.dat; head -c 3000 /dev/urandom > b.dat"),
    "lfs, committed": (LFS, "echo text > a.dat; git add .; git commit -m data"),
    "lfs, changed": (f"echo old > a.dat; {LFS}", "echo new >> a.dat"),
    "a filter": (
        "git config filter.up.clean 'tr a-z A-Z'; echo '*.txt filter=up' > .git/info/attributes",
        "echo a > a.txt",
    ),
    "autocrlf": ("git config core.autocrlf true", f"{LONG} | sed 's/$/\\r/' > a.txt; printf 'a\\r\\nb\\n' > b.txt"),
    "safecrlf": ("git config core.autocrlf true; git config core.safecrlf true", "echo a > a.txt"),
    "too large to hash": ("true", "head -c 3000000 /dev/zero > a.bin"),
    "no filemode": ("git config core.filemode false", "echo a > a.sh; git add --chmod=+x a.sh main.py"),
    "a renamed case": ("git config core.ignorecase true", "git mv main.py Main.py; ln Main.py main.py"),
    "a link": ("true", "ln -s main.py link"),
    "a submodule": (SUBMODULE, f"{IN_SUBMODULE}; git add sub"),
    "a submodule, not staged": (SUBMODULE, IN_SUBMODULE),
    "a detached HEAD that was left": (
        "true",
        "git switch --detach; echo a > a.txt; git add .; git commit -m a; git switch main",
    ),
    "only a tag": (
        "true",
        "git switch -c t; echo a > a.txt; git add .; git commit -m a; git tag v1; git switch main; git branch -D t",
    ),
}


def sh(folder, script):
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("kind", KINDS)
def test_a_push_makes_the_session_safe(kind, agent, workspace, save, verdict, monkeypatch):
    if kind.startswith("lfs"):
        places.need(shutil.which("git-lfs"), "git-lfs")
    monkeypatch.setattr(blobs, "MAX_HASHED", 2 << 20)
    before, by_session = KINDS[kind]
    sh(workspace, before)
    with agent.call():
        sh(workspace, by_session)
    assert verdict() == "no-delete"
    answer = save("--push", "--allow-programs")
    assert answer.code == 0, answer["results"]
    assert verdict() == "safe"
    tree = git(workspace, "ls-tree", f"origin/closeout/{agent.log.id[8:16]}").decode()
    if kind == "no filemode":
        assert tree.count("100755") == 2
    if kind == "a renamed case":
        assert tree.split()[3::4] == ["Main.py"]
    if kind.startswith("a submodule"):
        assert git(workspace / "sub", "rev-parse", "HEAD").decode().strip() in tree


def test_a_filtered_file_that_changes_after_its_save_is_at_risk_again(agent, workspace, save, verdict):
    sh(workspace, KINDS["a filter"][0])
    for text in ("one", "two"):
        with agent.call():
            (workspace / "a.txt").write_text(text)
        assert (verdict(), save("--push", "--allow-programs").code, verdict()) == ("no-delete", 0, "safe")


@pytest.mark.parametrize("kind", ["sha256", "blob:none", "tree:0"])
def test_so_it_does_with_other_object_stores(kind, new_agent, workspace, tmp_path, closeout, monkeypatch):
    if kind == "sha256":
        monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
        repos.make(workspace)
    else:
        source = repos.make(tmp_path / "source")
        git(remote_of(source), "config", "uploadpack.allowFilter", "true")
        git(tmp_path, "clone", f"--filter={kind}", remote_of(source).as_uri(), workspace)
        repos.commit(source, "main.py", "a colleague's\n")
        git(source, "push")
        git(workspace, "fetch")
    agent = new_agent()
    with agent.call():
        sh(workspace, f"{LONG} > long.txt; echo new >> main.py")
    check = ("--session", agent.log.id, "--cwd", workspace)
    assert "uncommitted" in closeout(*check).ids("must")
    assert closeout("save", *check, "--push", "--yes").code == 0
    assert closeout(*check)["verdict"] == "safe"


def test_a_commit_in_a_worktree_whose_folder_is_gone_is_found_and_saved(agent, workspace, tmp_path, save, verdict):
    git(workspace, "worktree", "add", "--detach", tmp_path / "tree")
    with agent.call(command="./tool", description="Run", workdir=str(tmp_path / "tree")):
        repos.commit(tmp_path / "tree", "a.txt")
    shutil.rmtree(tmp_path / "tree")
    assert (verdict(), save("--push").code, verdict()) == ("no-delete", 0, "safe")
    assert "a.txt" in everything_in(remote_of(workspace))[0]


def test_a_branch_whose_remote_copy_was_deleted_is_at_risk(agent, workspace, save, verdict):
    with agent.call():
        sh(workspace, "git switch -c topic; echo a > a.txt; git add .; git commit -m a; git push -u origin topic")
    assert verdict() == "safe"
    git(workspace, "push", "origin", ":topic")
    assert (verdict(), save("--push").code, verdict()) == ("no-delete", 0, "safe")


def test_a_workspace_that_was_moved_can_be_pointed_at_its_new_place(agent, workspace, closeout, save, report):
    with agent.call():
        (workspace / "a.txt").write_text("a")
    moved = workspace.rename(workspace.with_name("moved"))
    answer = closeout("--session", agent.log.id, "--cwd", moved)
    assert (answer["verdict"], "sessions moved" in answer.one("workspace-unchecked")["next"]) == ("no-delete", True)
    assert closeout("sessions", "moved", agent.log.id, moved).code == 0
    assert report()["repos"][0]["sessionFiles"] == ["a.txt"]
    assert (save("--push").code, report()["verdict"]) == (0, "safe")


def test_a_folder_that_an_unrecorded_command_moved_in_is_at_least_in_doubt(agent, workspace, tmp_path, report):
    profile_states.write(tmp_path / "outside" / "deep" / "a.txt", "old")
    time.sleep(0.3)
    agent.log.call("bash", command="./move-it", description="Run")
    (tmp_path / "outside").rename(workspace / "moved")
    agent.log.result()
    assert report().one("work-in-doubt")["details"] == ["moved/deep/a.txt"]


def test_a_push_is_signed_where_commits_are(agent, workspace, tmp_path, save):
    places.need(shutil.which("ssh-keygen"), "ssh-keygen")
    sh(workspace, f"ssh-keygen -qt ed25519 -N '' -f {tmp_path}/key; git config user.signingKey {tmp_path}/key")
    sh(workspace, "git config gpg.format ssh; git config commit.gpgSign true")
    with agent.call():
        (workspace / "a.txt").write_text("a")
    assert b"BEGIN SSH SIGNATURE" in git(workspace, "cat-file", "commit", save("--push")["saved"][0]["commit"])


def test_ssh_is_told_never_to_ask(agent, workspace, tmp_path, save):
    ssh = tmp_path / "my tools" / "ssh"
    profile_states.write(ssh, f'#!/bin/sh\necho "$@" >> {tmp_path}/arguments; exit 255')
    ssh.chmod(0o755)
    git(workspace, "config", "core.sshCommand", f"'{ssh}' -i key")
    git(workspace, "remote", "set-url", "origin", "git@example.invalid:a.git")
    with agent.call():
        (workspace / "a.txt").write_text("a")
    assert save("--push", "--allow-programs").code == 1
    assert "-i key -o BatchMode=yes" in (tmp_path / "arguments").read_text()
    assert without_prompts(r'"C:\Program Files\PuTTY\PLINK.EXE"').endswith(" -batch")
    assert without_prompts("my-wrapper") == "my-wrapper"


def test_a_git_that_is_too_old_is_named(agent, tmp_path, report, monkeypatch):
    old = tmp_path / "bin" / "git"
    profile_states.write(old, "#!/bin/sh\necho git version 2.20.1")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{old.parent}{os.pathsep}{os.environ['PATH']}")
    answer = report()
    assert "git 2.20 is too old; Closeout needs 2.21" in answer.one("repository-unchecked")["text"]
    assert answer["verdict"] == "no-delete"
