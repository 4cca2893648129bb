"""Leaves DSH and the user's login as Closeout found them."""

import functools
import shutil
from collections.abc import Callable
from pathlib import Path

from tray_app.dsh import companion_files
from tray_app.dsh.facts import DshFacts
from tray_app.engine.jobs import attempt
from tray_app.features.setup import autostart, homes_used, skill
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, done
from tray_app.model.text import msg
from tray_app.system import error_log, folders, instance


class Uninstall(Action[Plan], frozen=True):
    """Carries on past a step that fails; the result's lines say which did."""

    dsh: DshFacts
    purge: bool
    discard_trials: Callable[[DshFacts], None]

    def plan(self) -> Plan:
        purged = msg("Settings, snapshots, logs and trial profiles are deleted too.")
        title = msg("Quit the tray, and remove autostart, the companion and the skill. Handoffs stay.")
        return Plan(title=title, lines=(purged,) * self.purge, consent=Consent.NAMED)

    def run(self, plan: Plan, progress: Progress) -> Result:
        def succeeds(step: Callable[[], None]) -> bool:
            try:
                step()
            except Exception as error:
                problems.append(error_log.explain(error, "uninstall"))
                return False
            return True

        dsh = self.dsh.fresh()
        problems = [] if instance.quit_running_tray() else [msg("the running tray did not quit")]
        succeeds(autostart.forget)
        for home in dict.fromkeys([*attempt(lambda: dsh.homes, [dsh.home]), *homes_used.recall()]):
            succeeds(functools.partial(_leave, home))
        doomed = [folders.cache()]
        if self.purge and succeeds(lambda: self.discard_trials(dsh)):  # or no record of their profiles would be left
            doomed += [folders.config(), folders.data(), folders.log()]
        for folder in doomed:
            shutil.rmtree(folder, ignore_errors=True)
        if problems:
            return Result(Outcome.FAILED, msg("Not all of it could be done."), lines=tuple(problems))
        return done(msg("Closeout has left DSH and your login as it found them."))


def _leave(home: Path) -> None:
    try:
        companion_files.remove(home)
    finally:
        if skill.status(home).installed:
            skill.remove(home)
