"""Quits a host gracefully, in the way that suits how it was launched."""

import contextlib
import sys

import psutil

from tray_app.dsh import companion
from tray_app.dsh.hosts import Host
from tray_app.dsh.launches import LaunchKind
from tray_app.engine.killing import KillProcesses
from tray_app.features.hosts.app_control import quit_app, quit_note
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches
from tray_app.model.problems import Problem
from tray_app.model.text import Message, msg
from tray_app.system.processes import GONE, survivors

GRACE = 7.0  # DSH gives its own teardown 5 s


def _ask_to_quit(host: Host, process: psutil.Process) -> Message | None:
    """Asks the host to quit. If there is no safe way to ask, it returns what the user should do instead."""
    if host.launch.kind is not LaunchKind.TERMINAL:  # Its app would take the exit for a crash.
        return msg("it belongs to a desktop app; quit it from that app's own menu or tray icon")
    if sys.platform != "win32":
        process.terminate()
    else:  # On Windows, terminate() is a hard kill.
        with contextlib.suppress(OSError, Problem):
            companion.command(host, "quit")
            return None
        return msg("press Ctrl+C in its terminal; on Windows, Closeout can only quit it through the companion")
    return None


class QuitHost(Action[Plan], frozen=True):
    """Quits one host. It needs no consent itself, because it is a step of a quit or a restart, which asks."""

    host: Host
    patience: float = GRACE

    @property
    def key(self) -> str:
        return f"process {self.host.pid} {self.host.started_at}"

    @property
    def target(self) -> Target:
        return Target(self.host.pid, msg("{name} (PID {pid})", name="DSH", pid=self.host.pid))

    def plan(self) -> Plan:
        title = msg("Quit DSH (PID {pid})", pid=self.host.pid)
        if self.host.window:
            touches = Touches(processes=(self.host.window.pid,))
            return Plan(title=msg("Quit the desktop app"), lines=(quit_note(),), touches=touches, consent=Consent.NONE)
        return Plan(title=title, touches=Touches(processes=(self.host.pid,)), consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        if self.host.window:
            quit_app(self.host.window, progress)
            return Result(Outcome.STOPPED, msg("has quit"))
        try:
            process = self.host.process()
            if process is None:
                return GONE
            advice = _ask_to_quit(self.host, process)
            if advice:
                return Result(Outcome.REFUSED, advice)
        except psutil.NoSuchProcess:
            return GONE
        except psutil.AccessDenied:
            return Result(Outcome.REFUSED, msg("access was denied"))
        if not survivors([process], self.patience):
            return Result(Outcome.STOPPED, msg("has quit"))
        kill = None
        if self.host.launch.kind is LaunchKind.TERMINAL:
            warning = msg("DSH (PID {pid}) has not quit. Its jobs may be left running.", pid=self.host.pid)
            kill = KillProcesses(self.target, (process,), warning)
        return Result(
            Outcome.FAILED, msg("still running after {seconds} s", seconds=round(self.patience)), follow_up=kill
        )
