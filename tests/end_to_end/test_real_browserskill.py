"""Against the real BrowserSkill, in Chromium, with its plugin on real DSH.

$CLOSEOUT_BSK_BUILD names a folder that holds the `bsk` program, the unpacked `extension/` (which connects to port
52800), and the host half of the DSH plugin as `plugin.mjs`.
"""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

import psutil
import pytest

from tests.support import places
from tests.support.mock_model import Reply, call
from tests.support.places import until
from tests.support.web_host import free_port
from tray_app.features.agent_windows import daemon

BUILD = Path(os.environ.get("CLOSEOUT_BSK_BUILD", ""))
pytestmark = [
    pytest.mark.skipif(not BUILD.name, reason="$CLOSEOUT_BSK_BUILD names no build of BrowserSkill"),
    pytest.mark.xdist_group("port 52800"),
]
QUIET = """--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update
    --disable-sync --no-default-browser-check --no-proxy-server --window-size=500,300"""


class Real:
    def __init__(self, screen, tmp_path, stack):
        self.screen = screen
        nowhere = f"http://127.0.0.1:{free_port()}/"
        self.env = {"BSK_HOME": str(tmp_path / "bsk"), "BSK_AUTO_UPDATE": "off", "BSK_UPDATE_MANIFEST_URL": nowhere}
        screen.env |= self.env
        screen.start(BUILD / "bsk", "daemon", "start", "--foreground", stderr=subprocess.DEVNULL)
        self.daemon = until(daemon.find_daemon)
        flags = [
            *QUIET.split(),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        own = (f"--user-data-dir={tmp_path / 'chromium'}", f"--load-extension={BUILD / 'extension'}")
        self.browser = psutil.Process(
            screen.start(places.program("chromium"), *flags, *own, "about:blank", stderr=subprocess.DEVNULL).pid
        )
        until(lambda: self.daemon.status().browsers and self.windows(), 60)

    def windows(self):
        found = subprocess.run(
            ["xdotool", "search", "--onlyvisible", "--name", "Chromium"], env=self.screen.env, capture_output=True
        )
        return set(found.stdout.split())

    def start_foreign(self):
        before = self.windows()
        started = json.loads(self.screen.run(BUILD / "bsk", "session", "start", "--json"))
        return started["session_id"], until(lambda: self.windows() - before)


@pytest.fixture
def real(desktop, tmp_path, stack):
    return Real(desktop(), tmp_path, stack)


@pytest.fixture
def host(real, web, home):
    plugin = home / "profiles" / "web" / "browserskill.mjs"
    plugin.parent.mkdir(parents=True)
    shutil.copy(BUILD / "plugin.mjs", plugin)
    config = {"bskPath": str(BUILD / "bsk"), "lazyTools": False, "observationEnabled": False}
    return web(rows=[{"insert": [{"id": "browserskill", "name": str(plugin), "config": config}]}], **real.env)


def states(closeout):
    return {window["id"]: window["state"] for window in closeout("windows")["agentWindows"]}


def test_the_window_of_an_interrupted_start_is_found_and_closed_while_another_stays(real, host, closeout):
    foreign, _ = real.start_foreign()
    staying = real.windows()
    screen = real.screen
    time.sleep(3)  # out of the span of the start below
    screen.start_tray()
    real.browser.suspend()
    host.turn(call("browser_session_start"))
    until(lambda: len(real.daemon.status().sessions) == 2)
    assert sorted(states(closeout).values()) == ["starting", "unknown"]
    time.sleep(0.5)
    host.process.kill()
    host.process.wait()
    real.browser.resume()
    until(lambda: real.windows() - staying)

    until(lambda: "window-likely-orphan" in screen.screen["findings"])
    screen.click_icon()
    screen.screenshot("real-browserskill")
    screen.click("^Stop…: Agent Window")
    screen.click("^Stop$")
    until(lambda: "session stopped" in screen.text() and real.windows() == staying)
    assert states(closeout) == {foreign: "unknown"}


def test_a_window_is_idle_while_its_dsh_runs_and_an_orphan_after(real, host, closeout):
    staying = real.windows()
    host.turn(call("browser_session_start"), Reply("Opened."))
    until(lambda: list(states(closeout).values()) == ["idle"] and real.windows() - staying)
    host.process.kill()
    host.process.wait()
    assert list(states(closeout).values()) == ["owner-gone"]
    assert [result["outcome"] for result in closeout("windows", "stop", "--orphans")["results"]] == ["stopped"]
    until(lambda: real.windows() == staying)


def test_the_stand_in_answers_as_the_real_daemon_does(real, bsk, tmp_path):
    def answers(server, session):
        def ask(method, **params):
            try:
                return server.call(method, dict[str, Any], **params)
            except daemon.Refusal as refusal:
                return refusal.code

        status = ask("system.status")
        return [
            [sorted(part) for part in (status, status["sessions"][0], status["browsers"][0])],
            ask("session.request", request_id="1:x", action="status"),
            ask("session.stop"),
            ask("session.stop", session_id="zzzz"),
            json.dumps(ask("session.stop", session_id=session)).replace(session, "ID"),
            ask("session.list"),
        ]

    bsk.home = tmp_path / "stand-in"
    bsk.seed({"session_id": "abcd"}, version="0.1.10")
    stand_in = daemon.read_json(bsk.home / "daemon.json", daemon.Daemon)
    assert answers(stand_in, "abcd") == answers(real.daemon, real.start_foreign()[0])
