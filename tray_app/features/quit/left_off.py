"""Stores where the user left off, so that the popup can show it the next morning, also after a reboot."""

import contextlib
import time
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.last_runs import last_runs
from tray_app.dsh.sessions import Session
from tray_app.engine import stored
from tray_app.engine.facts import Files, fact
from tray_app.model.findings import Finding, Topic
from tray_app.model.left_off import LeftOff, LeftSession
from tray_app.system import folders


class _Stored(stored.Versioned, frozen=True):
    left_off: LeftOff = LeftOff()


def _file() -> Path:
    return folders.data() / "left-off.json"


def save(left_off: LeftOff) -> None:
    with contextlib.suppress(OSError):  # The work itself is saved either way.
        stored.save(_file(), _Stored(left_off))


@fact(files=lambda _: [Files(_file().parent, (_file().name,))])
def _recorded(_: DshFacts) -> LeftOff:
    return (stored.load_or_none(_file(), _Stored) or _Stored()).left_off


@fact()
def left_off(dsh: DshFacts) -> LeftOff:
    """What was recorded, without what has been overtaken: a later start of DSH, or a later turn of a session."""
    recorded = _recorded(dsh)
    if recorded == LeftOff():
        return recorded
    last_start = max((run.started_at for run in last_runs(dsh)), default=0)
    turn_times = {session.id: session.summary.last_turn_at or 0 for session in dsh.sessions.sessions}
    unfinished = {
        session.id for session in dsh.sessions.sessions if dsh.is_running(session) or dsh.is_interrupted(session)
    }

    def still_holds(session: LeftSession) -> bool:
        is_recent = session.is_interrupted or session.at > last_start
        return is_recent and session.id in turn_times and turn_times[session.id] <= session.at

    quit_at = recorded.quit_at if recorded.quit_at and recorded.quit_at > last_start else None
    sessions = (
        replace(session, is_interrupted=session.is_interrupted and session.id in unfinished)
        for session in recorded.sessions
    )
    return LeftOff(quit_at, tuple(session for session in sessions if session.outcome and still_holds(session)))


def planned_interruptions(findings: Iterable[Finding], ended_day: LeftOff) -> frozenset[str]:
    """Returns the signatures of the turns that the user interrupted by ending the day. Those do not need the user."""
    sessions = {session.id for session in ended_day.sessions if session.is_interrupted}
    return frozenset(
        finding.signature for finding in findings if finding.kind.topic is Topic.CUT and finding.owner in sessions
    )


def _left_session(session: Session, recorded: LeftOff) -> LeftSession:
    """Returns what is recorded of this session, or else a new record."""
    known = next((left for left in recorded.sessions if left.id == session.id), None)
    return known or LeftSession(session.id, session.summary.title, session.header.cwd or "", time.time() * 1000)


def note_quit(interrupted: list[Session], dsh: DshFacts) -> None:
    now = time.time() * 1000
    recorded = left_off(dsh)
    sessions = {session.id: session for session in recorded.sessions}
    for session in interrupted:
        sessions[session.id] = replace(_left_session(session, recorded), is_interrupted=True, at=now)
    save(LeftOff(now, tuple(sessions.values())))
