import json
import shutil
import subprocess
import sys
import threading
import time

import psutil
import pytest

from tests.support import places
from tests.support.commands import detached_server, is_served, job, server, shell
from tests.support.mock_model import Reply, call
from tests.support.places import until
from tests.support.profile_states import write
from tests.support.web_host import free_port
from tray_app.dsh import companion as companion_socket
from tray_app.dsh.companion import Endpoint, proof_for
from tray_app.engine import settings
from tray_app.features.setup import companion_files as companion
from tray_app.system.files import read_json


@pytest.fixture
def busy(desktop, web, home):
    """A tray, and a host with the companion and a job running."""

    def start(release=places.NEWEST, **options):
        companion.install(home)
        screen = desktop()
        host = web(release, on_windows_node=True, **options)
        screen.start_tray()
        host.port = free_port()
        host.session = host.turn(job(server(host.port)), Reply("Started."))
        until(lambda: "jobs-running" in screen.screen["findings"] and is_served(host.port))
        return screen, host

    return start


@pytest.mark.journey
@pytest.mark.skipif(sys.platform == "win32", reason="there Ctrl+C ends the job itself; see test_windows.py")
def test_ctrl_c_with_a_job_running_waits_for_the_user(any_release, busy, workspace):
    screen, host = busy(any_release)
    host.ctrl_c()
    until(lambda: "Quit DSH? " in screen.text() and "job: A long job" in screen.text())
    screen.screenshot("held")
    time.sleep(4)  # longer than DSH waits for a tray that is silent
    assert host.output.count("Closeout is holding this quit") == 1
    screen.click("Not now")
    until(lambda: not screen.text() and "this Ctrl+C was cancelled" in host.output)
    host.turn(shell("echo 1 > after"), Reply("Done."), session=host.session)
    assert (workspace / "after").exists()
    assert is_served(host.port)

    host.ctrl_c()
    screen.click("^Quit DSH$")
    assert host.process.wait(15) == 130
    assert not is_served(host.port)
    until(lambda: screen.screen["badge"] == ["dimmed", 0])
    assert screen.notifications() == []


@pytest.mark.journey
def test_a_session_that_is_merely_recent_lets_dsh_go_in_silence(any_release, desktop, web, home):
    companion.install(home)
    screen = desktop()
    host = web(any_release, on_windows_node=True)
    screen.start_tray()
    host.turn(Reply("Done."))
    until(lambda: {"session-finished", "host-memory"} <= set(screen.screen["findings"]))
    host.ctrl_c()
    assert host.process.wait(15) == 130
    until(lambda: screen.screen["badge"] == ["dimmed", 0])
    assert "Closeout" not in host.output
    assert not screen.text()
    assert screen.notifications() == []


@pytest.mark.parametrize(
    "mishap", ["stopped", "stopped while asking", "killed while asking", "deleted", "second Ctrl+C"]
)
@pytest.mark.journey(mishap="stopped")
def test_dsh_still_quits_and_starts_whatever_happens_to_the_tray(mishap, release, busy, web, home, tmp_path):
    screen, host = busy(release)
    suspend = psutil.Process(screen.tray.pid).suspend
    if mishap == "stopped":
        suspend()
    elif mishap == "deleted":
        screen.tray.kill()
        shutil.rmtree(home / "closeout")
        shutil.rmtree(tmp_path / "closeout")
    host.ctrl_c()
    if mishap not in ("stopped", "deleted"):
        until(lambda: "Quit DSH? " in screen.text())
        time.sleep(0.2)
        {"st": suspend, "ki": screen.tray.kill, "se": host.ctrl_c}[mishap[:2]]()
    assert host.process.wait(20) == 130
    if mishap in ("stopped", "deleted"):
        assert web(release).is_running


