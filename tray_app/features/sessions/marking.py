"""Marks a session that DSH has loaded. The tray moves it to the bin once DSH lets go of it, after a fresh check."""

from collections.abc import Iterator

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_action import SessionAction
from tray_app.dsh.session_facts import logs_by_id, named_log
from tray_app.engine import stored
from tray_app.engine.facts import fact
from tray_app.engine.steps import carry_out
from tray_app.model.actions import Consent, Outcome, Plan, Progress, Result, done
from tray_app.model.text import Message, msg


class _Marks(stored.Document):
    file = stored.OwnFile.MARKED
    turns: dict[str, int] = {}  # by session, how many turns it had when it was marked


@fact(files=_Marks.watched)
def marked_sessions(_: DshFacts) -> dict[str, int]:
    return _Marks.read().turns


def _turns(session: str, dsh: DshFacts) -> int:
    return sum(it.summary.turns for it in dsh.readers.store.read([named_log(dsh, session)]).sessions)


class MarkForDeletion(SessionAction[Plan], frozen=True):
    is_wanted: bool = True

    @property
    def label(self) -> Message:
        return msg("&Delete when DSH lets go") if self.is_wanted else msg("&Keep it after all")

    def plan(self) -> Plan:
        return Plan(title=self.label, consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        mark = {self.session: _turns(self.session, self.dsh.fresh())} if self.is_wanted else {}
        with _Marks.changing() as marks:
            marks.turns.pop(self.session, None)
            marks.turns |= mark
        if self.is_wanted:
            return done(msg("DSH has it loaded. It goes to the bin when DSH lets go of it, if it is still safe then."))
        return done(msg("it is no longer marked for deletion"))


def delete_marked(dsh: DshFacts) -> Iterator[Result]:
    """Tries each marked session that no host has any more, once. One that has gone on since it was marked is kept."""
    for session, turns in marked_sessions(dsh).items():
        log = logs_by_id(dsh).get(session)
        if log and dsh.host_that_holds(log):
            continue
        with _Marks.changing() as marks:
            marks.turns.pop(session, None)
        if log and _turns(session, dsh.fresh()) != turns:
            text = msg("{session} was not deleted, because it has gone on since", session=dsh.session_name(session))
            yield Result(Outcome.REFUSED, text)
        elif log:
            from tray_app.features.sessions.deleting import DeleteSessions  # The idle tray does not need it.

            deleting = DeleteSessions(dsh, (session,))
            result = carry_out(deleting, deleting.plan(), Progress(), is_fresh=True)
            yield from result.parts or [result]
