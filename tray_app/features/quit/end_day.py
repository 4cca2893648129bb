"""Ends the day with one plan: wait, ask for handoffs, save, stop what would keep running, and quit."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.dsh.sessions import Session
from tray_app.engine.checks import run_all
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import NOTHING_TO_DO, Composite, step
from tray_app.features import handoffs, hosts, saving, sessions, work
from tray_app.features.quit import left_off
from tray_app.features.quit.quit_for_the_day import QuitForTheDay
from tray_app.features.quit.report import CHECKS, unsaved_work
from tray_app.features.quit.seen import Seen
from tray_app.model.actions import Consent, Plan, Progress, Result, done
from tray_app.model.findings import Finding, Group, Topic, Weight, bulk_actions
from tray_app.model.options import DocumentOptions, SaveChoices
from tray_app.model.state import END_DAY_KEY
from tray_app.model.text import Message, msg

_DAY = 86_400_000  # milliseconds
_FIRST = msg("First")
_SAVE = msg("Save work")
_THEN = msg("Then")


def _under(heading: Message, plan: Plan) -> Plan:
    return replace(plan, appearance=replace(plan.appearance, heading=heading))


def _files_outside_git(dsh: DshFacts) -> Iterator[tuple[Session, Finding]]:
    """Yields the sessions of the last day that wrote files which no save can hold."""
    for session in dsh.sessions.sessions:
        if session.summary.calls and not session.header.is_child and time.time() * 1000 - session.log.written_at < _DAY:
            findings = work.OUTSIDE_GIT_CHECK.run(SessionFacts(work.options_for(session, dsh), dsh))
            yield from ((session, finding) for finding in findings if finding.group is not Group.SKIPPED)


class EndDay(Composite[Plan], frozen=True):
    dsh: DshFacts
    pushes: bool | None  # None repeats the last choice for each repository.
    waits: bool
    may_kill: bool  # It may stop processes that cannot be asked to end, as on Windows.
    confirmed_quit_pids: set[int] = set()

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
                    yield _under(_FIRST, replace(asking, id=f"handoff {session.id}"))

    def _save_steps(self, dsh: DshFacts, busy: set[str | None]) -> Iterator[Plan]:
        unsaved = unsaved_work(dsh).findings
        owners = {finding.owner for finding in unsaved if not finding.is_saved_locally or self.pushes is not False}
        for session in sorted(dsh.sessions.sessions, key=lambda session: session.id in busy):
            save = saving.SaveWork(
                self.dsh, work.options_for(session, dsh), SaveChoices(self.pushes, needs_remote=False)
            )
            if session.id in busy:
                yield _under(_SAVE, step(saving.SaveWhenDone(save, session.name)))
            elif session.id in owners:
                yield _under(_SAVE, replace(step(save), is_planned_again=True))
        for session, finding in _files_outside_git(dsh):
            title = msg("{session}: {what}. It cannot be saved, and stays on this computer.")
            note = Plan(title=title.filled(session=session.name, what=finding.text), lines=finding.details)
            yield _under(_SAVE, replace(note, id=f"outside git {session.id}", consent=Consent.NONE, is_note=True))
        for finding in unsaved:
            if finding.group is Group.SKIPPED:
                yield _under(_SAVE, Plan(id=finding.key, title=finding.text, consent=Consent.NONE, is_note=True))

    def _stop_steps(self, findings: tuple[Finding, ...]) -> Iterator[Plan]:
        ignored = Seen().dismissed
        for finding in findings:
            for action in bulk_actions([finding]):
                stop = step(action)
                is_allowed = stop.consent < Consent.OVERRIDE or self.may_kill
                yield _under(_THEN, replace(stop, selected=is_allowed and finding.signature not in ignored))

    def _quit_step(self, findings: tuple[Finding, ...]) -> Plan:
        blockers = tuple(finding for finding in findings if finding.group is Group.MUST)
        turns = tuple(finding for finding in findings if finding.kind.topic is Topic.TURNS)
        quitting = QuitForTheDay(self.dsh, blockers, turns, self.confirmed_quit_pids, self.waits)
        return _under(_THEN, replace(step(quitting, selected=not blockers), needs_all_earlier=True))

    def plan(self) -> Plan:
        dsh = self.dsh.fresh()
        findings = run_all(CHECKS, dsh)
        in_progress = [finding for finding in findings if finding.weight is Weight.WORK]
        busy = {finding.owner for finding in in_progress if finding.kind.topic is Topic.TURNS}
        busy |= hosts.sessions_with_long_commands(dsh)
        steps = []
        if in_progress:
            steps.append(_under(_FIRST, step(hosts.WaitUntilIdle(self.dsh), selected=self.waits)))
        steps += self._handoff_steps(dsh)
        saves = list(self._save_steps(dsh, busy))
        steps += saves
        steps += self._stop_steps(findings)
        if dsh.hosts:
            steps.append(self._quit_step(findings))
        lines = [msg("Only the ticked steps run.") if steps else NOTHING_TO_DO.detail]
        if dsh.hosts:
            lines = [msg("Only the ticked steps run. If one fails, DSH keeps running.")]
        if saves:
            lines.append(saving.CHECKOUT_STAYS)
        if len(dsh.listing.logs) > len(dsh.sessions.sessions):
            lines.append(msg("Only recent sessions were checked for unsaved work."))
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

    def _note_saves(self, result: Result) -> None:
        dsh = self.dsh.fresh()
        outside_git = {session.id: tuple(map(str, finding.details)) for session, finding in _files_outside_git(dsh)}
        left_off.note_saves([part for part in result.parts if isinstance(part, saving.SaveResult)], outside_git, dsh)

    def run(self, plan: Plan, progress: Progress) -> Result:
        waits = next((item.selected for item in plan.steps if isinstance(item.action, hosts.WaitUntilIdle)), self.waits)
        steps = []
        for item in plan.steps:
            if isinstance(item.action, QuitForTheDay):  # The quit follows what the user chose for the first wait.
                item = replace(item, action=replace(item.action, waits=waits))
            steps.append(item)
        result = super().run(replace(plan, steps=tuple(steps)), progress)
        attempt(lambda: self._note_saves(result), None)
        if any(isinstance(item.action, QuitForTheDay) and not item.selected for item in plan.steps):
            reminder = done(msg("DSH is still running."), [msg("The step that quits it was not selected.")])
            progress.tell(reminder)
            return replace(result, parts=(*result.parts, reminder))
        return result
