"""Killing processes. It is only ever offered after they were asked to end, or where they cannot be asked."""

import contextlib
import subprocess
import sys
from collections.abc import Sequence

import psutil

from tray_app.engine.helper import Helper, HelperFailed
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches
from tray_app.model.text import Message, msg
from tray_app.system.processes import GONE, is_alive, kill, survivors, terminate

_PATIENCE = 2.0  # seconds for the system to remove a killed process


def ask_to_end(processes: Sequence[psutil.Process]) -> bool:
    """Asks as the user would, so that they can save their data. Returns False if there is no way to ask."""
    if sys.platform == "win32":
        from tray_app.system import windows

        pids = {process.pid for process in processes if is_alive(process)}
        if not pids or windows.close_windows(pids):
            return True
        with contextlib.suppress(HelperFailed), Helper(creationflags=subprocess.DETACHED_PROCESS) as helper:
            return helper.call(windows.interrupt, pids)
        return False
    terminate(processes)
    return True


class KillProcesses(Action[Plan], frozen=True):
    """Kills processes. psutil knows each by its start time too, so a PID that was reused is never killed."""

    whose: Target
    processes: tuple[psutil.Process, ...]
    warning: Message

    @property
    def key(self) -> str:
        return f"kill {self.whose.id}"

    @property
    def target(self) -> Target:
        return self.whose

    def plan(self) -> Plan:
        return Plan(
            title=msg("Kill {name}", name=self.whose.name),
            lines=(self.warning,),
            touches=Touches(processes=tuple(process.pid for process in self.processes)),
            consent=Consent.OVERRIDE,
            verb=msg("&Kill"),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        if not survivors(self.processes, 0):
            return GONE
        kill(self.processes)
        if survivors(self.processes, _PATIENCE):
            return Result(Outcome.FAILED, msg("it could not be stopped"))
        return Result(Outcome.KILLED, msg("it was killed"))
