"""Killing processes. It is only ever offered after they were asked to end, or where they cannot be asked."""

import psutil

from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches
from tray_app.model.text import Message, msg
from tray_app.system.processes import GONE, kill, survivors

_PATIENCE = 2.0  # seconds for the system to remove a killed process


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
