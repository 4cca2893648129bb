"""The released commits, installed from this clone's history, and then upgraded in place."""

import importlib
import json
import os
import re
import shlex
import subprocess
import sys
import tarfile

import pytest

from tests.support import places, profile_states, repos
from tests.support.logs import Log
from tests.support.mock_model import Reply, call
from tests.support.places import until
from tests.support.profile_states import write
from tests.support.terminal import at_terminal
from tests.support.web_host import free_port
from tray_app import __version__
from tray_app.cli.arguments import BadArguments, Parser
from tray_app.cli.main import subcommands
from tray_app.engine import settings
from tray_app.model.options import SaveChoices
from tray_app.service import Service

FIRST_RELEASE = "0046959"
SECOND_RELEASE = "adbc790"
LAST_RELEASE = "1a0ee21"

pytestmark = places.linux_only


def install(source, site):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--no-build-isolation", "--upgrade"]
    subprocess.run([*pip, "--target", site, source], check=True, timeout=200, env=os.environ | {"PYTHONPATH": ""})


@pytest.fixture
def released(tmp_path):
    return installed(FIRST_RELEASE, tmp_path)


def installed(commit, tmp_path):
    """Runs the old command. Its `site` is where it is installed."""

    def run(*words):
        return subprocess.run([*run.program, *map(str, words)], capture_output=True, text=True, timeout=120, input="")

    archive = tmp_path / "released.tar"
    if subprocess.run(["git", "-C", places.ROOT, "archive", "-o", archive, commit], capture_output=True).returncode:
        pytest.skip(f"this clone's history does not have {commit}")
    with tarfile.open(archive) as source:
        source.extractall(tmp_path / "released", filter="data")
    run.site = tmp_path / "site"
    run.program = ("env", f"PYTHONPATH={run.site}", str(run.site / "bin" / "closeout"))
    install(tmp_path / "released", run.site)
    assert run("--version").stdout.strip() not in ("", __version__)
    return run


@pytest.mark.timeout(600)
def test_all_that_it_stored_opens_and_its_autostart_and_companion_still_work(
    released, home, workspace, tmp_path, closeout, web, desktop, monkeypatch
):
    monkeypatch.setenv("PATH", os.pathsep.join([str(places.NODE_TOOLS), str(places.dsh().parent), os.environ["PATH"]]))
    (tmp_path / "user" / ".npmrc").write_text(f"registry=http://127.0.0.1:{free_port()}/\nupdate-notifier=false\n")
    case = profile_states.build("stock", home)
    plugin = profile_states.Case(tmp_path).bundle(tmp_path / "p", "dsh-old")
    log = Log(home, workspace, minutes_ago=60).calls(50).end("error")
    healthy = case.patch.read_bytes()
    save = "from tray_app import settings; settings.change(app_name='Mine', gate_folders=['g'])"
    subprocess.run([*released.program[:2], sys.executable, "-c", save], check=True, timeout=60)
    assert at_terminal("try", plugin, typing="dsh-old", program=released.program)["trials"]
    for words in (
        ["handoff", "--cwd", workspace],
        *([part, "install"] for part in ("companion", "skill", "autostart")),
    ):
        assert released(*words).returncode == 0
    assert released("profile", "rehearse").returncode == 0
    old_companion = (home / "closeout" / "companion.mjs").read_bytes()

    install(places.ROOT, released.site)
    assert (released.site / "tray_app" / "service").exists()
    assert (
        settings.load_or_defaults().app_name,
        settings.load_or_defaults().gate_folders,
        settings.read().ignored,
    ) == ("Mine", ("g",), [])
    assert closeout("profile")["profile"]["ok"]
    assert not closeout("--session", log.id, "--cwd-from-session")["handoff"]["exists"]
    [handoff] = (home / "handoffs").rglob("*.md")
    handoff.write_bytes(handoff.read_bytes().replace(b"## ", b"- [ ] Ask about it\n\n## ", 5))
    assert closeout("--session", log.id, "--cwd-from-session")["handoff"]["exists"]
    assert [closeout(part)["installed"] for part in ("companion", "skill", "autostart")] == [True] * 3
    case.patch.write_text("{")
    assert closeout("profile", "restore", "--yes").code == 0
    assert case.patch.read_bytes() == healthy
    assert closeout("plugin", "keep", "dsh-old")["kept"] == "dsh-old"
    assert "dsh-old" in case.manifest.read_text()

    screen = desktop()
    with open(closeout("autostart")["path"]) as entry:
        command = shlex.split(re.search("^Exec=(.*)", entry.read(), re.MULTILINE)[1])
    tray = screen.start(*command, env={"PYTHONPATH": str(released.site)})
    until(lambda: (home / "closeout" / "companion.mjs").read_bytes() != old_companion)
    host = web()
    host.turn(call("bash", command="sleep 100", description="Wait", run_in_background=True), Reply("Started."))
    until(lambda: screen.notifications(), 60)  # about the unfinished session, from the look that sets the guard
    until(lambda: "jobs-running" in closeout("app").ids())
    host.ctrl_c()
    until(lambda: "Closeout is holding this quit" in host.output)
    assert command[0].startswith(str(released.site))
    assert tray.poll() is None
    assert host.is_running


