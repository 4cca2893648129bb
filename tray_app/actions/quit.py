"""Quitting a host by the route that is graceful for its kind."""

import contextlib
import sys

import psutil

from tray_app.actions.stop_process import kill_processes, survivors
from tray_app.actions.stopping import Ending, Outcome, Stop
from tray_app.dsh import companion
from tray_app.dsh.hosts import Host
from tray_app.dsh.launches import Kind
from tray_app.dsh.process_table import is_alive, is_same
from tray_app.system import programs
from tray_app.text import Message, msg

GRACE = 7.0  # DSH gives its own teardown 5 s


def _label(host: Host) -> Message:
    return msg("{name} (PID {pid})", name="DSH", pid=host.pid)


def _process(host: Host) -> psutil.Process | None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(host.pid)
        if is_same(process.create_time() * 1000, host.started_at) and is_alive(process):
            return process
    return None


def _ask_to_quit(host: Host, process: psutil.Process) -> Message | None:
    """Returns what the user should do instead, where there is no safe route."""
    if host.launch.kind is Kind.DESKTOP and sys.platform == "darwin":
        programs.run(["/usr/bin/osascript", "-e", 'tell application "DeepSeek Harness" to quit'], timeout=60)
    elif host.launch.kind is not Kind.TERMINAL:  # its app would take the exit for a crash
        return msg("it belongs to a desktop app; quit it from that app's own menu or tray icon")
    elif sys.platform != "win32":
        process.terminate()
    else:  # where terminate() is a hard kill
        with contextlib.suppress(OSError):
            if (card := companion.card_of(host)) and card.ask("quit") == "done":
                return None
        return msg("press Ctrl+C in its terminal; on Windows, Closeout can only quit it through the companion")
    return None


def quit_stop(host: Host) -> Stop:
    def carry_out() -> Ending:
        try:
            if (process := _process(host)) is None:
                return Outcome.GONE, msg("already gone")
            if advice := _ask_to_quit(host, process):
                return Outcome.REFUSED, advice
        except psutil.NoSuchProcess:
            return Outcome.GONE, msg("already gone")
        except psutil.AccessDenied:
            return Outcome.REFUSED, msg("access was denied")
        if survivors([process], GRACE):
            return Outcome.FAILED, msg("still running after {seconds} s", seconds=round(GRACE))
        return Outcome.STOPPED, msg("has quit")

    return Stop(host, host.pid, _label(host), carry_out)


def may_force(host: Host, outcome: Outcome) -> bool:
    return outcome is Outcome.FAILED and host.launch.kind is Kind.TERMINAL


def force_stop(host: Host) -> Stop:
    def carry_out() -> Ending:
        process = _process(host)
        return kill_processes([process]) if process else (Outcome.GONE, msg("already gone"))

    return Stop(host, host.pid, _label(host), carry_out)
