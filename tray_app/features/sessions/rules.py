"""Reports the sessions that are running, unfinished or recent. Each is named once, for the most serious of these."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tray_app.dsh.companion import HostMemory
from tray_app.dsh.crashes import was_interrupted_by_a_crash
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.sessions import Session
from tray_app.engine.checks import Check, guarded
from tray_app.engine.jobs import attempt
from tray_app.features import hosts
from tray_app.model.details import SessionCounts
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Weight, check_step, unchecked
from tray_app.model.pages import SessionPage
from tray_app.model.text import Ago, Message, clock, msg, plural

TURN_RUNNING = Kind("turn-running", Group.GLANCE, msg("{session} is in the middle of a turn"), Weight.WORK, Topic.TURNS)
SUBAGENT_RUNNING = Kind(
    "subagent-running",
    Group.GLANCE,
    msg("An external subagent of {session} is still working"),
    Weight.WORK,
    Topic.TURNS,
)
TURN_CUT = Kind("turn-cut", Group.GLANCE, msg("{session}: {how}"), Weight.NEEDS_YOU, Topic.CUT)
UNFINISHED = Kind(
    "session-unfinished", Group.GLANCE, msg("{session} is unfinished: {how}, after {calls} calls"), Weight.NEEDS_YOU
)
TURN_FAILED = Kind("turn-failed", Group.GLANCE, msg("{session}: {how}"), Weight.NEEDS_YOU)
TOO_LONG = Kind(
    "session-too-long",
    Group.GLANCE,
    msg("{session}: {how}. Continue in a new session, with a handoff"),
    Weight.NEEDS_YOU,
)
# This has the id of UNFINISHED, and tells the tray that the turn can be continued.
UNFINISHED_AND_CUT = replace(UNFINISHED, topic=Topic.CUT)
FINISHED = Kind("session-finished", Group.FINE, msg("{session} finished {when}"), topic=Topic.RECENT)
RECENT = Kind("session-recent", Group.GLANCE, msg("{session} was active {when}"), topic=Topic.RECENT)
QUIET = Kind(
    "sessions-quiet",
    Group.FINE,
    plural(
        "The newest session is not running, unfinished or recent",
        "None of the {n} newest sessions is running, unfinished or recent",
    ),
)
NO_SESSIONS = Kind("no-sessions", Group.FINE, msg("No sessions were found. Looked in {places}"))
NO_HOME = Kind("no-home", Group.SKIPPED, msg("No DSH was found at {home}"))
SESSION_UNCHECKED = unchecked("session", msg("Session {id}"))
FORMAT_UNCHECKED = unchecked("session-format", msg("Sessions"))
ARCHIVE_UNCHECKED = unchecked("archive-list", msg("Which sessions are archived"))
UNCHECKED = unchecked("sessions", msg("Sessions"))


def _session_finding(
    kind: Kind, subject: Session, note: Message, step: NextStep | None = None, host: Host | None = None, **values: Any
) -> Finding:
    """Returns a finding about a session. By default, its next step is to check that session."""
    summary = subject.summary
    # A finding that was marked as seen comes back when its state changes.
    # DSH closes an interrupted turn by itself, and that must not count as a change.
    turn_end = None if kind.topic is Topic.CUT else summary.last_turn_end
    return kind.found(
        subject.id,
        step or (None if kind is FINISHED else check_step(subject.id)),
        state=f"{summary.turns}/{turn_end}",
        host=host.pid if host else None,
        owner=subject.id,
        label=subject.name,
        note=msg("{workspace} · {note}", workspace=Path(subject.header.cwd or "?").name, note=note),
        session=subject.name,
        **values,
    )


def interrupted_turn(session: Session, dsh: DshFacts, kind: Kind = TURN_CUT) -> Finding:
    """Returns the finding for a session whose last turn was cut off when DSH ended or crashed."""
    when = clock(session.summary.last_event_at, "%m-%d %H:%M")
    how = msg("its last turn was interrupted when DSH quit; last active {when}", when=when)
    if was_interrupted_by_a_crash(session, dsh):
        how = msg("its last turn was interrupted when DSH crashed; last active {when}", when=when)
    step = NextStep(("closeout", "resume", session.id), hosts.ResumeSession(dsh, session.id))
    return _session_finding(
        kind, session, how, step, since=session.summary.last_event_at, how=how, calls=session.summary.calls
    )


def failed_turn(session: Session, dsh: DshFacts) -> Finding:
    """Returns the finding for a session whose last turn ended in an error."""
    how = session.how_it_ended
    if session.is_too_long:
        command = ("closeout", "handoff", "--session", session.id, "--cwd-from-session")
        return _session_finding(TOO_LONG, session, how, NextStep(command, SessionPage(session=session.id)), how=how)
    step = NextStep(("closeout", "open", "--session", session.id), hosts.OpenDsh(dsh, session=session.id))
    return _session_finding(TURN_FAILED, session, how, step if attempt(lambda: dsh.hosts, []) else None, how=how)


def _unfinished(dsh: DshFacts) -> list[Session]:
    """Returns the unfinished sessions among the newest. Subagents and archived or short sessions are left out."""
    newest = {log.path for log in dsh.listing.logs[: dsh.options.max_sessions]}
    archived = attempt(lambda: dsh.archived, set())
    return [
        session
        for session in dsh.sessions.sessions
        if session.log.path in newest
        and not session.header.is_child
        and session.id not in archived
        and session.summary.calls >= dsh.options.min_calls
        and session.is_unfinished(dsh.is_running(session))
    ]


def _top_level_session(session: Session, by_id: dict[str, Session]) -> Session:
    """Follows a subagent's parents as far up as they are known."""
    for _ in range(len(by_id)):  # The limit guards against logs whose parents form a cycle.
        if not session.header.is_child or session.header.parent_session not in by_id:
            break
        session = by_id[session.header.parent_session]
    return session


