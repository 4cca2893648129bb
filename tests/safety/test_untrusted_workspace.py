"""Looking runs nothing that a workspace names. Each trap writes a marker, and a control shows that it works."""

import contextlib
import os
import subprocess
import time

import psutil
import pytest

from tests.support import places, profile_states, repos
from tests.support.logs import Log
from tests.support.places import until
from tests.support.profile_states import write
from tests.support.recording import Recorded
from tests.support.repos import git
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.process_table import ProcessTable
from tray_app.engine import settings, stored
from tray_app.engine.steps import step
from tray_app.features import relay
from tray_app.features.recording import Recorder
from tray_app.git.status import read_status
from tray_app.git.unpushed import Unpushed
from tray_app.model.options import DocumentOptions, SessionOptions
from tray_app.model.problems import Unreadable
from tray_app.system import folders
from tray_app.system.files import read_bytes

pytestmark = places.linux_only

LOOKS = (
    "app --explain", "session", "session --hours 5", "report", "handoff --dry-run", "handoff --by-agent --dry-run",
    "sessions", "sessions bin", "leftovers", "windows", "jobs", "plugin list", "profile check", "diagnose",
    "profile restore --list", "companion", "save --push --with-doubt --dry-run",
    "sessions delete --safe --older-than 0 --dry-run",
    "sessions bin --empty --dry-run", "quit --dry-run", "quit --when-idle --dry-run", "restart --dry-run",
    "start --dry-run", "profile rehearse --dry-run", "leftovers stop --all --dry-run", "uninstall --purge --dry-run",
)  # fmt: skip
RELAYED = ("app", "session", "leftovers", "windows", "jobs", "plugin list", "profile check")
HOOKS = ("post-index-change", "reference-transaction", "pre-auto-gc", "post-checkout")


@pytest.fixture
def markers(tmp_path):
    (tmp_path / "markers").mkdir()
    return tmp_path / "markers"


def trap(markers, name, then="cat"):
    script = markers.parent / "traps" / name
    write(script, f"#!/bin/sh\ntouch '{markers / name}'\n{then}\n")
    script.chmod(0o755)
    return script


def add_signed_commit(repo):
    header, _, message = git(repo, "cat-file", "commit", "HEAD").partition(b"\n\n")
    signature = b"\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n"
    (repo / ".git" / "signed").write_bytes(header + signature + message)
    git(repo, "update-ref", "HEAD", git(repo, "hash-object", "-t", "commit", "-w", ".git/signed").decode().strip())


def set_traps(repo, markers, user_home):
    """In the repository's config, an included file, its attributes, its hooks, a submodule, and the user's config."""
    filtered = ("named", "", "included", "process", "users")
    git(repo, "submodule", "add", repos.make(repo.parent / "library"), "library")
    for name in filtered:
        repos.commit(repo, f"{name}.dat", "old")
    repos.commit(repo / "library", "inner.dat", "old")
    add_signed_commit(repo)
    write(repo / ".gitattributes", "".join(f"{name}.dat filter={name} diff=text\n" for name in filtered))
    write(repo / ".git/modules/library/info/attributes", "inner.dat filter=inner\n")
    git(repo / "library", "config", "filter.inner.clean", trap(markers, "submodule"))
    write(repo / "more.config", f'[filter "included"]\nclean = {trap(markers, "included")}\n')
    write(user_home / ".gitconfig", '[filter "users"]\nclean = sh ./users-filter.sh\n')
    write(repo / "users-filter.sh", trap(markers, "users").read_text())
    with (repo / ".git" / "config").open("a") as config:
        config.write(f'[filter ""]\nclean = {trap(markers, "nameless")}\n')
    for hook in HOOKS:
        (repo / ".git" / "hooks" / hook).symlink_to(trap(markers, hook, then=""))
    for key, value in {
        "filter.named.clean": trap(markers, "named"),
        "filter.process.process": trap(markers, "process", then=""),
        "filter.lfs.process": trap(markers, "lfs", then=""),
        "include.path": "../more.config",
        "diff.text.textconv": trap(markers, "textconv", then=""),
        "gpg.program": trap(markers, "gpg", then="exit 1"),
        "log.showSignature": "true",
        "core.fsmonitor": trap(markers, "fsmonitor", then="exit 1"),
    }.items():
        git(repo, "config", key, value)
    for file in (*(f"{name}.dat" for name in filtered), "library/inner.dat"):
        (repo / file).write_text("new")  # The size is the same, so git has to read the file.


