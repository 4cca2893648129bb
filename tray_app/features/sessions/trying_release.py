"""Tells, before DSH is updated, which plugins would break and which sessions would not reopen."""

from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.engine.checks import run_all
from tray_app.features import startup
from tray_app.features.sessions.reopening_rules import REOPENING_CHECK
from tray_app.model.actions import Action, Outcome, Plan, Progress, Result, Touches
from tray_app.model.text import first_few, msg

_LISTED = 20


class TryRelease(Action[Plan], frozen=True):
    """Nothing of the result is stored, since it says nothing about the DSH that is in use."""

    dsh: DshFacts
    program: Path
    profile: Path | None = None

    def plan(self) -> Plan:
        plan = startup.Rehearse(self.dsh).plan()
        title = msg("Run a test start with {path}", path=self.program)
        return replace(plan, title=title, touches=Touches(programs=(str(self.program), "browser")))

    def run(self, plan: Plan, progress: Progress) -> Result:
        options = self.dsh.fresh(self.profile).options
        dsh = DshFacts(replace(options, profile=replace(options.profile, dsh=self.program)), self.dsh.readers)
        rehearsals = startup.rehearse_without_storing(dsh, progress)
        plugins = [startup.explain_failure(failure) for it in rehearsals for failure in it.failures]
        sessions = first_few([finding.text for finding in run_all([REOPENING_CHECK], dsh)], _LISTED)
        gaps = [startup.describe_gap(gap) for it in rehearsals for gap in it.gaps]
        lines = (*plugins, *sessions, *(msg("The test start did not check {what}", what=gap) for gap in gaps))
        if plugins or sessions:
            return Result(Outcome.FAILED, msg("With this DSH, some things would break."), lines=lines)
        return Result(Outcome.DONE, msg("Nothing was found that this DSH would break."), lines=lines)
