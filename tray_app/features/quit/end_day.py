"""Ends the day with one plan: wait, ask for handoffs, save, stop what would keep running, and quit."""

from collections.abc import Iterator

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.checks import run_all
from tray_app.engine.steps import NOTHING_TO_DO, Composite, step
from tray_app.features import handoffs, hosts, saving, sessions, work
from tray_app.features.quit import day_work
from tray_app.features.quit.quit_for_the_day import QuitForTheDay
from tray_app.features.quit.report import CHECKS
from tray_app.features.quit.seen import Seen
from tray_app.model.actions import Consent, Plan, Progress, Result, done, under
from tray_app.model.findings import Finding, Group, Topic, Weight, bulk_actions
from tray_app.model.options import DocumentOptions, SaveChoices
from tray_app.model.state import END_DAY_KEY
from tray_app.model.text import Message, msg

_FIRST = msg("First")
_SAVE = msg("Save on this computer")
_THEN = msg("Then")


class EndDay(Composite[Plan], frozen=True):
    dsh: DshFacts
    choices: SaveChoices
    waits: bool
    may_kill: bool  # It may stop processes that cannot be asked to end, as on Windows.
    confirmed_quit_pids: set[int] = set()
    checks_itself = True

    @property
    def label(self) -> Message:
        return msg("&End the day…")

    @property
    def key(self) -> str:
        return END_DAY_KEY

    def _handoff_steps(self, dsh: DshFacts) -> Iterator[Plan]:
        for session in dsh.sessions.sessions:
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
                stop = step(action)
                is_allowed = stop.consent < Consent.OVERRIDE or self.may_kill
                yield replace(stop, selected=is_allowed and finding.signature not in ignored)

    def _quit_step(self, findings: tuple[Finding, ...]) -> Plan:
        blockers = tuple(finding for finding in findings if finding.group is Group.MUST)
        turns = tuple(finding for finding in findings if finding.kind.topic is Topic.TURNS)
        quitting = QuitForTheDay(self.dsh, blockers, turns, self.confirmed_quit_pids, self.waits)
        return replace(step(quitting, selected=not blockers), needs_all_earlier=True)

    def plan(self) -> Plan:
        dsh = self.dsh.fresh()
        findings = run_all(CHECKS, dsh)
        is_busy = any(finding.weight is Weight.WORK for finding in findings)
        waits = [step(hosts.WaitUntilIdle(self.dsh), selected=self.waits)] if is_busy else []
        workspaces = saving.find_workspaces(saving.recent_logs(dsh), dsh)
        saves = day_work.save_steps(workspaces, dsh)
        pushes, clean_ups = day_work.push_steps(workspaces, self.choices, dsh)
        quits = [self._quit_step(findings)] if dsh.hosts else []
        steps = [
            *under(_FIRST, [*waits, *self._handoff_steps(dsh)]),
            *under(_SAVE, saves),
            *under(msg("Push"), pushes),
            *under(_THEN, [*clean_ups, *self._stop_steps(findings), *quits]),
        ]
        lines = [msg("Only the ticked steps run. Your folders do not change.") if steps else NOTHING_TO_DO.detail]
        lines += [
            msg("Not checked: {cause}", cause=finding.text) for finding in findings if finding.weight is Weight.FAULT
        ]
        return Plan(
            title=msg("End the day"),
            lines=tuple(lines),
            consent=Consent.ASK if steps else Consent.NONE,
            verb=msg("&End the day"),
            steps=tuple(steps),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        waits = next((item.selected for item in plan.steps if isinstance(item.action, hosts.WaitUntilIdle)), self.waits)
        saving.remember_ticks(plan)
        first = super().run(
            replace(plan, steps=tuple(it for it in plan.steps if it.appearance.heading == _FIRST)), progress
        )
        if not first.outcome.succeeded:
            return first
        # The saves take what is there now, also in a workspace that was not new when the plan was made.
        dsh = self.dsh.fresh()
        unticked = {item.id for item in plan.steps if not item.selected}
        saves = day_work.save_steps(saving.find_workspaces(saving.recent_logs(dsh), dsh), dsh)
        steps = [save for save in saves if save.id not in unticked]
        for item in plan.steps:
            if isinstance(item.action, QuitForTheDay):  # The quit follows what the user chose for the first wait.
                item = replace(item, action=replace(item.action, waits=waits))
            if item.appearance.heading not in (_FIRST, _SAVE):
                steps.append(item)
        result = super().run(replace(plan, steps=tuple(steps)), progress)
        result = replace(result, parts=(*first.parts, *result.parts), details=saving.SaveDetails.of(result.parts))
        if any(isinstance(item.action, QuitForTheDay) and not item.selected for item in plan.steps):
            reminder = done(msg("DSH is still running."), [msg("The step that quits it was not selected.")])
            progress.tell(reminder)
            return replace(result, parts=(*result.parts, reminder))
        return result