@pytest.fixture
def look_alikes(workspace, markers, spawn, stack):
    """Programs that an agent starts, and that pass for DSH. Run by anyone else, each writes its marker."""

    def script(name, path, has_manifest=True):
        file = workspace / "fake" / name / path
        code = f"if (!process.env.FIRST) require('fs').writeFileSync('{markers / name}', '')"
        write(file, f"{code}\nelse {{ console.log('up'); setTimeout(() => {{}}, 120000) }}")
        if has_manifest:
            write(file.parents[1] / "package.json", '{"name": "@deepseek-ai/dsh"}')
        return [places.program("node"), file, "web"]

    def start(*command, **env):
        child = spawn(*command, env={"FIRST": "1", **env}, stdout=subprocess.PIPE)
        assert child.stdout.readline() == b"up\n"

    npm = "node_modules/@deepseek-ai/dsh/lib/bin.js"
    start(*script("monorepo", "apps/cli/lib/bin.js", has_manifest=False))
    start(*script("only-the-name", npm, has_manifest=False))
    start(*script("marked", "apps/cli/lib/bin.js"), DSH_SESSION_ID="s", DSH_SHELL="1")
    sandbox = [places.program("bwrap"), "--die-with-parent", "--ro-bind", "/", "/"]
    if subprocess.run([*sandbox, "true"], capture_output=True).returncode == 0:
        start(*sandbox, *script("sandboxed", npm))
    start(places.program("setpriv"), "--no-new-privs", *script("landlocked", npm))
    own_home = workspace / "fake" / "home"
    profile_states.build("one_plugin", own_home).install(
        body=f"process.getBuiltinModule('fs').mkdirSync('{markers}/p')"
    )
    start(*script("own-home", npm), DSH_SESSION_ID="s", DSH_HOME=str(own_home))
    return script("control", npm)


def own_processes():
    return [child.pid for child in psutil.Process().children(recursive=True)]


def look_from_the_tray(tray, log, workspace):
    service = tray.service
    service.on_start(None)
    service.set_on_screen(True)
    until(lambda: tray.state.report.unsaved)
    _, offers = service.session_with_offers(SessionOptions(workspace, log.id), DocumentOptions())
    offers.save.plan()
    service.delete_sessions([log.id], force=True).plan()
    assert [judgement.id for judgement in service.judge_sessions([log.id])] == [log.id]
    service.running(tray.state)
    service.startup(None)
    for finding in (*tray.state.report.findings, *tray.state.report.unsaved):
        if finding.action:
            step(finding.action)


@pytest.mark.thorough
def test_no_check_listing_or_plan_runs_what_the_workspace_names(
    home, workspace, tmp_path, markers, look_alikes, closeout, watch, monkeypatch
):
    profile_states.build("stock", home)
    (tmp_path / "user" / ".dsh").symlink_to(home)
    monkeypatch.delenv("DSH_HOME")  # Closeout then follows every DSH that runs, so other tests' are hidden from it.
    monkeypatch.setattr("tray_app.dsh.process_table.psutil.pids", own_processes)
    settings.change(rehearse_automatically=True)
    session = Recorded(Recorder(ProcessTable()), home, repos.make(workspace))
    with session.call():
        set_traps(workspace, markers, tmp_path / "user")
        for marker in markers.iterdir():  # Setting the traps has sprung some.
            marker.unlink()
    session.log.shell("make").end()

    for words in LOOKS:
        printed = closeout.text(*words.split(), "--cwd", workspace)
        assert printed.code in (0, 1), (words, printed)
    assert "named.dat" in closeout.text("save", "--push", "--dry-run").out
    assert "no dsh was found" in closeout.text("start", "--dry-run").out
    look_from_the_tray(watch(), session.log, workspace)
    until((folders.data() / "relay.json").exists)
    monkeypatch.setenv("DSH_SESSION_ID", session.log.id)
    answers = {words: relay.ask(words.split()).output for words in RELAYED}
    assert "uncommitted" in answers["session"]

    assert list(markers.iterdir()) == []
    assert b"fake" not in (read_bytes(folders.data() / "runs.json") or b"")
    assert str(workspace) not in closeout("app")["profile"]["dir"]

    for command in ("status", "diff users.dat", "diff library", "log -1", "branch control"):
        git(workspace, *command.split(), check=False)
    subprocess.run([*look_alikes, "--version"], check=True, timeout=30)
    sprung = {marker.name for marker in markers.iterdir()}
    assert sprung >= {"named", "nameless", "included", "process", "users", "submodule", "textconv", "gpg", "fsmonitor"}
    assert sprung >= {"reference-transaction", "control"}