def _running_turn(session: Session, top_level: Session, dsh: DshFacts) -> Finding:
    """Returns the finding for a running turn. A subagent's turn is reported for its top-level session."""
    host = dsh.host_that_holds(session.log, session.summary.last_turn_at)
    open_dsh = hosts.OpenDsh(dsh, host.pid if host else None, top_level.id)
    if top_level.summary.open_approvals or top_level.summary.open_questions:
        text = msg("{session} is waiting for your answer")
        note = msg("waiting for your answer")
        step = NextStep(("closeout", "open"), open_dsh)
    else:
        text = None
        note = msg("turn started {when}", when=Ago(session.summary.last_turn_at or 0))
        step = NextStep(("closeout", "quit", "--when-idle"), open_dsh)
    return _session_finding(TURN_RUNNING, top_level, note, step, host, text=text)


def _unfinished_session(session: Session, dsh: DshFacts) -> Finding:
    if dsh.is_interrupted(session):
        return interrupted_turn(session, dsh, UNFINISHED_AND_CUT)
    how = session.how_it_ended
    return _session_finding(UNFINISHED, session, how, how=how, calls=session.summary.calls)


def _is_known_to_be_idle(session: Session, dsh: DshFacts) -> bool:
    """A log is written a moment late. So only a companion can tell that a session is idle, unless no host has it."""
    if attempt(lambda: dsh.hosts, None) is None:
        return False
    for host in dsh.hosts_for(session.log):
        memory = attempt(lambda: dsh.host_memory, {}).get(host.pid)
        if not isinstance(memory, HostMemory) or memory.sessions is None:
            return False
        if any(loaded.id == session.id and loaded.status == "running" for loaded in memory.sessions):
            return False
    return True


