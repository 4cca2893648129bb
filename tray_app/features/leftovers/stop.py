"""Stops a leftover by asking it to end and waiting. Killing it needs a second confirmation."""

from collections.abc import Sequence

import psutil

from tray_app.dsh.facts import DshFacts
from tray_app.engine import settings
from tray_app.engine.killing import KillProcesses, ask_to_end
from tray_app.engine.steps import Batch, NoOp
from tray_app.features.leftovers.finder import Leftover, records, running_leftovers
from tray_app.features.leftovers.managers import StopManaged, running_managed
from tray_app.model.actions import Action, AnyAction, Consent, Outcome, Plan, Progress, Result, Target, Touches
from tray_app.model.text import Message, msg
from tray_app.system.files import fold_case
from tray_app.system.processes import GONE, is_same_start_time, survivors

PATIENCE = 10.0  # seconds; a database needs a few to write its data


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

    def _doubt(self) -> Message | None:
        """Returns the reason why the user might not want this process stopped, if there is one."""
        if self.leftover.is_meant_to_stay:
            return msg("You have allowed it to keep running.")
        if self.leftover.is_users_own:
            return msg("It may be a program that you opened yourself. Unsaved work in it would be lost.")
        if self.leftover.is_guess:
            return msg("Only its start time ties it to the session. It may belong to another program.")
        return None

    def plan(self) -> Plan:
        doubt = self._doubt()
        return Plan(
            title=msg("Stop {name}", name=self.leftover.label),
            lines=(doubt,) if doubt else (),
            touches=Touches(processes=self.leftover.members),
            consent=Consent.NAMED if doubt else Consent.NONE,
            verb=msg("&Stop"),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        dsh = self.dsh.fresh()
        seen = self.leftover
        record = records(dsh).get(seen.pid)
        if record is None or not is_same_start_time(record.started_at, seen.started_at):
            return GONE
        current = next((leftover for leftover in running_leftovers(dsh) if seen.pid in leftover.members), None)
        if current is None or not (current.is_certain or self.is_chosen):
            return Result(Outcome.REFUSED, msg("not stopped, because it is no longer a leftover or may be yours"))
        processes = [records(dsh)[pid].process for pid in current.members]
        if not ask_to_end(processes):
            cause = msg("it has no window or console of its own, so it cannot be asked to end")
            warning = msg("Data that it has not saved is lost.")
            kill = KillProcesses(self.target, tuple(processes), warning)
            return Result(Outcome.FAILED, cause, follow_up=kill, was_foreseen=True)  # It does not keep DSH running.
        still_running = survivors(processes, PATIENCE, progress.cancel)
        if not still_running:
            return Result(Outcome.STOPPED, msg("stopped"))
        if progress.cancel.is_set():
            return Result(Outcome.FAILED, msg("it was asked to end, and has not yet"))
        cause = msg("still running after {seconds} s", seconds=round(PATIENCE))
        warning = msg("It was asked to end, and is still running. Data that it has not saved is lost.")
        return Result(Outcome.FAILED, cause, follow_up=KillProcesses(self.target, tuple(still_running), warning))


def stop_leftovers(dsh: DshFacts, pids: Sequence[int], everything: bool) -> Batch:
    """Returns an action that stops the leftovers with these PIDs and, with `everything`, all certain ones too."""

    def named(pid: int) -> AnyAction:
        leftover = next((leftover for leftover in running if pid in leftover.members), None)
        if leftover:
            return StopLeftover(dsh, leftover, is_chosen=True)
        if 0 < pid < 2**31 and psutil.pid_exists(pid):
            return NoOp.named(pid, Result(Outcome.REFUSED, msg("not stopped, because it is not a leftover of DSH")))
        return NoOp.named(pid, GONE)

    running = running_leftovers(dsh)
    bulk = (StopLeftover(dsh, leftover, is_chosen=False) for leftover in running if everything and leftover.is_certain)
    managed = (StopManaged(dsh, it) for it in (running_managed(dsh) if everything else ()) if not it.doubt)
    kill = msg("A process that has not ended after {seconds} s is only killed if you confirm again, or with --force.")
    lines = (kill.filled(seconds=round(PATIENCE)),)
    return Batch((*map(named, pids), *bulk, *managed), in_parallel=True, lines=lines)


class MarkMeantToStay(Action[Plan], frozen=True):
    """Marks a leftover as meant to stay, or removes that mark if `is_wanted` is false."""

    leftover: Leftover
    is_wanted: bool

    @property
    def label(self) -> Message:
        return msg("Let it keep running") if self.is_wanted else msg("Count it as a leftover again")

    @property
    def key(self) -> str:
        return f"stay {self.leftover.pid}"

    @property
    def target(self) -> Target:
        return Target(self.leftover.pid, self.leftover.label)

    def plan(self) -> Plan:
        title = msg("{what}: {cause}", what=self.leftover.place, cause=self.label)
        return Plan(title=title, touches=Touches(paths=(settings.path(),)), consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        place = self.leftover.place
        places = [other for other in settings.load_or_defaults().meant_to_stay if fold_case(other) != fold_case(place)]
        if self.is_wanted:
            places.append(place)
        settings.change(meant_to_stay=tuple(places))
        return Result(Outcome.DONE, self.label, undo=MarkMeantToStay(self.leftover, not self.is_wanted))


def mark_meant_to_stay(dsh: DshFacts, pids: Sequence[int], is_wanted: bool) -> Batch:
    def mark(pid: int) -> AnyAction:
        if pid not in by_pid:
            return NoOp.named(pid, Result(Outcome.REFUSED, msg("it is not a leftover of DSH")))
        if is_wanted and by_pid[pid].ends_with_dsh:
            cause = msg("it ends with DSH. To keep it running, start it from a terminal of your own")
            return NoOp.named(pid, Result(Outcome.REFUSED, cause))
        return MarkMeantToStay(by_pid[pid], is_wanted)

    by_pid: dict[int, Leftover] = {}
    for leftover in running_leftovers(dsh):
        by_pid |= dict.fromkeys(leftover.members, leftover)
    return Batch(tuple(map(mark, pids)))
