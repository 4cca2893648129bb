"""Where the user left off: the sessions of the last working day, each until it goes on. It outlasts a reboot."""

import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.facts import INDEXING_LIMIT, DshFacts
from tray_app.dsh.last_runs import last_runs
from tray_app.dsh.session_facts import logs_by_id
from tray_app.dsh.sessions import Session
from tray_app.engine import stored
from tray_app.engine.checks import Check
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.features import hosts
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, check_step, unchecked
from tray_app.model.text import msg, verbatim

_WORKING_DAY_MS = 16 * 3_600_000
_MAX_FINISHED = 12  # Every interrupted session is listed, and this many others.

LEFT_OFF = Kind("left-off", Group.FINE, msg("You left off in {session}"), topic=Topic.LEFT_OFF)
INTERRUPTED = Kind(
    "left-off-interrupted", Group.FINE, msg("You left off in {session}, during a turn"), topic=Topic.LEFT_OFF
)


class LeftSession(Struct, frozen=True):
    id: str
    at: float
    is_interrupted: bool = False
    stopped_ports: tuple[int, ...] = ()  # those of its servers that End the day stopped


class LeftOff(Struct, frozen=True):
    quit_at: float | None = None
    sessions: tuple[LeftSession, ...] = ()
    gone_folders: tuple[str, ...] = ()  # End the day has named these, and does not name them again.


class _Stored(stored.Document):
    file = stored.OwnFile.LEFT_OFF
    left_off: LeftOff = LeftOff()


def save(left_off: LeftOff) -> None:
    _Stored(left_off).save_if_possible()  # The work itself is saved either way.


@fact(files=_Stored.watched)
def recorded(_: DshFacts) -> LeftOff:
    return _Stored.read().left_off


@fact()
def ended_day_at(dsh: DshFacts) -> float | None:
    """When the user last ended the day, unless DSH has been started since."""
    quit_at = recorded(dsh).quit_at
    return quit_at if quit_at and quit_at > max((run.started_at for run in last_runs(dsh)), default=0) else None


@fact(INDEXING_LIMIT)
def _waiting(dsh: DshFacts) -> list[tuple[LeftSession, Session]]:
    by_id = {left.id: left for left in recorded(dsh).sessions if left.id in logs_by_id(dsh)}
    sessions = dsh.readers.store.read([logs_by_id(dsh)[session_id] for session_id in by_id]).sessions
    archived = attempt(lambda: dsh.archived, set())
    pairs = ((by_id[session.log.id], session) for session in sessions if session.id not in archived)
    return [(left, session) for left, session in pairs if (session.summary.last_turn_at or 0) <= left.at]


def of_today(dsh: DshFacts, stopped_ports: Mapping[str | None, tuple[int, ...]]) -> tuple[LeftSession, ...]:
    """Returns the sessions of the day that ends now. Without a new turn, the day before still counts."""
    before = recorded(dsh)
    logs = dsh.listing.logs
    today = [log for log in logs if log.written_at >= logs[0].written_at - _WORKING_DAY_MS]
    sessions = [
        session
        for session in dsh.readers.store.read(today).sessions
        if not session.header.is_child and (session.summary.last_turn_at or 0) > (before.quit_at or 0)
    ]
    now = time.time() * 1000
    left = [LeftSession(it.log.id, now, it.summary.turn_open, stopped_ports.get(it.id, ())) for it in sessions]
    still_waiting = [earlier for earlier, _ in _waiting(dsh) if earlier.is_interrupted or not sessions]
    listed = (it for rank, it in enumerate(left) if rank < _MAX_FINISHED or it.is_interrupted or it.stopped_ports)
    return (*listed, *still_waiting)


def _finding(left: LeftSession, session: Session, dsh: DshFacts) -> Finding:
    resume = hosts.ResumeSession(dsh, session.id, stopped_ports=left.stopped_ports)
    is_running = bool(attempt(lambda: dsh.hosts_for(session.log), []))
    opening = hosts.OpenDsh(dsh, session=session.id)
    step = NextStep(("closeout", "open", "--session", session.id), opening) if is_running else check_step(session.id)
    kind = INTERRUPTED if left.is_interrupted and dsh.is_interrupted(session) else LEFT_OFF
    more = [resume] if kind is INTERRUPTED or left.stopped_ports else []
    if kind is INTERRUPTED and is_running:
        step = NextStep(("closeout", "resume", session.id), resume)
        more = []
    return kind.found(
        session.id,
        step,
        owner=session.id,
        label=verbatim(session.summary.title or session.log.short_id),
        note=verbatim(Path(session.header.cwd or "?").name),
        more=[*more, *([opening] if is_running and step.remedy is resume else [])],
        session=session.name,
    )


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    ended_day_at(dsh)  # The tray shows it beside the findings.
    if recorded(dsh).sessions:
        yield from (_finding(left, session, dsh) for left, session in _waiting(dsh))


CHECK = Check(unchecked("left-off", msg("Where you left off")), _rule)


def planned_interruptions(findings: Iterable[Finding]) -> frozenset[str]:
    """Returns the signatures of the turns that the user interrupted by ending the day. Those do not need the user."""
    findings = list(findings)
    planned = {finding.owner for finding in findings if finding.kind is INTERRUPTED}
    return frozenset(it.signature for it in findings if it.kind.topic is Topic.CUT and it.owner in planned)