def test_an_unanswered_hold_times_out(busy):
    screen, host = busy(rows=[{"id": "closeout-companion", "config": {"holdMs": 1500}}])
    host.ctrl_c()
    until(lambda: "Quit DSH? " in screen.text())
    assert host.process.wait(15) == 130
    until(lambda: not screen.text())


@pytest.mark.journey
@pytest.mark.skipif(sys.platform == "win32", reason="there DSH's job object ends the server; see test_windows.py")
def test_a_server_that_outlives_a_killed_dsh_is_listed_and_stopped(any_release, busy, closeout):
    screen, host = busy(any_release)
    host.process.kill()
    host.process.wait()
    [notification] = until(screen.notifications)
    assert all(
        part in notification for part in ("DSH has crashed", "A long job", f"port {host.port}", "starting again")
    )
    [leftover] = closeout("leftovers")["leftovers"]
    assert (leftover["ports"], leftover["session"]) == ([host.port], host.session)
    screen.click_icon()
    screen.screenshot("leftover")
    screen.click(f"^Stop: .*port {host.port}")
    until(lambda: ": stopped" in screen.text())
    assert not is_served(host.port)
    assert len(screen.notifications()) == 1


def test_the_popup_quits_dsh_gracefully_and_a_closed_terminal_orphans_nothing(busy, web):
    screen, host = busy()
    screen.click_icon()
    screen.click("^Quit DSH$")
    assert host.process.wait(15) == 0
    host = web()
    port = free_port()
    host.turn(job(server(port)), Reply("Started."))
    until(lambda: "jobs-running" in screen.screen["findings"] and is_served(port))
    host.close_terminal()
    host.process.wait(15)
    assert not is_served(port)


def test_the_welcome_comes_once_and_installs_the_companion_only_on_a_yes(desktop, web, home):
    screen = desktop()
    web()
    screen.start_tray(offers=True)
    until(lambda: "DSH was found" in screen.text("Welcome"))
    screen.screenshot("welcome")
    assert not (home / "cordis.patch.yml").exists()
    screen.click("^Install: Companion")
    until(lambda: "host-memory" in screen.screen["findings"])
    companion.remove(home)
    screen.tray.kill()
    screen.tray.wait()
    screen.start_tray(offers=True)
    until(lambda: "no-companion" in screen.screen["findings"])
    time.sleep(0.5)
    assert screen.screen["windows"] == []


def test_a_session_in_the_middle_of_a_turn_says_so_to_all_but_its_own_agent(web, closeout, monkeypatch):
    session = web().turn(call("bash", command="sleep 60", description="Wait"))
    answer = until(lambda: (found := closeout("--session", session, "--cwd-from-session"))["glance"] and found)
    assert (answer["verdict"], answer.ids("glance")) == ("safe", ["still-running"])
    monkeypatch.setenv("DSH_SESSION_ID", session)
    assert closeout("--cwd-from-session")["glance"] == []


def test_host_memory_has_counts_and_no_conversation(any_release, web, home, closeout):
    companion.install(home)
    host = web(any_release)
    host.turn(job("sleep 61 # token=SECRET"), Reply("Started."))
    asking = host.turn(call("ask_user_question", questions=[{"id": "q", "question": "SECRET?"}]))
    host.turn(session=asking, prompt="SECRET")
    until(
        lambda: {"jobs-running", "answers-open", "prompts-queued", "turn-running"} <= set(closeout("app").ids("glance"))
    )
    path = home / "closeout" / "hosts" / f"{host.pid}.json"
    endpoint = read_json(path, Endpoint)
    assert "SECRET" not in json.dumps([endpoint.ask("status"), closeout("app")])
    assert path.stat().st_mode & 0o077 == path.with_name(path.name).parent.stat().st_mode & 0o077 == 0
    with pytest.raises(ConnectionError):
        Endpoint(1, endpoint.address, "wrong").ask("status")
    for op in ("quit", "guard", "tool", "keep", "answer", "stop-job", "prompt", "restart", "address"):
        with endpoint.connect() as channel, proof_for(host.home):
            [file] = (host.home / "closeout" / "hosts").glob("proof-*")  # all that a sandboxed agent can see of it
            channel.send(endpoint.request(op, guards=["SIGINT"], proof=file.name.removeprefix("proof-")))
            assert channel.receive(5) == {"error": "no-proof"}
    with endpoint.connect() as channel, proof_for(host.home) as proof:
        channel.send(endpoint.request("quit", proof=proof))
        assert host.process.wait(15) == 0


