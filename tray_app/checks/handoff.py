"""Does the session need a handoff, and has it one?"""

from collections.abc import Iterator
from datetime import datetime

from tray_app.checks.session_facts import SessionFacts
from tray_app.checks.sessions import how_it_ended
from tray_app.checks.sources import attempt, not_checked
from tray_app.dsh.sessions import Session
from tray_app.report import MISSING_HANDOFF, Action, Finding, Group, Step
from tray_app.text import Message, msg


def calendar_days(session: Session) -> int:
    first, last = session.summary.first_turn_at or session.header.created_at, session.summary.last_event_at
    try:
        return max(
            1, (datetime.fromtimestamp(last / 1000).date() - datetime.fromtimestamp(first / 1000).date()).days + 1
        )
    except (ValueError, OverflowError, OSError):
        return 1


def reasons(facts: SessionFacts) -> Iterator[Message]:
    session, options = facts.session, facts.options
    summary = session.summary
    if session.header.is_child or not (summary.calls or summary.turns):
        return
    is_substantial = summary.calls >= options.min_calls
    if summary.calls > options.threshold:
        yield msg("{calls} tool calls, more than {limit}", calls=summary.calls, limit=options.threshold)
    if is_substantial and session.is_unfinished(summary.turn_open and facts.is_running(session)):
        yield how_it_ended(session)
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


def check(facts: SessionFacts) -> Iterator[Finding]:
    if (session := facts.readable_session) is None:
        yield Finding(
            "handoff-unknown", Group.SKIPPED, msg("Whether a handoff is needed cannot be told without the session")
        )
        return
    if not (why := tuple(reasons(facts))):
        yield Finding("handoff-not-needed", Group.FINE, msg("No handoff is needed"))
    elif handoff := attempt(lambda: facts.handoffs.handoff_of(session.id), None):
        yield Finding("handoff", Group.FINE, msg("The handoff is written: {path}", path=handoff))
    else:
        ledger = ("--handoffs", str(facts.workspace.ledger)) if facts.options.handoffs else ()
        store = ("--sessions-dir", str(facts.options.sessions_dir)) if facts.options.sessions_dir else ()
        command = ("closeout", "handoff", "--session", session.id, "--cwd", str(facts.cwd), *ledger, *store)
        text = msg("A handoff is needed, and {ledger} has none for this session", ledger=facts.workspace.ledger)
        yield Finding(MISSING_HANDOFF, Group.MUST, text, Step(command, Action.WRITE_HANDOFF), details=why)
        for problem in facts.handoffs.problems:
            yield not_checked("ledger", msg("A document in the ledger"), problem, str(problem.values))


def as_json(facts: SessionFacts) -> dict[str, object]:
    why = attempt(lambda: list(reasons(facts)), [])
    return {
        "needed": bool(why),
        "reasons": why,
        "exists": attempt(lambda: facts.handoffs.handoff_of(facts.session.id) is not None, False),
        "dir": attempt(lambda: str(facts.workspace.ledger), None),
    }