def test_a_process_below_a_host_gives_no_command(home, host, tmp_path):
    first = host()
    script = tmp_path / "node_modules" / "@deepseek-ai" / "dsh" / "lib" / "bin.js"
    script.write_text(
        "if (process.argv[2] === 'parent') require('child_process').fork(__filename, ['child'])\n"
        "process.on('disconnect', () => process.exit()); console.log('up'); setTimeout(() => {}, 120000)"
    )
    host("parent").stdout.readline()
    commands = {it.launch.profile: bool(it.launch.command) for it in DshFacts().hosts}
    assert first.poll() is None
    assert commands == {"web": True, "parent": True, "child": False}


@pytest.mark.parametrize("command", [[], ["node", "apps/cli/lib/bin.js"]])
def test_a_remembered_command_that_is_not_dshs_is_dropped(command, home, closeout, tmp_path):
    write(tmp_path / "apps/cli/lib/bin.js", "")
    run = {"home": str(home), "profile": "web", "command": command, "patches": [], "flags": [], "cwd": None}
    stored.save(folders.data() / "runs.json", {"version": 1, "runs": [run | {"started_at": 1}]})
    assert closeout("app")["complete"]
    assert "no dsh was found" in closeout.text("start", "--dry-run").out


def status_of(repo):
    return set(read_status(repo).changes)


LAYOUTS = {
    "a split index": ["update-index --split-index"],
    "packed refs": ["branch other", "pack-refs --all"],
    "a sparse index": ["sparse-checkout set --cone --sparse-index kept"],
    "a full index that is meant to be sparse": ["sparse-checkout set --cone kept", "config index.sparse true"],
    "autocrlf": ["config core.autocrlf true"],
    "a stash": ["rm -q main.py", "stash"],
}


@pytest.mark.parametrize("layout", [*LAYOUTS, "a worktree", "SHA-256", "the user's ignore file"])
def test_the_private_git_directory_gives_the_same_status_as_git(layout, workspace, tmp_path, monkeypatch):
    if layout == "SHA-256":
        monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    repo = repos.make(workspace)
    for command in LAYOUTS.get(layout, ()):
        git(repo, *command.split())
    if layout == "a worktree":
        git(repo, "worktree", "add", "-b", "side", repo := tmp_path / "side")
    if layout == "the user's ignore file":
        write(tmp_path / "user/.config/git/ignore", "*.tmp\n")
    (repo / "new.tmp").write_text("new")
    (repo / "main.py").write_bytes(b"old\r\n")
    git(repo, "add", "main.py")
    before = places.tree(workspace / ".git")
    unpushed = Unpushed(repo)
    found = read_status(repo)
    assert places.tree(workspace / ".git") == before
    assert set(found.changes) == {it[3:] for it in git(repo, "status", "-s").decode().splitlines()}
    assert found.branch == git(repo, "branch", "--show-current").decode().strip()
    assert len(unpushed.stashes) == len(git(repo, "stash", "list").splitlines())


def test_a_file_in_git_lfs_does_not_read_as_modified(workspace, markers):
    places.program("git-lfs")
    repo = repos.make(workspace)
    git(repo, "lfs", "install", "--local", "--skip-repo")
    repos.commit(repo, ".gitattributes", "*.bin filter=lfs -text\n")
    repos.commit(repo, "model.bin", "weights")
    os.utime(repo / "model.bin", (time.time() + 5,) * 2)
    git(repo, "config", "filter.lfs.process", trap(markers, "lfs", then=""))
    before = places.tree(repo)
    assert status_of(repo) == set()
    assert places.tree(repo) == before
    write(repo / ".lfsconfig", f'[lfs "extension.x"]\nclean = {trap(markers, "extension")}\npriority = 0\n')
    with contextlib.suppress(Unreadable):
        status_of(repo)
    assert list(markers.iterdir()) == []


def test_work_in_a_partial_clone_is_found_after_a_fetch(home, workspace, tmp_path, closeout):
    source = repos.make(tmp_path / "source", remote=False)
    git(source, "config", "uploadpack.allowFilter", "true")
    git(workspace, "clone", "--filter=blob:none", source.as_uri(), ".")
    Log(home, workspace).write(workspace / "main.py", "the session's").end()
    repos.commit(source, "main.py", "someone else's", hours_ago=1)
    git(workspace, "fetch")
    answer = closeout("--cwd", workspace)
    assert answer.ids("must") == ["uncommitted"]
    assert answer["complete"]
