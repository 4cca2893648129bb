"""Finds the trials whose last change was interrupted.

A check leaves them as they are, and the next action recovers them.
"""

from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.engine.jobs import attempt
from tray_app.features.trials.records import Trial, lock_file, on_record
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Touches, done
from tray_app.model.text import Message, msg
from tray_app.system.lock import is_held


def interrupted(dsh: DshFacts) -> list[Trial]:
    """Returns the trials with an unfinished step, unless another command holds the lock and is still at work."""
    unfinished = [trial for trial in on_record(dsh).trials if trial.step]
    return [] if unfinished and is_held(lock_file()) else unfinished


def unused(dsh: DshFacts) -> list[Trial]:
    """Returns the trials that have no plugins left and can be removed.

    A trial whose last plugin was kept stays for as long as DSH runs on it.
    """
    in_use = {host.launch.profile for host in attempt(lambda: dsh.all_hosts, [])}
    return [trial for trial in on_record(dsh).trials if not (trial.plugins or trial.step or trial.profile in in_use)]


class RecoverTrials(Action[Plan], frozen=True):
    dsh: DshFacts

    @property
    def label(self) -> Message:
        return msg("Finish…")

    def plan(self) -> Plan:
        dsh = self.dsh.fresh()
        paths: list[Path] = []
        for trial in [*interrupted(dsh), *unused(dsh)]:
            paths += [trial.dir, trial.work_dir]
        title = msg("Finish or undo the last change to a trial, and remove trials that are no longer used")
        return Plan(title=title, touches=Touches(paths=tuple(paths)), consent=Consent.NAMED)

    def run(self, plan: Plan, progress: Progress) -> Result:
        from tray_app.features.trials import lifecycle  # The checks do not need it, and start faster without it.

        lifecycle.recover(self.dsh)
        return done(msg("Done."))