@pytest.mark.journey
def test_quit_ends_several_hosts_and_what_would_outlive_them(web, home, closeout):
    if sys.platform == "win32":  # There is no SIGTERM.
        companion.install(home)
    hosts = [web(), web()]
    port = free_port()
    hosts[0].turn(shell(detached_server(port)), Reply("Done."))
    hosts[1].turn(job("sleep 62"), Reply("Started."))
    until(lambda: is_served(port))
    answer = closeout("quit", "--yes")
    assert [leftover["ports"] for leftover in answer["leftovers"]] == [[port]]
    stops = 2 if sys.platform == "win32" else 3  # There the server ends with DSH.
    assert (answer.code, [result["outcome"] for result in answer["results"]]) == (0, ["stopped"] * stops)
    assert [host.process.wait(5) for host in hosts] == [0, 0]
    until(lambda: not is_served(port))


def test_quit_needs_force_for_a_dsh_that_would_not_start_or_does_not_end(web, home, closeout):
    host = web()
    (home / "cordis.patch.yml").write_text("")
    assert closeout("quit", "--yes").code == 1
    assert host.is_running
    (home / "cordis.patch.yml").unlink()
    psutil.Process(host.pid).suspend()
    assert closeout("quit", "--yes")["results"][0]["outcome"] == "failed"
    assert host.is_running
    assert closeout("quit", "--yes", "--force")["results"][0]["outcome"] == "killed"


ARCHIVER = """
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
export const inject = ['workspaceRegistry']
export function apply(ctx) {
  setInterval(async () => {
    if (!existsSync('archive')) return
    const id = readFileSync('archive', 'utf8')
    rmSync('archive')
    writeFileSync('archived', await ctx.workspaceRegistry.archiveSession(id).then(() => 'yes', () => 'no'))
  }, 100).unref()
}
"""


@pytest.mark.parametrize("guarded", [False, True])
def test_archiving_a_session_with_a_must_is_told_once_or_held(guarded, desktop, web, home, workspace, tmp_path):
    companion.install(home)
    settings.change(guard_archive=guarded)
    (tmp_path / "archiver.mjs").write_text(ARCHIVER)
    screen = desktop()
    host = web(rows=[{"insert": [{"id": "archiver", "name": str(tmp_path / "archiver.mjs")}]}])
    screen.start_tray()
    session = host.turn(call("write", file_path="tmp/probe.py", content="1"), Reply("Done."))
    until(lambda: "session-finished" in screen.screen["findings"])
    (tmp_path / "archive").write_text(session)
    (tmp_path / "archive").rename(workspace / "archive")
    assert until(lambda: (workspace / "archived").exists() and (workspace / "archived").read_text()) == (
        "no" if guarded else "yes"
    )
    until(screen.notifications)
    time.sleep(1.5)
    [notification] = screen.notifications()
    assert "unfinished items" in notification
    assert "1 scratch file" in notification