# This runs on the release's own code and test support, so it uses their names.
RECORD_A_CALL = """
import sys, pathlib
from tests.support.recording import Recorded
from tray_app.dsh.process_table import ProcessTable
from tray_app.engine import settings
from tray_app.features.work import Recorder
home, workspace = map(pathlib.Path, sys.argv[1:])
session = Recorded(Recorder(ProcessTable()), home, workspace)
with session.call():
    (workspace / "new.txt").write_text("its work")
print(session.log.end().id)
settings.change(language="zh", meant_to_stay=["ws:3000"], hold_ctrl_c=False)
"""


@pytest.mark.timeout(600)
def test_the_second_releases_bin_records_and_settings_open_whole(home, workspace, tmp_path, closeout, monkeypatch):
    old = installed(SECOND_RELEASE, tmp_path)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(old.site), str(tmp_path / "released")])}
    record = [sys.executable, "-c", RECORD_A_CALL, home, repos.make(workspace)]
    recorded = subprocess.run(record, env=environment, check=True, capture_output=True, text=True).stdout.strip()
    write(home / "storages" / "session_projcache" / "sessions" / f"{recorded}.json", "{}")
    broken = Log(home, workspace, isSeeded=False, delegationDepth=0).add("demo/note")
    broken.add("turn/end", turn=1, reason={"kind": "completed"})
    before = places.tree(home / "sessions") | places.tree(home / "storages")
    assert old("sessions", "delete", recorded, "--yes", "--force").returncode == 0
    assert old("sessions", "repair", broken.id, "--yes", "--dsh", places.dsh()).returncode == 0
    assert {json.loads(entry.read_bytes())["version"] for entry in home.glob("closeout/bin/*/entry.json")} == {1}

    moved = home.rename(tmp_path / "moved")
    monkeypatch.setenv("DSH_HOME", str(moved))
    assert [row["reason"] for row in closeout("sessions", "bin")["bin"]] == ["repaired", "deleted"]
    assert closeout("sessions", "restore", recorded, broken.id, "--yes").code == 0
    assert places.tree(moved / "sessions") | places.tree(moved / "storages") == before
    answer = closeout("--session", recorded, "--cwd", workspace)
    assert "work-recorded" in answer.ids()
    assert answer["repos"][0]["sessionFiles"] == ["new.txt"]
    stored = settings.read()
    assert (stored.settings.language, stored.settings.meant_to_stay, stored.ignored) == ("zh", ("ws:3000",), [])


def test_the_second_releases_save_and_companion_still_work(home, workspace, tmp_path, closeout, web):
    old = installed(SECOND_RELEASE, tmp_path)
    repos.git(repos.make(workspace), "config", "user.name", "Test")
    repos.git(workspace, "config", "user.email", "test@example.invalid")
    log = Log(home, workspace).write(workspace / "new.txt").end()
    assert old("save", "--session", log.id, "--cwd", workspace, "--push", "--yes").returncode == 0
    assert old("companion", "install").returncode == 0
    (workspace / "new.txt").unlink()

    [save] = closeout("saved")["saved"]
    assert closeout("saved", "bring-back", save["id"], "--yes").code == 0
    assert (workspace / "new.txt").exists()
    web()
    assert {"host-memory", "companion-outdated"} <= set(closeout("app").ids())
    assert closeout("companion", "install")["current"]


