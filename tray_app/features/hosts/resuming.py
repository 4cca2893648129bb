"""Asking a session whose turn was cut to carry on."""

import time
from pathlib import Path

from tray_app.dsh import companion
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_action import SessionAction
from tray_app.dsh.session_facts import SessionFacts
from tray_app.dsh.sessions import Session
from tray_app.features.hosts.starting import StartDsh
from tray_app.model.actions import Outcome, Plan, Progress, Result, Target
from tray_app.model.options import SessionOptions
from tray_app.model.problems import Refused, Unreadable
from tray_app.model.text import Message, msg, tr
from tray_app.system import folders
from tray_app.system.lock import locked

_LOGGED_WITHIN = 15.0


class CarryOn(SessionAction[Plan], frozen=True):
    """Starts DSH first, if that is needed."""

    @property
    def label(self) -> Message:
        return msg("Carry on…")

    def _read(self) -> tuple[Session, DshFacts]:
        facts = SessionFacts(SessionOptions(self.dsh.home, self.session), self.dsh.fresh())
        return facts.session, facts.dsh

    def _cut(self) -> tuple[Session, DshFacts]:
        session, dsh = self._read()
        if session.header.is_child or not dsh.is_cut(session):
            raise Refused(msg("it has no turn that was cut off"))
        return session, dsh

    def plan(self) -> Plan:
        session, dsh = self._cut()
        lines = [msg("Its agent is asked once, which costs a model turn.")]
        if not dsh.hosts_for(session.log):
            if not companion.plugin_file(Path(session.log.path).parents[3]).exists():
                raise Refused(msg("that takes the companion; `closeout companion install` adds it"))
            lines.insert(0, msg("DSH is started first: {how}", how=StartDsh(dsh).plan().lines))
        return Plan(
            title=msg("Carry on with {session}?", session=session.name), lines=tuple(lines), verb=msg("&Carry on")
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        session, dsh = self._cut()
        if not dsh.hosts_for(session.log):
            (start := StartDsh(dsh)).run(start.plan(), progress)
        with locked(folders.data() / "resume.lock", patience=_LOGGED_WITHIN):
            session, dsh = self._cut()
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
