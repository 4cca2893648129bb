"""Ends the day in phases: wait, look again, act, and look once more after DSH has gone."""

import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import run_all
from tray_app.engine.jobs import Job, attempt
from tray_app.engine.steps import NOTHING_TO_DO, run_in_order, step
from tray_app.features import handoffs, hosts, left_off, leftovers, saving, sessions, startup, work
from tray_app.features.app_report import CHECKS, Seen, covered_workspaces
from tray_app.features.end_day import day_work, last_look
from tray_app.features.end_day.day_result import sum_up
from tray_app.features.end_day.quit_for_the_day import QuitForTheDay
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, under
from tray_app.model.findings import Finding, Group, Topic, Weight, bulk_actions
from tray_app.model.options import DocumentOptions, SaveChoices
from tray_app.model.state import END_DAY_KEY
from tray_app.model.text import Message, msg

_THEN = msg("Then")
_FEW = 3  # steps on the last card; the dialog folds a card with more, and the quit must stay in sight


class _Phases:
    """Runs the steps, counts them for the user, and keeps their results."""

    def __init__(self, progress: Progress, total: int) -> None:
        self._progress = progress
        self._total = total
        self.ran: list[tuple[Plan, Result]] = []

    @property
    def have_succeeded(self) -> bool:
        return all(result.outcome.succeeded or result.was_foreseen for _, result in self.ran)

    def run(self, steps: Sequence[Plan]) -> None:
        quiet = replace(self._progress, tell=lambda _: None)  # The result comes at the end, by workspace.
        for item in steps:
            self._progress.advance(min(len(self.ran) + 1, self._total), self._total)
            if not item.appearance.title:  # A save or a push announces itself.
                self._progress.say(item.title)
            self.ran += [(item, result) for result in run_in_order([item], quiet) if result != NOTHING_TO_DO]


def _stopped_ports(ran: Sequence[tuple[Plan, Result]]) -> dict[str | None, tuple[int, ...]]:
    ports: dict[str | None, tuple[int, ...]] = {}
    for item, result in ran:
        action = item.action
        if isinstance(action, leftovers.StopLeftover | leftovers.StopManaged) and result.outcome.succeeded:
            stopped = action.leftover if isinstance(action, leftovers.StopLeftover) else action.managed
            ports[stopped.session] = ports.get(stopped.session, ()) + stopped.ports
    return ports


class DayPlan(Plan, frozen=True, kw_only=True):
    save_ids: frozenset[str]
    push_ids: frozenset[str]