@pytest.mark.parametrize("has_a_job", [True, False])
def test_a_slow_look_neither_lets_dsh_quit_unasked_nor_keeps_it_from_a_safe_quit(
    has_a_job, web, watch, home, monkeypatch
):
    def slowly(host):
        gate.wait(60)
        return real(host)

    companion.install(home)
    host = web()
    gate = threading.Event()
    real = companion_socket.host_memory
    watched = watch()
    watched.finds("host-memory")
    time.sleep(1)  # until the guard is in place
    monkeypatch.setattr(companion_socket, "host_memory", slowly)
    host.turn(*[job("sleep 63")] * has_a_job, Reply("Done."))
    host.ctrl_c()
    [hold] = until(lambda: watched.holds)
    for _ in range(8):  # as the UI thread does, for longer than DSH waits in silence
        hold.keep()
        time.sleep(0.5)
    assert host.is_running
    assert "not everything could be checked" in host.output
    gate.set()
    if has_a_job:
        until(lambda: hold.keep() or "jobs-running" in [finding.id for finding in watched.state.report.findings])
        assert host.is_running
        assert not hold.is_over
        hold.answer(True)
    until(lambda: hold.keep() or not host.is_running)


def test_a_second_dsh_that_dies_of_the_taken_port_is_not_announced(web, watch, home, spawn):
    host = web()
    port = free_port()
    host.turn(shell(detached_server(port)), Reply("Done."))
    watched = watch()
    watched.finds("leftover")
    quiet = {"env": {"DSH_TELEMETRY_DISABLED": "1"}, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    second = spawn(places.dsh(), "web", "--no-open", "--port", host.url.rpartition(":")[2], **quiet)
    until(lambda: len(watched.service.watch.check_now().hosts) == 2)
    second.wait(120)
    until(lambda: len(watched.service.watch.check_now().hosts) == 1)
    assert watched.notices == []


LOGIND = """
import sys
from PySide6.QtCore import QCoreApplication
from PySide6.QtDBus import QDBusConnection, QDBusMessage
app, bus = QCoreApplication([]), QDBusConnection.systemBus()
assert bus.registerService("org.freedesktop.login1")
signal = QDBusMessage.createSignal("/org/freedesktop/login1", "org.freedesktop.login1.Manager", "PrepareForShutdown")
signal.setArguments([True])
sys.stdin.readline()
bus.send(signal)
app.exec()
"""


def test_a_shutdown_is_delayed_until_dsh_has_quit_gracefully(desktop, web, tmp_path):
    """logind is a stand-in, on the test desktop's own bus."""
    screen = desktop()
    host = web()
    held = tmp_path / "held"
    inhibit = tmp_path / "bin" / "systemd-inhibit"
    write(inhibit, f'#!/bin/sh\necho "$@" > {held}; cat; rm {held}')
    inhibit.chmod(0o755)
    screen.env["DBUS_SYSTEM_BUS_ADDRESS"] = screen.env["DBUS_SESSION_BUS_ADDRESS"]
    logind = screen.start(sys.executable, "-c", LOGIND, stdin=subprocess.PIPE)
    screen.start_tray(PATH=f"{inhibit.parent}:{screen.env['PATH']}")
    host.turn(Reply(hang=True))
    until(lambda: "turn-running" in screen.screen["findings"] and "--what=shutdown --mode=delay" in held.read_text())
    logind.stdin.close()
    assert host.process.wait(30) == 0
    until(lambda: not held.exists())


def test_on_wayland_a_held_quit_comes_to_the_front_and_as_a_notification(desktop, web, home):
    places.program("sway")
    companion.install(home)
    screen = desktop("wayland")
    host = web()
    screen.start("wtype", "-s", 200_000, "x")  # a keyboard, without which no window has the focus
    screen.start_tray("--open", "running")
    host.turn(job("sleep 99"), Reply("Started."))
    until(lambda: screen.find("^row: A long job") and screen.screen["active"] == "Closeout – Running")
    screen.screenshot("wayland-window")
    host.ctrl_c()
    until(lambda: "Quit DSH? " in screen.text() and screen.screen["active"] == "DSH status")
    until(lambda: any(told.startswith("DSH is waiting to quit\nDSH is working") for told in screen.notifications()))
    screen.screenshot("wayland-held")
    screen.run("wtype", "-s", 300, "-k", "Escape")
    until(lambda: "this Ctrl+C was cancelled" in host.output)