@pytest.mark.journey
def test_the_last_releases_records_decisions_branches_and_undo_open_whole(home, workspace, tmp_path, closeout):
    old = installed(LAST_RELEASE, tmp_path)
    repos.git(repos.make(workspace), "config", "user.name", "Test")
    repos.git(workspace, "config", "user.email", "test@example.invalid")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(old.site), str(tmp_path / "released")])}
    record = [sys.executable, "-c", RECORD_A_CALL.replace("features.work", "features.recording"), home, workspace]
    recorded = subprocess.run(record, env=environment, check=True, capture_output=True, text=True).stdout.strip()
    kept, pushed, local = (Log(home, workspace).write(workspace / f"{name}.txt", name).end().id for name in "abc")
    for words in (["--session", kept, "--keep-local", "a.txt", "--exclude", "a.txt"], ["--session", pushed, "--push"]):
        assert old("save", "--cwd", workspace, "--yes", *words).returncode == 0
    assert old("save", "--session", local, "--cwd", workspace, "--yes").returncode == 0
    (workspace / "c.txt").unlink()
    assert old("saved", "bring-back", local, "--yes").returncode == 0
    remembered = {"version": 1, "repositories": {str(workspace): [str(repos.remote_of(workspace))]}}
    write(tmp_path / "closeout" / "data" / "pushes.json", json.dumps(remembered))

    def check(session):
        return closeout("--session", session, "--cwd", workspace)

    assert (check(recorded)["repos"][0]["sessionFiles"], "work-recorded" in check(recorded).ids()) == (
        ["new.txt"],
        True,
    )
    assert [check(session)["verdict"] for session in (kept, pushed, local)] == ["safe", "safe", "no-delete"]
    assert sorted((row["files"], row["pushed"]) for row in closeout("saved")["saved"]) == [
        (["b.txt"], True),
        (["c.txt"], False),
    ]
    assert not any(step.id.startswith("push") for step in Service().end_day(SaveChoices(), False).plan().selected_steps)
    assert (closeout("saved", "undo", local).code, (workspace / "c.txt").exists()) == (0, False)
    assert check(local)["verdict"] == "no-delete"
    assert closeout("saved", "bring-back", local, "--yes").code == 0
    assert (workspace / "c.txt").read_text() == "c"


def refusal_of(name, flag):
    """Only the parsing is run, since the flag may be one that acts."""
    parser = Parser()
    parser.add_common_options()
    importlib.import_module(f"tray_app.cli.{subcommands()[name][0]}").add_arguments(parser, name)
    try:
        parser.parse_intermixed_args([] if flag in ("-h", "--help", "--version") else [flag])
    except BadArguments as error:
        return str(error.cause)
    return ""


def keys_of(value, path=""):
    if isinstance(value, dict):
        return {key for name, inner in value.items() for key in (f"{path}.{name}", *keys_of(inner, f"{path}.{name}"))}
    return {key for inner in value for key in keys_of(inner, f"{path}[]")} if isinstance(value, list) else set()


def test_every_flag_exit_code_key_and_id_is_still_there(released, home, workspace, tmp_path, closeout, bsk, spawn):
    for name in [name for name in subcommands() if name in released("--help").stdout.split()]:
        for flag in set(
            re.findall(r"(?<![\w-])--?[a-z][a-z-]*", released(name, "--help").stdout.partition("options:")[2])
        ):
            assert "unrecognized arguments" not in refusal_of(name, flag), (name, flag)

    assert keys_of(json.loads(released("quit", "--json").stdout)) <= keys_of(closeout("quit"))
    profile_states.build("patch_empty", home)
    Log(home, repos.make(workspace)).write(workspace / "tmp" / "a.py").calls(50).end("error")
    bsk.seed(bsk.journalled("abcd"))
    spawn("sleep", "100", env={"DSH_SESSION_ID": "s", "DSH_SHELL": "1"})
    for words in (
        "--strict --explain", "handoff --dry-run", "report", "app --explain --report", "app --strict", "windows",
        "leftovers", "windows stop zzzz", "leftovers stop 1", "profile --strict", "profile restore --list",
        "profile restore --yes", "profile rehearse", "plugin", "plugin try dsh-a", "plugin keep dsh-a", "plugin list",
        "companion", "skill", "autostart", "--nope", "uninstall",
    ):  # fmt: skip
        words = [*words.split(), "--cwd", workspace]
        old = released(*words, "--json")
        new = closeout(*words)
        assert (new.code, keys_of(json.loads(old.stdout)) - keys_of(new)) == (old.returncode, set()), words

    source = "".join(path.read_text() for path in (tmp_path / "released" / "tray_app" / "checks").glob("*.py"))
    found = re.findall(r'(?:Finding|_at_stake|_glance)\(\s*"([a-z-]+)"|"(profile-[a-z-]+|still-running)"', source)
    failed = re.findall(r'(?:not_checked|guarded|^ {4})\(\s*"([a-z-]+)",', source, re.MULTILINE)
    windows = re.findall(r'[A-Z] = "([a-z-]+)"', (tmp_path / "released/tray_app/browser/attribution.py").read_text())
    ids = {*map("".join, found), *(f"{name}-unchecked" for name in failed), *(f"window-{state}" for state in windows)}
    assert len(ids) > 85
    assert ids | {"handoff-missing"} <= {kind.id for kind in Service().kinds()}
