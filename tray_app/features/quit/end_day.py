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
from tray_app.features import handoffs, hosts, saving, sessions, startup, work
from tray_app.features.quit import left_off
from tray_app.features.quit.actions import QuitKnowingly
from tray_app.features.quit.report import CHECKS, unsaved_work
from tray_app.features.quit.seen import Seen
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.findings import Finding, Group, Topic, Weight, bulk_actions
from tray_app.model.left_off import LeftOff, LeftSession
from tray_app.model.options import DocumentOptions, SaveChoices
from tray_app.model.problems import Refused
from tray_app.model.state import END_DAY_KEY
from tray_app.model.text import Message, msg

_DAY = 86_400_000  # milliseconds
_FIRST = msg("First")
_SAVE = msg("Save work")
_THEN = msg("Then")


def _under(heading: Message, plan: Plan) -> Plan:
    return replace(plan, appearance=replace(plan.appearance, heading=heading))


def _running_turns(dsh: DshFacts) -> list[Session]:
    return [session for session in dsh.sessions.sessions if not session.header.is_child and dsh.is_running(session)]


def _files_outside_git(dsh: DshFacts) -> Iterator[tuple[Session, Finding]]:
    """Yields the sessions of the last day that wrote files which no save can hold."""
    for session in dsh.sessions.sessions:
        if session.summary.calls and not session.header.is_child and time.time() * 1000 - session.log.written_at < _DAY:
            findings = work.OUTSIDE_GIT_CHECK.run(SessionFacts(work.options_for(session, dsh), dsh))
            yield from ((session, finding) for finding in findings if finding.group is not Group.SKIPPED)


class QuitForTheDay(Action[Plan], frozen=True):
    """Quits every host, and notes which turns that interrupts."""

    dsh: DshFacts
    blockers: tuple[Finding, ...]  # what would break the next start, as the plan has told the user
    turns: tuple[Finding, ...]  # the running turns that the plan has named
    confirmed_quit_pids: set[int]
    waits: bool  # for turns that are running when its time comes

    @property
    def target(self) -> Target:
        return Target("quit", msg("DSH"))

    def plan(self) -> Plan:
        steps = tuple(
            step(QuitKnowingly(host, confirmed_quit_pids=self.confirmed_quit_pids), is_required=True)
            for host in self.dsh.fresh().hosts
        )
        loss = msg("If you do not wait, the turn of {session} is interrupted. You can continue it later.")
        lines = [finding.text for finding in self.blockers]
        lines += [loss.filled(session=turn.label) for turn in self.turns]
        processes: list[int] = []
        for quitting in steps:
            lines += quitting.lines
            processes += quitting.touches.processes
        return Plan(
            title=msg("Quit DSH"),
            lines=tuple(lines),
            touches=Touches(processes=tuple(processes)),
            consent=Consent.OVERRIDE if self.blockers else Consent.ASK,
        )

    def _require_no_news(self, plan: Plan, dsh: DshFacts) -> None:
        """Raises Refused if the quit would now do harm that the plan has not named."""
        told = {finding.key for finding in self.blockers}
        for finding in startup.CHECK.run(dsh):
            if finding.group is Group.MUST and finding.key not in told:
                raise Refused(msg("it keeps running. {cause}", cause=finding.text))
        for session in _running_turns(dsh):
            if session.id not in (turn.owner for turn in self.turns):
                raise Refused(msg("it keeps running, because {session} has begun a new turn", session=session.name))
        if any((host.window or host).pid not in plan.touches.processes for host in dsh.hosts):
            raise Refused(msg("it keeps running, because it was started after the plan was made"))

    def _quit_hosts(self, dsh: DshFacts, progress: Progress) -> Result:
        for host in dsh.hosts:
            quitting = QuitKnowingly(host, confirmed_quit_pids=self.confirmed_quit_pids)
            result = quitting.run(quitting.plan(), progress)
            if not result.outcome.succeeded:
                return result
        return Result(Outcome.STOPPED, msg("has quit"))

    def run(self, plan: Plan, progress: Progress) -> Result:
        if self.waits:  # A turn may have begun during the saves.
            waiting = hosts.WaitUntilIdle(self.dsh, is_second_wait=True)
            waiting.run(waiting.plan(), progress)
        dsh = self.dsh.fresh()
        self._require_no_news(plan, dsh)
        before = left_off.left_off(dsh)
        # This is noted before the quit, so that the tray never takes the interruptions for an accident.
        left_off.save(_with_interruptions(before, dsh))
        try:
            return self._quit_hosts(dsh, progress)
        finally:
            if any(host.process() for host in dsh.hosts):
                left_off.save(before)


def _with_interruptions(earlier: LeftOff, dsh: DshFacts) -> LeftOff:
    now = time.time() * 1000
    known = {session.id: session for session in earlier.sessions}
    for session in _running_turns(dsh):
        known[session.id] = replace(known.get(session.id) or _left_session(session), is_interrupted=True, at=now)
    return LeftOff(now, tuple(known.values()))


def _left_session(session: Session) -> LeftSession:
    return LeftSession(session.id, session.summary.title, session.header.cwd or "", time.time() * 1000)


def _with_saves(left: LeftSession, parts: list[Result]) -> LeftSession:
    """Adds what these results of `SaveRepository` have saved and left out."""
    saves = [part.details for part in parts if isinstance(part.details, saving.Saved)]
    decided = [part for part in parts if isinstance(part, saving.SaveResult)]
    return replace(
        left,
        branch=saves[0].branch if saves else None,
        is_pushed=all(save.pushed for save in saves),
        kept_files=tuple(str(path) for part in decided for path in part.kept) or left.kept_files,
        unsaved_files=tuple(str(path) for part in decided for path in part.left_out),
    )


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
        recorded = left_off.left_off(dsh)
        known = {session.id: session for session in recorded.sessions}
        for session in dsh.sessions.sessions:
            parts = [
                part for part in result.parts if isinstance(part, saving.SaveResult) and part.session == session.id
            ]
            if parts:
                known[session.id] = _with_saves(known.get(session.id) or _left_session(session), list(parts))
        for session, finding in _files_outside_git(dsh):
            left = known.get(session.id) or _left_session(session)
            kept = dict.fromkeys([*left.kept_files, *map(str, finding.details)])
            known[session.id] = replace(left, kept_files=tuple(kept))
        left_off.save(replace(recorded, sessions=tuple(session for session in known.values() if session.outcome)))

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
