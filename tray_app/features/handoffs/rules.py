"""Checks whether the session needs a handoff, and whether it has one."""

from collections.abc import Iterator
from datetime import datetime

from tray_app.dsh.session_facts import SessionFacts
from tray_app.dsh.sessions import Session
from tray_app.engine.checks import Check
from tray_app.engine.jobs import attempt
from tray_app.features.handoffs.ledger import handoffs, workspace
from tray_app.model.details import HandoffDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, unchecked
from tray_app.model.pages import HandoffForm
from tray_app.model.text import Message, msg

MISSING = Kind(
    "handoff-missing",
    Group.MUST,
    msg("A handoff is needed, and {ledger} has none for this session"),
    topic=Topic.HANDOFF,
)
WRITTEN = Kind("handoff", Group.FINE, msg("The handoff is written: {path}"))
NOT_NEEDED = Kind("handoff-not-needed", Group.FINE, msg("No handoff is needed"))
UNKNOWN = Kind(
    "handoff-unknown", Group.SKIPPED, msg("Without the session, Closeout cannot tell whether a handoff is needed")
)
LEDGER_UNCHECKED = unchecked("ledger", msg("A document in the handoff folder"))


def calendar_days(session: Session) -> int:
    """Counts the local calendar days that the session spans, including its first and its last."""
    first = session.summary.first_turn_at or session.header.created_at
    last = session.summary.last_event_at
    try:
        first_day = datetime.fromtimestamp(first / 1000).date()
        last_day = datetime.fromtimestamp(last / 1000).date()
        return max(1, (last_day - first_day).days + 1)
    except (ValueError, OverflowError, OSError):
        return 1


def reasons(facts: SessionFacts) -> Iterator[Message]:
    """Yields each reason why the session needs a handoff."""
    session = facts.session
    options = facts.options
    summary = session.summary
    if session.header.is_child or not (summary.calls or summary.turns):
        return
    is_substantial = summary.calls >= facts.dsh.options.min_calls
    if summary.calls > options.threshold:
        yield msg("{calls} tool calls, more than {limit}", calls=summary.calls, limit=options.threshold)
    is_unfinished = session.is_unfinished(summary.turn_open and facts.dsh.is_running(session))
    if session.is_too_long or (is_substantial and is_unfinished):
        yield session.how_it_ended
    elif is_substantial and calendar_days(session) > 1 and (summary.turn_open or summary.last_turn_end is None):
        yield msg("it spans {days} days and is not finished", days=calendar_days(session))
    if summary.goal == "blocked":
        yield msg("its goal is blocked")
    if 0 < options.token_threshold < summary.max_tokens:
        yield msg(
            "its context reached {tokens} tokens, more than {limit}",
            tokens=summary.max_tokens,
            limit=options.token_threshold,
        )


def _missing_handoff(facts: SessionFacts, session: Session, needed_because: tuple[Message, ...]) -> Finding:
    """Returns the finding for a missing handoff, with the command that writes it or has its skeleton filled in."""
    ledger = workspace(facts).ledger
    command = ["closeout", "handoff", "--session", session.id, "--cwd", str(facts.cwd)]
    if facts.options.handoffs:
        command += ["--handoffs", str(ledger)]
    if facts.dsh.options.sessions_dir:
        command += ["--sessions-dir", str(facts.dsh.options.sessions_dir)]
    text = None
    skeleton = attempt(lambda: handoffs(facts).handoff_of(session.id, as_skeleton=True), None)
    if skeleton:
        text = msg("A handoff is needed, and nobody has filled in {path}", path=skeleton)
        command.append("--by-agent")
    return MISSING.found(step=NextStep(tuple(command), HandoffForm()), text=text, details=needed_because, ledger=ledger)


def _rule(facts: SessionFacts) -> Iterator[Finding]:
    session = facts.readable_session
    if session is None:
        has_no_sessions = attempt(lambda: facts.has_no_sessions_yet, False)
        yield NOT_NEEDED.found() if has_no_sessions else UNKNOWN.found()
        return
    needed_because = tuple(reasons(facts))
    if not needed_because:
        yield NOT_NEEDED.found()
        return
    handoff = attempt(lambda: handoffs(facts).handoff_of(session.id), None)
    if handoff:
        yield WRITTEN.found(path=handoff)
        return
    yield _missing_handoff(facts, session, needed_because)
    yield from LEDGER_UNCHECKED.each(handoffs(facts).problems)


def _explain(facts: SessionFacts) -> Message:
    return msg(
        "A handoff is needed above {threshold} calls (--threshold); from {calls} calls (--min-calls) if unfinished; "
        "if the goal is blocked; or above {tokens} tokens (--token-threshold; 0 is off). "
        "Ledger: {ledger} (--handoffs, else handoffs/ in the root {root}, else in DSH's home).",
        threshold=facts.options.threshold,
        calls=facts.dsh.options.min_calls,
        tokens=facts.options.token_threshold,
        ledger=attempt(lambda: workspace(facts).ledger, "-"),
        root=attempt(lambda: facts.root, "-"),
    )


CHECK = Check(unchecked("handoff", msg("The handoff")), _rule, _explain)


def details(facts: SessionFacts) -> HandoffDetails:
    needed_because = attempt(lambda: list(reasons(facts)), [])
    exists = attempt(lambda: handoffs(facts).handoff_of(facts.session.id) is not None, False)
    ledger = attempt(lambda: workspace(facts).ledger, None)
    return HandoffDetails(needed=bool(needed_because), reasons=needed_because, exists=exists, dir=ledger)
