"""Nothing keeps running unseen: external subagents, helpers of plugins, and what an agent starts in a manager."""

import json
import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest

from tests.support import places, profile_states, repos
from tests.support.commands import program, shell
from tests.support.logs import Log
from tests.support.mock_model import Reply, call
from tests.support.places import until
from tray_app.dsh.facts import DshFacts
from tray_app.features import leftovers
from tray_app.features.setup import companion_files
from tray_app.features.store import Store
from tray_app.system.processes import is_gone

WHEEL = "file:///C:/snapshot" if sys.platform == "win32" else "file:///snapshot"
ACP_IN_THE_WHEEL = f"{WHEEL}/node/node_modules/@deepseek-ai/dsh-subagent-acp/lib/index.js"
# An agent that speaks ACP. It works until the file `go` appears beside its folder.
EXTERNAL_AGENT = """
import json, os, sys, time
for line in sys.stdin:
    request = json.loads(line)
    if request.get("method") == "session/prompt":
        while not os.path.exists("../go"):
            time.sleep(0.1)
        open("by-the-subagent.txt", "w").write("work")
    result = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.mark.parametrize("has_companion", [True, False])
@pytest.mark.journey(has_companion=True)
def test_an_external_subagent_holds_the_quit_and_is_waited_for(has_companion, web, home, workspace, closeout, spawn):
    repos.make(workspace)
    if has_companion:
        companion_files.install(home)
    provider = {"providerName": "acp", "command": sys.executable, "args": ["-c", EXTERNAL_AGENT]}
    tool = {"provider": "acp", "toolName": "delegate", "maxDepth": "provider-managed"}
    rows = [
        {"id": "external", "name": ACP_IN_THE_WHEEL, "config": provider},
        {"id": "delegate", "name": "@deepseek-ai/dsh-tool-subagent", "config": tool},
    ]
    host = web(rows=[{"insert": rows}])
    session = host.turn(call("delegate", description="Work", prompt="Work"), Reply("Delegated."))
    until(lambda: "subagent-running" in closeout("app").ids("glance"))
    assert closeout("--session", session, "--cwd", workspace)["standing"] == "running"
    ending = spawn(*places.CLOSEOUT, "end-day", "--when-idle", "--yes")
    with pytest.raises(subprocess.TimeoutExpired):
        ending.wait(4)
    (workspace.parent / "go").touch()
    assert (ending.wait(60), host.is_running) == (0, False)
    assert Store.of(workspace).newest().note.listed == ["by-the-subagent.txt"]
    assert closeout("--session", session, "--cwd", workspace)["verdict"] == "no-delete"


@pytest.mark.journey
def test_what_a_plugin_leaves_is_stopped_and_its_last_write_is_saved(web, home, workspace, tmp_path, closeout):
    plugin = tmp_path / "helper.mjs"
    plugin.write_text(
        "import { spawn } from 'node:child_process'\nimport { writeFileSync } from 'node:fs'\n"
        f"const [python, ...sleep] = {json.dumps([sys.executable, '-c', 'import time; time.sleep(200)'])}\n"
        "export function apply() {\n"
        "  writeFileSync('../pid', String(spawn(python, sleep, { detached: true, stdio: 'ignore' }).pid))\n"
        "  process.on('exit', () => writeFileSync('last.txt', 'x'))\n}"
    )
    companion_files.install(home)
    host = web(rows=[{"insert": [{"id": "helper", "name": plugin.as_uri()}]}])
    host.turn(shell("echo 1 > first.txt"), Reply("Done."))
    helper = psutil.Process(int((tmp_path / "pid").read_text()))
    answer = closeout("end-day", "--when-idle", "--yes")
    if sys.platform == "win32":  # There, a process without a console or a window cannot be asked to end.
        assert (answer.code, answer["headline"]) == (1, "Saved, but 1 thing is still running")
        answer = closeout("leftovers", "stop", "--all", "--force")
    assert (answer.code, is_gone(helper.pid, time.time() * 1000)) == (0, True), answer
    assert set(Store.of(workspace).files(Store.of(workspace).newest())) == {"first.txt", "last.txt"}


def test_without_the_wait_a_turn_stops_between_two_commands(web, home, workspace, closeout):
    companion_files.install(home)
    host = web()
    session = host.turn(shell("touch began; sleep 5; touch ended"))
    host.model.queue(session, shell("touch next"))
    until((workspace / "began").exists)
    time.sleep(0.5)  # DSH writes its log up to 200 ms late.
    closeout("end-day", "--yes")
    assert (host.is_running, sorted(file.name for file in workspace.iterdir())) == (False, ["began", "ended"])
    assert "left-off-interrupted" in closeout("app").ids()


@pytest.mark.journey
@pytest.mark.skipif(sys.platform == "win32", reason="there all homes of pm2 share one pipe, the user's too")
@pytest.mark.long
def test_an_agents_pm2_app_is_stopped_through_pm2(web, home, workspace, tmp_path, closeout, stack, monkeypatch):
    def pm2(*words):
        return subprocess.run([places.node_tool("pm2"), *words], capture_output=True, timeout=60, check=True).stdout

    def states():
        return {app["name"]: app["pm2_env"]["status"] for app in json.loads(pm2("jlist"))}

    pm2_home = stack.enter_context(places.short_folder())
    profile_states.write(pm2_home / "touch", "")  # Otherwise pm2 asks its makers for the newest version.
    settings = {"PM2_HOME": str(pm2_home), "PM2_DISABLE_VERSION_CHECK": "true"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    stack.callback(pm2, "kill")
    (workspace / "app.js").write_text("setInterval(() => {}, 1000)")
    host = web(**settings)
    host.turn(shell(f"{program(places.node_tool('pm2'))} start app.js --name agents"), Reply("Started."))
    pm2("start", workspace / "app.js", "--name", "users")
    answer = closeout("app")
    assert ("agents (pm2)" in answer.one("leftover-managed")["text"], answer["leftovers"]) == (True, [])
    assert closeout("end-day", "--when-idle", "--yes").code == 0
    assert states() == {"agents": "stopped", "users": "online"}

    web(**settings).turn(shell(f"{program(places.node_tool('pm2'))} start app.js --name later"), Reply("Started."))
    shutil.rmtree(home / "sessions")
    assert "later (pm2)" in closeout("app").one("leftover-managed")["text"]
    monkeypatch.setenv("DSH_HOME", str(tmp_path / "another"))
    assert "leftover-managed" not in closeout("app").ids()


@places.linux_only
def test_an_agents_container_is_stopped_and_not_removed(web, home, workspace, closeout, stack, monkeypatch):
    def podman(*words):
        return subprocess.run(["podman", *words], capture_output=True, text=True, timeout=60)

    places.need(all(map(shutil.which, ("podman", "runc", "busybox"))), "Podman with runc, or a static busybox")
    folder = stack.enter_context(places.short_folder())
    files = {
        "CONTAINERS_CONF": '[containers]\ndefault_ulimits = []\nnetns = "none"\n[engine]\nruntime = "runc"\n'
        f'cgroup_manager = "cgroupfs"\nevents_logger = "none"\ntmp_dir = "{folder}/tmp"\nlock_type = "file"\n',
        "CONTAINERS_STORAGE_CONF": f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/s"\nrunroot = "{folder}/r"\n',
    }
    for name, content in files.items():
        (folder / name).write_text(content)
        monkeypatch.setenv(name, str(folder / name))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/none.sock")
    (folder / "root").mkdir()
    shutil.copy(shutil.which("busybox"), folder / "root")
    container = f"-d --stop-timeout 1 --rootfs {folder}/root /busybox sleep 200"
    stack.callback(podman, "rm", "--all", "--force")
    places.need(podman("run", "--name", "users", *container.split()).returncode == 0, "a Podman that can start")
    host = web(PATH=os.environ["PATH"], **{name: str(folder / name) for name in files})
    host.turn(shell(f"podman run --name agents {container}"), Reply("Started."))
    assert (
        "agents (podman)"
        in until(lambda: closeout("app").ids().count("leftover-managed") and closeout("app")).one("leftover-managed")[
            "text"
        ]
    )
    answer = closeout("end-day", "--when-idle", "--yes")
    assert answer.code == 0, answer
    assert podman("ps", "--format", "{{.Names}}").stdout.split() == ["users"]
    assert sorted(podman("ps", "--all", "--format", "{{.Names}}").stdout.split()) == ["agents", "users"]

    (workspace / "Containerfile").touch()
    (workspace / "up.sh").write_text(f"podman run --name scripted {container}")
    host = web(PATH=os.environ["PATH"], **{name: str(folder / name) for name in files})
    host.turn(shell("sh up.sh"), Reply("Started."))
    answer = closeout("end-day", "--when-idle", "--yes")
    assert answer.code == 1
    assert "scripted (podman)" in closeout("app").one("leftover-managed")["text"]
    shutil.rmtree(home / "sessions")
    assert "scripted (podman)" in closeout("app").one("leftover-managed")["text"]


@places.posix_only
@pytest.mark.parametrize(("command", "is_complete"), [("sudo docker run -d redis", False), ("make test", True)])
def test_an_engine_that_may_not_be_asked_is_not_checked(command, is_complete, home, workspace, closeout, monkeypatch):
    folder = workspace.with_name("bin")
    for manager in ("docker", "podman"):
        profile_states.write(folder / manager, "#!/bin/sh\necho permission denied >&2; exit 1")
        (folder / manager).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    (workspace / "Dockerfile").touch()
    Log(home, workspace).shell(command).end()
    assert closeout("app")["complete"] is is_complete


@pytest.fixture
def systemctl(home, workspace, tmp_path, monkeypatch):
    """A script stands in for it, since the tests have no systemd. An agent has started one of its three services."""

    def start(name):
        since = int(time.monotonic() * 1e6)
        unit = f"Id={name}.service\nTransient=yes\nSubState=running\nInactiveExitTimestampMonotonic={since}\n\n"
        profile_states.write(tmp_path / "units" / f"{name}.service", unit)

    def start_both():
        time.sleep(0.01)
        start("agents")
        start("meanwhile")

    script = tmp_path / "bin" / "systemctl"
    profile_states.write(script, f'#!/bin/sh\ncd {tmp_path}/units\ncase $2 in show) cat *;; *) rm "$5";; esac')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}{os.pathsep}{os.environ['PATH']}")
    start("users")
    time.sleep(0.1)
    Log(home, workspace).shell("systemd-run --user --unit=agents ./server", start_both).end()
    return script


@places.linux_only
def test_an_agents_systemd_service_is_stopped_through_systemctl(systemctl, tmp_path, closeout):
    assert closeout("leftovers", "stop", "--all")["results"][0]["outcome"] == "stopped"
    assert sorted(os.listdir(tmp_path / "units")) == ["meanwhile.service", "users.service"]
    systemctl.write_text("#!/bin/sh\necho Timed out >&2; exit 1")
    assert "Timed out" in closeout("app").one("managers-unchecked")["text"]


@pytest.mark.journey
@places.linux_only
def test_a_service_is_still_reported_once_its_session_is_deleted(systemctl, home, tmp_path, closeout, monkeypatch):
    closeout("app")
    shutil.rmtree(home / "sessions")
    with monkeypatch.context() as patch:
        patch.setenv("DSH_HOME", str(tmp_path / "another"))
        assert "leftover-managed" not in closeout("app").ids()
    working = systemctl.read_text()
    systemctl.write_text("#!/bin/sh\necho Failed to connect to bus: No medium found >&2; exit 1")
    assert not closeout("app")["complete"]
    systemctl.write_text(working)
    assert closeout("app").ids().count("leftover-managed") == 2


@pytest.mark.journey
@places.linux_only
def test_a_service_that_is_ignored_stays_ignored(systemctl):
    def signatures():
        return {finding.signature for finding in leftovers.MANAGERS_CHECK.run(DshFacts())}

    first = signatures()
    assert len(first) == 2
    assert all(signatures() == first for _ in range(5))