class EndDay(Action[DayPlan], frozen=True):
    dsh: DshFacts
    choices: SaveChoices
    waits: bool
    confirmed_quit_pids: set[int] = set()
    earlier: Plan | None = None  # A second try repeats the ticks of this plan.
    checks_itself = True

    @property
    def label(self) -> Message:
        return msg("&End the day…")

    @property
    def key(self) -> str:
        return END_DAY_KEY

    def _handoff_steps(self, dsh: DshFacts) -> Iterator[Plan]:
        for session in dsh.sessions.sessions if dsh.hosts else ():
            facts = SessionFacts(work.options_for(session, dsh), dsh)
            if dsh.hosts_for(session.log) and any(finding.group is Group.MUST for finding in handoffs.CHECK.run(facts)):
                by_agent = sessions.view_session(facts, DocumentOptions()).by_agent
                assert isinstance(by_agent, handoffs.HandoffByAgent)
                asking = step(replace(by_agent, waits=True), selected=False)
                if not asking.is_note:
                    yield replace(asking, id=f"handoff {session.id}")

    def _stop_steps(self, findings: tuple[Finding, ...]) -> Iterator[Plan]:
        ignored = Seen().dismissed
        for finding in findings:
            for action in bulk_actions([finding]):
                yield step(action, selected=finding.signature not in ignored)

    def _last_steps(self, findings: tuple[Finding, ...], dsh: DshFacts) -> Iterator[Plan]:
        blockers = tuple(finding for finding in findings if finding.group is Group.MUST)
        turns = tuple(finding for finding in findings if finding.kind.topic is Topic.TURNS)
        for target in () if blockers else attempt(lambda: startup.starts_to_test(dsh), []):
            yield step(startup.RequireStartable(target))
        if dsh.hosts:
            quitting = QuitForTheDay(self.dsh, blockers, turns, self.confirmed_quit_pids, self.waits)
            yield step(quitting, selected=not blockers)

    def plan(self) -> DayPlan:
        dsh = self.dsh.fresh()
        checking = Job("check", lambda: run_all(CHECKS, dsh))
        workspaces = covered_workspaces(dsh)
        saves = day_work.save_steps(workspaces, dsh)
        pushes, clean_ups = day_work.push_steps(workspaces, self.choices, dsh)
        findings = checking.result()
        is_busy = any(finding.weight is Weight.WORK for finding in findings)
        waits = [step(hosts.WaitUntilIdle(self.dsh), selected=self.waits)] if is_busy else []
        stops = list(self._stop_steps(findings))
        last_steps = list(self._last_steps(findings, dsh))
        are_few = len(clean_ups) + len(stops) + len(last_steps) <= _FEW
        preparations = [replace(item, is_preparation=True) for item in (*waits, *self._handoff_steps(dsh))]
        steps = [
            *under(msg("First"), preparations),
            *under(msg("Save on this computer"), saves),
            *under(msg("Push"), pushes),
            *under(_THEN if are_few else msg("Clean up"), [*clean_ups, *stops]),
            *under(_THEN, last_steps),
        ]
        lines = [msg("Only the ticked steps run. Your folders do not change.") if steps else NOTHING_TO_DO.detail]
        lines += [
            msg("Not checked: {cause}", cause=finding.text) for finding in findings if finding.weight is Weight.FAULT
        ]
        plan = DayPlan(
            title=msg("End the day"),
            lines=tuple(lines),
            consent=Consent.ASK if steps else Consent.NONE,
            verb=msg("&End the day"),
            steps=tuple(steps),
            save_ids=frozenset(save.id for save in saves),
            push_ids=frozenset(push.id for push in pushes),
        )
        return plan.with_selection_of(self.earlier) if self.earlier else plan

    def _save(self, plan: Plan, phases: _Phases) -> None:
        """The saves take what is there now, also in a workspace that was not new when the plan was made."""
        dsh = self.dsh.fresh()
        skipped = {item.id for item in plan.steps if not item.selected}
        skipped |= {item.id for item, result in phases.ran if not (result.outcome.succeeded or result.was_foreseen)}
        saves = day_work.save_steps(covered_workspaces(dsh), dsh, run_at_once=True)
        phases.run([save for save in saves if save.id not in skipped])

    def _quit(self, quitting: Plan, plan: Plan, phases: _Phases, progress: Progress) -> None:
        assert isinstance(quitting.action, QuitForTheDay)
        # The quit follows what the user chose for the first wait.
        waits = next((item.selected for item in plan.steps if isinstance(item.action, hosts.WaitUntilIdle)), self.waits)
        action = replace(quitting.action, waits=waits, stopped_ports=_stopped_ports(phases.ran))
        phases.run([replace(quitting, action=action)])
        if phases.have_succeeded:
            unticked = {pid for item in plan.steps if not item.selected for pid in item.touches.processes}
            phases.run(last_look.late_stops(self.dsh, unticked, progress))
            self._save(plan, phases)

    def _note_the_end(self, phases: _Phases, remaining: list[Finding]) -> None:
        dsh = self.dsh.fresh()
        record = left_off.recorded(dsh)
        if not (dsh.hosts or any(isinstance(item.action, QuitForTheDay) for item, _ in phases.ran)):
            today = left_off.of_today(dsh, _stopped_ports(phases.ran))
            record = replace(record, quit_at=time.time() * 1000, sessions=today)
        gone = [finding.subject for finding in remaining if finding.kind is work.WORKSPACE_GONE]
        left_off.save(replace(record, gone_folders=(*record.gone_folders, *gone)[-100:]))

    def run(self, plan: DayPlan, progress: Progress) -> Result:
        saving.remember_ticks(plan)
        steps = plan.selected_steps
        quitting = next((item for item in steps if isinstance(item.action, QuitForTheDay)), None)
        phases = _Phases(progress, len(steps))
        phases.run([item for item in steps if item.is_preparation])
        progress.stop_if_cancelled()
        self._save(plan, phases)
        phases.run([it for it in steps if not (it.is_preparation or it.id in plan.save_ids or it is quitting)])
        if quitting and phases.have_succeeded:
            self._quit(quitting, plan, phases, progress)
        dsh = self.dsh.fresh()
        remaining = last_look.remaining(dsh)
        attempt(lambda: self._note_the_end(phases, remaining), None)
        result = sum_up(phases.ran, plan.push_ids, remaining, dsh_runs=bool(attempt(lambda: dsh.hosts, [])))
        result = replace(result, lines=(*result.lines, *last_look.left_alone(dsh)))
        return result if result.outcome.succeeded else replace(result, retry=replace(self, earlier=plan))
