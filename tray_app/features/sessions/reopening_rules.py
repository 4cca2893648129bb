"""Reports the sessions that DSH would refuse to open after a restart."""

from collections.abc import Iterator

from tray_app.dsh.facts import INDEXING_LIMIT, DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.dsh.sessions import Session
from tray_app.dsh.soundness import Flaw
from tray_app.engine.checks import Check
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features.sessions.readiness import Readiness, has_folder, missing_folder_cause, readiness
from tray_app.model.findings import Finding, Group, Kind, NextStep, Weight, unchecked
from tray_app.model.pages import HandoffForm, SessionPage
from tray_app.model.shell import command_line
from tray_app.model.text import msg

WILL_NOT_REOPEN = Kind(
    "session-will-not-reopen", Group.GLANCE, msg("DSH will not reopen {session}: {causes}"), Weight.NEEDS_YOU
)
NO_FOLDER = Kind("session-folder-gone", Group.GLANCE, msg("DSH cannot continue this session: {cause}"))
UNCHECKED = unchecked("reopening", msg("Whether sessions will reopen"))


def _will_not_reopen(session: Session, found: Readiness, dsh: DshFacts) -> Finding:
    """Returns the finding for a session that DSH would refuse, or in which it could run no turn."""
    from tray_app.features.sessions.repair import RepairSession
    from tray_app.features.sessions.unloaded import OnceDshHasQuit

    causes = found.causes
    handoff = ("closeout", "handoff", "--session", session.id, "--cwd-from-session")
    step = NextStep(("closeout", "sessions", "repair", session.id), RepairSession(dsh, session.id))
    text = None
    note = msg("will not reopen: {causes}", causes=causes)
    details = []
    host = dsh.host_that_holds(session.log)
    if host:
        if not found.lost_pictures:
            text = msg("{session} works now, but will not reopen after the quit: {causes}")
        details = [
            msg("Write a handoff now, or repair it once DSH has quit: {command}", command=command_line(step.command))
        ]
        step = NextStep(handoff, OnceDshHasQuit(dsh, session.id, RepairSession(dsh, session.id, may_be_loaded=True)))
        note = msg("will not reopen after the quit: {causes}", causes=causes)
    if found.flaws == [Flaw.NEWER_FORMAT]:
        step = NextStep(handoff, SessionPage(session=session.id))
        details = [msg("Update DSH to open it.")]
    return WILL_NOT_REOPEN.found(
        session.id,
        step,
        text=text,
        details=details,
        owner=session.id,
        label=session.name,
        note=note,
        host=host.pid if host else None,
        session=session.name,
        causes=causes,
    )


@fact(INDEXING_LIMIT)
def _readiness_of_sessions(dsh: DshFacts) -> list[tuple[Session, Readiness]]:
    """This is a fact, so that an idle tray does not judge the same logs again at each tick."""
    sessions = attempt(lambda: dsh.sessions.sessions, ())
    return [(session, readiness(session, dsh)) for session in sessions if not session.header.is_child]


def _app_rule(dsh: DshFacts) -> Iterator[Finding]:
    """A missing folder is left out here. People delete workspaces on purpose, and a quit changes nothing about that."""
    for session, found in _readiness_of_sessions(dsh):
        if found.causes:
            yield _will_not_reopen(session, found, dsh)


def _session_rule(facts: SessionFacts) -> Iterator[Finding]:
    session = facts.readable_session
    if session is None or session.header.is_child:
        return
    found = readiness(session, facts.dsh)
    if found.causes:
        yield _will_not_reopen(session, found, facts.dsh)
    if has_folder(session, facts.dsh) is False:
        step = NextStep(("closeout", "handoff", "--session", session.id), HandoffForm())
        yield NO_FOLDER.found(session.id, step, cause=missing_folder_cause(session))


REOPENING_CHECK = Check[DshFacts](UNCHECKED, _app_rule)
SESSION_CHECK = Check(UNCHECKED, _session_rule)
