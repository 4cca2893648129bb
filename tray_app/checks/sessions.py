"""Sessions that are running, unfinished or recent. Each is named once, for the gravest of these."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt, guarded, not_checked
from tray_app.dsh.hosts import Host
from tray_app.dsh.sessions import Session
from tray_app.report import Action, Finding, Group, Step, Weight
from tray_app.text import Ago, Message, msg, plural


def check_step(session_id: str) -> Step:
    return Step(("closeout", "--session", session_id, "--cwd-from-session"), Action.CHECK_SESSION, session_id)


def _glance(kind: str, session: Session, text: Message, weight: Weight) -> Finding:
    state = f"{session.summary.turns}/{session.summary.last_turn_end}"
    return Finding(kind, Group.GLANCE, text, check_step(session.id), weight, session.id, state)


def how_it_ended(session: Session) -> Message:
    if session.summary.turn_open:
        return msg("its last turn was cut off")
    return {
        "aborted": msg("its last turn was stopped"),
        "error": msg("its last turn ended in an error"),
        "interrupted": msg("its last turn was cut off"),
    }.get(session.summary.last_turn_end or "", msg("its last turn did not complete"))


def _running(session: Session, host: Host | None) -> Finding:
    if session.summary.open_approvals or session.summary.open_questions:
        text = msg("{session} is waiting for your answer", session=session.name)
    else:
        text = msg("{session} is in the middle of a turn", session=session.name)
    return replace(_glance("turn-running", session, text, Weight.WORK), host=host.pid if host else None)


def unfinished_sessions(facts: AppFacts) -> list[Session]:
    newest = {log.path for log in facts.listing.logs[: facts.options.max_sessions]}
    archived = attempt(lambda: facts.archived, set())
    return [
        session
        for session in facts.sessions.sessions
        if session.log.path in newest
        and not session.header.is_child
        and session.id not in archived
        and session.summary.calls >= facts.options.min_calls
        and session.is_unfinished(facts.is_running(session))
    ]


def _notable(facts: AppFacts) -> Iterator[Finding]:
    sessions = facts.sessions.sessions
    by_id = {session.id: session for session in sessions}

    def top(session: Session) -> Session:
        for _ in range(len(by_id)):
            if not session.header.is_child or session.header.parent_session not in by_id:
                break
            session = by_id[session.header.parent_session]
        return session

    for session in filter(facts.is_running, sessions):
        yield _running(top(session), facts.holder_of(session.log, session.summary.last_turn_at))
    for session in unfinished_sessions(facts):
        text = msg(
            "{session} is unfinished: {how}, after {calls} calls",
            session=session.name,
            how=how_it_ended(session),
            calls=session.summary.calls,
        )
        yield _glance("session-unfinished", session, text, Weight.NEEDS_YOU)
    since = facts.recent_since
    for session in (session for session in sessions if session.log.written_at >= since):
        text = msg("{session} was active {when}", session=top(session).name, when=Ago(session.log.written_at))
        yield _glance("session-recent", top(session), text, Weight.QUIET)


def _unread(facts: AppFacts) -> Iterator[Finding]:
    for problem in facts.listing.problems:
        yield not_checked("sessions", msg("Sessions"), problem, str(problem.values))
    for log, cause in facts.sessions.unreadable:
        yield not_checked("session", msg("Session {id}", id=log.short_id), cause, log.id)
    if newer := sum(session.is_newer_format for session in facts.sessions.sessions):
        cause = plural(
            "{n} log is in a newer format than Closeout knows, and was read as well as possible",
            "{n} logs are in a newer format than Closeout knows, and were read as well as possible",
            newer,
        )
        yield not_checked("session-format", msg("Sessions"), cause)


def _archive_list(facts: AppFacts) -> Iterator[Finding]:
    _ = facts.archived
    yield from ()


def check(facts: AppFacts) -> Iterator[Finding]:
    named: dict[str, Finding] = {}
    for finding in _notable(facts):
        named.setdefault(finding.subject, finding)
    yield from named.values()
    yield from (unread := list(_unread(facts)))
    yield from guarded("archive-list", msg("Which sessions are archived"), _archive_list(facts))
    if not facts.listing.logs and not unread:
        places: tuple[Path, ...] = tuple(facts.session_folders)
        yield Finding("no-sessions", Group.SKIPPED, msg("No sessions were found. Looked in {places}", places=places))
    elif not named and not unread and (scanned := len(facts.sessions.sessions)):
        text = plural(
            "The newest session is not running, unfinished or recent",
            "None of the {n} newest sessions is running, unfinished or recent",
            scanned,
        )
        yield Finding("sessions-quiet", Group.FINE, text)


def counts(facts: AppFacts) -> dict[str, int]:
    logs, since = facts.listing.logs, facts.recent_since
    return {
        "total": len(logs),
        "recent": sum(log.written_at >= since for log in logs),
        "open": len(unfinished_sessions(facts)),
        "scanned": min(len(logs), facts.options.max_sessions),
    }