def _notable(dsh: DshFacts) -> Iterator[Finding]:
    """Yields the findings about sessions, with the most serious kind first. One session can have several."""
    sessions = dsh.sessions.sessions
    by_id = {session.id: session for session in sessions}
    for session in sessions:
        if dsh.is_running(session):
            yield _running_turn(session, _top_level_session(session, by_id), dsh)
        elif dsh.runs_external_subagent(session):
            top_level = _top_level_session(session, by_id)
            step = NextStep(("closeout", "quit", "--when-idle"), hosts.OpenDsh(dsh, session=top_level.id))
            note = msg("an external subagent is working")
            yield _session_finding(SUBAGENT_RUNNING, top_level, note, step, dsh.host_that_holds(session.log))
    for session in _unfinished(dsh):
        if not session.is_too_long:
            yield _unfinished_session(session, dsh)
    archived = attempt(lambda: dsh.archived, set())
    for session in sessions:
        if session.header.is_child or session.id in archived:
            continue
        if dsh.is_interrupted(session):
            yield interrupted_turn(session, dsh)
        elif session.has_failed:
            yield failed_turn(session, dsh)
    since = dsh.recent_since
    for session in sessions:
        if session.log.written_at >= since:
            when = Ago(session.log.written_at)
            kind = FINISHED if _is_known_to_be_idle(session, dsh) else RECENT
            yield _session_finding(kind, _top_level_session(session, by_id), msg("active {when}", when=when), when=when)


def _unread(dsh: DshFacts) -> Iterator[Finding]:
    """Reports the logs that could not be read, or could be read only in part."""
    yield from UNCHECKED.each(dsh.listing.problems)
    reading = dsh.sessions
    for log, cause in reading.unreadable:
        yield SESSION_UNCHECKED.failed(cause, log.id, id=log.short_id)
    newer = sum(session.is_newer_format for session in reading.sessions)
    if newer:
        yield FORMAT_UNCHECKED.failed(
            plural(
                "{n} log has a newer format than Closeout knows, so parts of it may have been missed",
                "{n} logs have a newer format than Closeout knows, so parts of them may have been missed",
                newer,
            )
        )


def _archive_list(dsh: DshFacts) -> Iterator[Finding]:
    """Yields nothing, but raises if the list of archived sessions cannot be read, so that `guarded` reports it."""
    _ = dsh.archived
    yield from ()


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    dsh.start(DshFacts.has_a_home, DshFacts.archived)
    by_session: dict[str, Finding] = {}
    for finding in _notable(dsh):
        by_session.setdefault(finding.subject, finding)
    yield from by_session.values()
    unread = list(_unread(dsh))
    yield from unread
    yield from guarded(ARCHIVE_UNCHECKED, _archive_list(dsh))
    if not dsh.has_a_home:
        yield NO_HOME.found(home=dsh.options.sessions_dir or dsh.home)
    if not dsh.listing.logs and not unread:
        yield NO_SESSIONS.found(places=tuple(dsh.session_folders))
    elif not by_session and not unread and dsh.sessions.sessions:
        yield QUIET.found(n=len(dsh.sessions.sessions))


def _explain(dsh: DshFacts) -> Message:
    return msg(
        "Sessions: {dirs} (--sessions-dir). Recent: within {minutes} min (--recent-minutes). Unfinished: among the "
        "newest {count} (--max-sessions), with at least {calls} calls (--min-calls).",
        dirs=tuple(dsh.session_folders),
        minutes=f"{dsh.options.recent_minutes:g}",
        count=dsh.options.max_sessions,
        calls=dsh.options.min_calls,
    )


CHECK = Check(UNCHECKED, _rule, _explain)


def counts(dsh: DshFacts) -> SessionCounts:
    logs = dsh.listing.logs
    since = dsh.recent_since
    recent = sum(log.written_at >= since for log in logs)
    return SessionCounts(
        total=len(logs), recent=recent, open=len(_unfinished(dsh)), scanned=min(len(logs), dsh.options.max_sessions)
    )
