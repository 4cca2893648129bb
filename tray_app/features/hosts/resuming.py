"""Asks a session whose turn was interrupted to continue."""

import time
from pathlib import Path

from tray_app.dsh import companion
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_action import SessionAction
from tray_app.dsh.session_facts import SessionFacts
from tray_app.dsh.sessions import Session
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import Batch, step
from tray_app.features.hosts.starting import StartDsh
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches
from tray_app.model.options import SessionOptions
from tray_app.model.problems import Refused, Unreadable
from tray_app.model.text import Message, msg, tr
from tray_app.system import folders
from tray_app.system.lock import locked

_LOGGED_WITHIN = 15.0  # seconds for the new turn to appear in the log


def interrupted_sessions(dsh: DshFacts) -> list[Session]:
    archived = attempt(lambda: dsh.archived, set())
    return [
        session
        for session in dsh.sessions.sessions
        if not session.header.is_child and session.id not in archived and dsh.is_interrupted(session)
    ]


class ResumeSession(SessionAction[Plan], frozen=True):
    """Asks one session to continue its interrupted turn. It starts DSH first, if that is needed."""

    @property
    def label(self) -> Message:
        return msg("Carry on…")

    def _read(self) -> tuple[Session, DshFacts]:
        facts = SessionFacts(SessionOptions(self.dsh.home, self.session), self.dsh.fresh())
        return facts.session, facts.dsh

    def _require_interrupted(self) -> tuple[Session, DshFacts]:
        """Reads the session afresh, and refuses unless it is a main session with an interrupted turn."""
        session, dsh = self._read()
        if session.header.is_child or not dsh.is_interrupted(session):
            raise Refused(msg("it has no turn that was cut off"))
        return session, dsh

    def plan(self) -> Plan:
        session, dsh = self._require_interrupted()
        steps: tuple[Plan, ...] = ()
        if not dsh.hosts_for(session.log):
            if not companion.plugin_file(Path(session.log.path).parents[3]).exists():
                raise Refused(msg("that takes the companion; `closeout companion install` adds it"))
            starting = StartDsh(self.dsh)
            steps = (step(starting, starting.plan(), is_required=True),)
        return Plan(
            title=msg("Carry on with {session}", session=session.name),
            lines=(msg("Its agent is asked once, which costs a model turn."),),
            touches=Touches(resources=(self.key,)),
            verb=msg("&Carry on"),
            steps=steps,
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        session, dsh = self._require_interrupted()
        for start in plan.steps:
            if start.action and not dsh.hosts_for(session.log):  # An earlier session's step may have started DSH.
                start.action.run(start, progress)
        with locked(folders.data() / "resume.lock", patience=_LOGGED_WITHIN):
            session, dsh = self._require_interrupted()
            text = tr(
                "DSH ended in the middle of your last turn. Check what had taken effect, then carry on with the task."
            )
            companion.prompt(dsh.hosts_for(session.log), text, session.id)
            deadline = time.monotonic() + _LOGGED_WITHIN
            while self._read()[0].summary.turns == session.summary.turns:
                if time.monotonic() > deadline:
                    raise Unreadable(msg("DSH accepted the prompt, but no turn has begun"))
                time.sleep(0.2)
        return Result(Outcome.DONE, msg("it is carrying on"), Target(session.id, session.name))


class ResumePlan(Plan, frozen=True, kw_only=True):
    sessions: tuple[str, ...]


class ResumeInterruptedTurns(Action[ResumePlan], frozen=True):
    """The last step of a restart. Of the turns that run now, it continues those that the restart really cuts off."""

    dsh: DshFacts
    running: tuple[Session, ...]

    def plan(self) -> ResumePlan:
        return ResumePlan(
            title=msg("Ask each session whose turn was cut off to carry on"),
            touches=Touches(resources=tuple(ResumeSession(self.dsh, session.id).key for session in self.running)),
            consent=Consent.NONE,
            sessions=tuple(session.id for session in self.running),
        )

    def run(self, plan: ResumePlan, progress: Progress) -> Result:
        dsh = self.dsh.fresh()
        interrupted = [
            session for session in dsh.sessions.sessions if session.id in plan.sessions and dsh.is_interrupted(session)
        ]
        batch = Batch(tuple(ResumeSession(self.dsh, session.id) for session in interrupted))
        return batch.run(batch.plan(), progress)
