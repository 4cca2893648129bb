"""Stopping a leftover: terminate, wait, kill."""

from collections.abc import Sequence

import psutil

from tray_app.dsh.facts import DshFacts
from tray_app.engine import settings
from tray_app.engine.runner import Foregone, InTurn, Together
from tray_app.features.leftovers.finder import Leftover, leftovers
from tray_app.model.actions import Action, AnyAction, Consent, Outcome, Plan, Progress, Result, Target
from tray_app.model.text import Message, msg
from tray_app.system.files import fold_case
from tray_app.system.processes import GONE, end_processes, is_same


class StopLeftover(Action[Plan], frozen=True):
    dsh: DshFacts
    leftover: Leftover
    is_chosen: bool  # the user picks this one process, knowing that it may be their own

    @property
    def label(self) -> Message:
        return msg("Stop") if self.is_bulk else msg("Stop…")

    @property
    def key(self) -> str:
        return f"process {self.leftover.pid} {self.leftover.started_at}"

    @property
    def target(self) -> Target:
        return Target(self.leftover.pid, self.leftover.label)

    @property
    def is_bulk(self) -> bool:
        return not self.is_chosen

    def plan(self) -> Plan:
        title = msg("Stop {name}?", name=self.leftover.label)
        if self.leftover.is_certain:
            return Plan(title=title, consent=Consent.NONE)
        doubt = msg("It may be an editor or a browser that you opened yourself. Unsaved work in it would be lost.")
        if self.leftover.is_meant_to_stay:
            doubt = msg("You marked it as meant to stay.")
        elif not self.leftover.is_users_own:
            doubt = msg("Only its start time ties it to the session. It may belong to another program.")
        return Plan(title=title, lines=(doubt,), consent=Consent.NAMED, verb=msg("&Stop"))

    def run(self, plan: Plan, progress: Progress) -> Result:
        dsh, seen = self.dsh.fresh(), self.leftover
        record = dsh.processes.get(seen.pid)
        if record is None or not is_same(record.started_at, seen.started_at):
            return GONE
        now = next((found for found in leftovers(dsh) if seen.pid in found.members), None)
        if now is None or not (now.is_certain or self.is_chosen):
            return Result(Outcome.REFUSED, msg("not stopped, because it is no longer a leftover or may be yours"))
        return end_processes([dsh.processes[pid].process for pid in now.members])


def stop_leftovers(dsh: DshFacts, pids: Sequence[int], everything: bool) -> Together:
    def named(pid: int) -> AnyAction:
        if leftover := next((leftover for leftover in found if pid in leftover.members), None):
            return StopLeftover(dsh, leftover, True)
        if 0 < pid < 2**31 and psutil.pid_exists(pid):
            return Foregone(pid, Result(Outcome.REFUSED, msg("not stopped, because it is not a leftover of DSH")))
        return Foregone(pid, GONE)

    found = leftovers(dsh)
    bulk = (StopLeftover(dsh, leftover, False) for leftover in found if everything and leftover.is_certain)
    return Together((*map(named, pids), *bulk))


class LetStay(Action[Plan], frozen=True):
    leftover: Leftover
    is_wanted: bool

    @property
    def label(self) -> Message:
        return msg("Meant to stay") if self.is_wanted else msg("No longer meant to stay")

    @property
    def key(self) -> str:
        return f"stay {self.leftover.pid}"

    @property
    def target(self) -> Target:
        return Target(self.leftover.pid, self.leftover.label)

    def plan(self) -> Plan:
        return Plan(title=msg("{what}: {cause}", what=self.leftover.place, cause=self.label), consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        others = [it for it in settings.load().meant_to_stay if fold_case(it) != fold_case(self.leftover.place)]
        settings.change(meant_to_stay=(*others, *[self.leftover.place] * self.is_wanted))
        return Result(Outcome.DONE, self.label, undo=LetStay(self.leftover, not self.is_wanted))


def let_stay(dsh: DshFacts, pids: Sequence[int], is_wanted: bool) -> InTurn:
    found = {pid: leftover for leftover in leftovers(dsh) for pid in leftover.members}
    unknown = Result(Outcome.REFUSED, msg("it is not a leftover of DSH"))
    return InTurn(tuple(LetStay(found[pid], is_wanted) if pid in found else Foregone(pid, unknown) for pid in pids))
