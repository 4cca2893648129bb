"""Real DSH, real pnpm, and a Verdaccio on loopback with no uplink."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import urllib.request

import pytest

from tests.support import places, profile_states
from tests.support.drive import Dsh
from tests.support.mock_model import Reply, call
from tests.support.places import until
from tests.support.profile_states import SECOND_COPY, TOOLS, package
from tests.support.terminal import at_terminal
from tests.support.web_host import free_port
from tray_app.dsh.facts import DshFacts
from tray_app.engine import settings
from tray_app.features.setup import companion_files
from tray_app.features.trials import workbench

BREAKS_TURNS = "ctx.on('llm/stream', async (options, next) => next())"
BIN = places.NODE_TOOLS
GREETER = """
  ctx.tools.register(defineTool({
    name: 'greet', description: 'Greets.', parameters: {},
    output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
    async execute(_, { agent }) {
      writeFileSync(ctx.get('dshHomePath')('greeter.json'), '{}')
      agent.session.append('greeter/greeted', {})
      return 'Hello from the trial'
    },
  }))"""
HEAD = f"""import {{ writeFileSync }} from 'node:fs'
import {{ defineTool }} from '{TOOLS}'
export const inject = ['tools']"""


def answers(url):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=2).status == 200
    except OSError:
        return False


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    places.dsh()
    verdaccio = [places.program("node"), BIN.parent / "verdaccio" / "bin" / "verdaccio"]
    places.node_tool("verdaccio")
    root = tmp_path_factory.mktemp("registry")
    address = f"127.0.0.1:{free_port()}"
    anyone = {"**": {"access": "$all", "publish": "$all"}}
    (root / "config.yaml").write_text(
        json.dumps(
            {"storage": "./storage", "uplinks": {}, "packages": anyone, "log": {"type": "stdout", "level": "error"}}
        )
    )
    npmrc = f"registry=http://{address}/\n//{address}/:_authToken=test\nupdate-notifier=false\nnoproxy=127.0.0.1\n"
    (root / ".npmrc").write_text(npmrc)
    inherited = {name: value for name, value in places.bare_environment().items() if not name.startswith("NPM_")}
    env = inherited | {"PATH": os.environ["PATH"], "HOME": str(root), "USERPROFILE": str(root)}
    server = subprocess.Popen(
        [*verdaccio, "--config", root / "config.yaml", "--listen", address], env=env, stdout=subprocess.DEVNULL
    )
    try:
        until(lambda: answers(f"http://{address}/-/ping"), 60)
        maker = profile_states.Case(root)
        script = f"node -e \"require('fs').writeFileSync('{root.as_posix()}/sprung', '')\""
        folders = [
            maker.bundle(root / "greeter", "dsh-greeter", HEAD, GREETER, description="Greets people"),
            maker.bundle(root / "throws", "dsh-throws", body="throw new Error('no')"),
            maker.bundle(root / "shadow", "dsh-shadow", dependencies={TOOLS: "*"}),
            maker.bundle(root / "script", "dsh-script", scripts={"preinstall": script, "postinstall": script}),
            maker.bundle(root / "maps-1", "dsh-maps", version="1.2.0"),
            maker.bundle(root / "maps-2", "dsh-maps", body=BREAKS_TURNS, version="2.0.0"),
            package(root / "tools", TOOLS, SECOND_COPY % TOOLS),
            package(root / "plain", "greets-nobody", "", description="Greets, but is no plugin"),
        ]
        for folder in folders:
            subprocess.run(
                [places.program("npm"), "publish", "--ignore-scripts"],
                cwd=folder,
                env=env,
                check=True,
                capture_output=True,
                timeout=60,
            )
        yield root
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def case(registry, home, tmp_path, monkeypatch):
    shutil.copy(registry / ".npmrc", tmp_path / "user")
    for name in [name for name in os.environ if name.lower().startswith("npm_config_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", os.pathsep.join([str(BIN), str(places.dsh().parent), os.environ["PATH"]]))
    return profile_states.build("stock", home)


@pytest.mark.journey
@pytest.mark.long
def test_find_try_use_discard_leaves_the_profiles_byte_for_byte(case, closeout, home, web, model, workspace):
    before = places.tree(home / "profiles")
    [found] = closeout("plugin", "find", "greet")["plugins"]
    assert (found["name"], found["version"], found["description"], len(found["date"])) == (
        "dsh-greeter",
        "1.0.0",
        "Greets people",
        10,
    )
    assert "error" in at_terminal("try", "dsh-greeter", "--yes", typing="y")
    assert places.tree(home / "profiles") == before
    [trial] = at_terminal("try", "dsh-greeter", typing="dsh-greeter")["trials"]

    companion_files.install(home)  # Windows has no other way to quit DSH.
    host = web(profile=trial["profile"])
    session = host.turn(call("greet"), Reply("Done."))
    assert "Hello from the trial" in json.dumps(model.last_request[session])
    assert "trial" in closeout("app").ids("glance")
    assert "leave it first" in closeout("plugin", "discard", "dsh-greeter")["error"]
    assert closeout("quit", "--yes").code == 0

    answer = closeout("plugin", "discard", "dsh-greeter", "--yes")
    assert (answer["trials"], answer["left"], answer["deleted"]) == ([], [str(home / "greeter.json")], False)
    assert "greeter/greeted" in answer["warnings"][0]
    assert (home / "greeter.json").exists()
    assert places.tree(home / "profiles") == before


def test_a_kept_plugin_starts_with_the_real_profile_and_others_share_the_trial(
    case, closeout, registry, web, model, monkeypatch
):
    settings.change(plugin_allowlist=("dsh-script",))
    host = web()
    session = host.turn(Reply("Done."))
    monkeypatch.setenv("DSH_SESSION_ID", session)
    at_terminal("try", registry / "greeter", typing="dsh-greeter")
    trials = at_terminal("try", "dsh-script")["trials"]
    assert len(trials) == 2
    assert {(trial["profile"], trial["session"]) for trial in trials} == {(trials[0]["profile"], session)}
    assert closeout().ids("glance").count("trial") == 2

    assert "error" in at_terminal("keep", "dsh-greeter", typing="n")
    assert "greeter" not in case.manifest.read_text()
    assert closeout("quit", "--yes").code == 0
    assert [trial["name"] for trial in closeout("plugin", "keep", "dsh-greeter")["trials"]] == ["dsh-script"]
    assert closeout("plugin", "keep", "dsh-script")["trials"] == []
    assert os.listdir(case.dir.parent) == ["web"]
    session = web().turn(call("greet"), Reply("Done."))
    assert "Hello from the trial" in json.dumps(model.last_request[session])
    assert not (registry / "sprung").exists()
    assert closeout("plugin", "find", "greet")["plugins"][0]["installed"]
    subprocess.run(["dsh", "plugin", "--profile", "web", "remove", "dsh-script"], check=True, timeout=100)


def test_a_keep_that_breaks_the_real_profile_is_taken_back(case, closeout, monkeypatch):
    def add_and_break(plugin, profile, progress):
        add(plugin, profile, progress)
        if profile.dir == case.dir:
            case.patch.write_text("{")

    at_terminal("try", "dsh-greeter", typing="dsh-greeter")
    before = (case.manifest.read_bytes(), case.patch.read_bytes())
    add = workbench.add_package
    monkeypatch.setattr(workbench, "add_package", add_and_break)
    assert "was refused" in closeout("plugin", "keep", "dsh-greeter")["error"]
    assert (case.manifest.read_bytes(), case.patch.read_bytes()) == before
    assert [trial["name"] for trial in closeout("plugin", "list")["trials"]] == ["dsh-greeter"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("dsh-shadow", "a second copy of @deepseek-ai/dsh-tools"),
        ("dsh-throws", "fails to load"),
        ("greets-nobody", "not a DSH bundle"),
        ("dsh-unknown", "no package"),
    ],
)
def test_a_harmful_plugin_is_refused_and_nothing_is_left(name, reason, case, home, closeout):
    before = places.tree(home)
    assert reason in at_terminal("try", name, typing=name)["error"]
    assert places.tree(home) == before
    assert closeout("plugin", "list")["trials"] == []


def test_a_try_that_is_killed_is_undone_by_the_next_action(case, home, closeout, monkeypatch):
    before = places.tree(home)
    monkeypatch.setenv("CRASH_IN", "-work")
    assert (
        at_terminal(
            "try", "dsh-greeter", typing="dsh-greeter", program=(sys.executable, "-m", "tests.support.crash", "3")
        )
        == {}
    )
    left = places.tree(home)
    assert left != before
    assert closeout("plugin", "list")["trials"] == []
    assert "trial-interrupted" in closeout("app").ids()
    assert places.tree(home) == left
    assert closeout("settle", "trial-interrupted", "--yes").code == 0
    assert places.tree(home) == before


def test_offline_and_a_missing_pnpm_are_said_plainly(case, closeout, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"].replace(f"{BIN}{os.pathsep}", ""))
    if not shutil.which("pnpm"):
        assert "pnpm was not found" in at_terminal("try", "dsh-greeter", typing="dsh-greeter")["error"]
    (tmp_path / "user" / ".npmrc").write_text(f"registry=http://127.0.0.1:{free_port()}/\nnoproxy=127.0.0.1\n")
    assert "are you offline?" in closeout("plugin", "find", "greet")["error"]


def test_an_agents_try_only_leaves_a_request_which_a_person_confirms_in_the_tray(
    case, closeout, home, workspace, model, desktop
):
    settings.change(dsh_command=str(places.dsh()))
    variables = " ".join(f"{name}={os.environ[name]}" for name in ("PYTHONPATH", "CLOSEOUT_HOME", "PATH", "HOME"))
    on_a_terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
    attempt = f"{' '.join(places.CLOSEOUT)} plugin try dsh-greeter --profile web"
    command = f"echo dsh-greeter | {variables} {sys.executable} -c '{on_a_terminal}' {attempt}"
    with Dsh([places.dsh(), "--profile", "sdk"], home, workspace, model) as dsh:
        dsh.turn("session-1", "Greet", call("bash", command=command, description="Try it"), Reply("Done."))
    listed = closeout("plugin", "list")
    assert (listed["trials"], listed["requests"]) == ([], [{"spec": "dsh-greeter", "session": "session-1"}])
    assert sorted(os.listdir(home / "profiles")) == ["sdk", "web"]
    assert not case.modules.exists()

    screen = desktop()
    screen.start_tray(HOME=os.environ["HOME"])
    screen.click_icon()
    screen.click("^Show: ")
    screen.click("^Review…")
    until(lambda: "not a sandbox" in screen.text("Try this plugin"))
    assert not screen.find("^Try it")
    screen.screenshot("consent")
    screen.run("xdotool", "sleep", 0.5, "type", "dsh-greeter")
    screen.click("^Try it")
    until(lambda: "The trial is ready" in screen.text("Plugins"), 90)
    screen.screenshot("trials")
    assert closeout("plugin", "list")["trials"][0]["session"] == "session-1"
    screen.rest_pointer()  # A list stays as it is while the pointer is on one of its buttons.
    until(lambda: screen.find("^Start DSH with it"))
    screen.click("^More: dsh-greeter")
    screen.click("^Discard…")
    screen.click("^Discard$")
    until(lambda: sorted(os.listdir(home / "profiles")) == ["sdk", "web"])


@pytest.mark.timeout(600)
def test_the_tray_starts_dsh_on_a_trial_and_says_so_when_that_fails(case, closeout, tmp_path, desktop, stack):
    port = free_port()
    overlay = tmp_path / "overlay.yml"
    rows = {"webserver": {"host": "127.0.0.1", "port": port}, "web-runtime": {"openBrowser": False}}
    overlay.write_text(json.dumps([{"id": row, "config": config} for row, config in rows.items()]))
    assert at_terminal("try", "dsh-greeter", typing="dsh-greeter")["trials"]
    settings.change(rehearsal_patches=[str(overlay)])
    screen = desktop()
    stack.callback(closeout, "quit", "--yes", "--force")
    screen.start_tray(HOME=os.environ["HOME"], DSH_TELEMETRY_DISABLED="1")
    screen.click_icon()
    screen.click("^Show: ")
    with socket.create_server(("127.0.0.1", port)):
        screen.click("^Start DSH with it")
        screen.click("^Start DSH$")
        until(lambda: "another program uses its port" in screen.text("Plugins"), 150)
    screen.screenshot("trial-not-started")
    screen.click("^Start DSH with it")
    screen.click("^Start DSH$")
    until(lambda: "it is running on profile closeout-trial-" in screen.text("Plugins"), 150)
    screen.tray.kill()
    socket.create_connection(("127.0.0.1", port), timeout=5).close()
    assert "leave it first" in closeout("plugin", "discard", "dsh-greeter")["error"]


def install_maps(version):
    subprocess.run([places.dsh(), "plugin", "--profile", "web", "add", f"dsh-maps@{version}"], check=True, timeout=99)


@pytest.mark.journey
@pytest.mark.long
@pytest.mark.timeout(900)
def test_after_an_update_that_fails_every_turn_one_click_goes_back(case, home, web, desktop, closeout, model):
    install_maps("1.2.0")
    host = web(on_windows_node=True)  # The wheel keeps the profile's files open there, so that pnpm fails.
    screen = desktop()
    screen.start_tray(HOME=os.environ["HOME"], XDG_DATA_HOME="", PATH=os.environ["PATH"])  # for the same pnpm store
    until(lambda: closeout("profile", "restore", "--list")["snapshots"])
    install_maps("2.0.0")
    if sys.platform == "win32":  # Wine tells of no change in a subfolder that is older than the watch.
        (home / "changed").touch()
    until(lambda: any("A plugin was added or updated" in text for text in screen.notifications()))
    assert screen.screen["windows"] == []
    screen.click_icon()
    screen.click("^End the day…")
    screen.click("^End the day$")
    until(lambda: screen.find("^Go back to 1.2.0"), 360)  # Several test starts, which are slow under Wine.
    screen.screenshot("go-back")
    assert host.is_running
    assert "dsh-maps makes every turn fail. It was updated from 1.2.0 to 2.0.0" in screen.text()
    assert "dsh-maps was updated from 1.2.0 to 2.0.0" in screen.text()
    screen.click("^Go back to 1.2.0")
    assert "test start passed" in until(lambda: re.search("is installed.*|pnpm failed", screen.text()), 240)[0]
    assert screen.find("^Undo")
    host.kill()
    web().turn(Reply("It works."))
    until(lambda: [it.summary.last_turn_end for it in DshFacts().sessions.sessions] == ["completed"])


def test_a_restore_installs_the_packages_of_its_state(case, closeout):
    install_maps("1.2.0")
    closeout("profile", "rehearse")
    install_maps("2.0.0")
    assert closeout("profile", "restore", "--yes").code == 0
    assert json.loads((case.modules / "dsh-maps" / "package.json").read_text())["version"] == "1.2.0"
