"""Checks one session, to tell whether it is safe to archive or delete."""

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.dsh.sessions import Session
from tray_app.engine.checks import run_all
from tray_app.engine.jobs import attempt
from tray_app.features import attribution, gates, handoffs, trials, work
from tray_app.features.sessions import identity, reopening_rules
from tray_app.model.details import SessionDetails, SessionInfo, SessionState, WorkspaceDetails
from tray_app.model.options import DocumentOptions
from tray_app.model.reports import SessionReport
from tray_app.model.text import Ago, Message, msg, plural
from tray_app.model.views import SessionView

CHECKS = (
    identity.CHECK,
    reopening_rules.SESSION_CHECK,
    work.REPOSITORIES_CHECK,
    work.SCRATCH_CHECK,
    work.OUTSIDE_GIT_CHECK,
    handoffs.CHECK,
    trials.SESSION_CHECK,
    gates.SESSION_CHECK,
)


def _headline(facts: SessionFacts) -> Message:
    """Returns the line that names the session at the top of its report."""
    session = facts.readable_session
    if session is None:
        return msg("No session could be read")
    name = msg("{name} · {id}", name=session.name, id=session.log.short_id) if session.summary.title else session.name
    return plural(
        "{name} · {n} call · {tokens}k tokens · last active {when}",
        "{name} · {n} calls · {tokens}k tokens · last active {when}",
        session.summary.calls,
        name=msg("{name} (the newest session)", name=name) if facts.is_guessed else name,
        tokens=round(session.summary.max_tokens / 1000),
        when=Ago(session.summary.last_event_at or session.log.written_at),
    )


def _info(facts: SessionFacts) -> SessionInfo:
    session = facts.readable_session
    if session is None:
        return SessionInfo(facts.options.session, facts.is_guessed)
    summary = session.summary
    header = session.header
    return SessionInfo(
        session.id,
        facts.is_guessed,
        calls=summary.calls,
        turns=summary.turns,
        span=handoffs.calendar_days(session),
        first=int(header.created_at),
        last=int(summary.last_event_at or header.created_at),
        seg_start=None if summary.first_turn_at is None else int(summary.first_turn_at),
        cwd=header.cwd,
        title=summary.title,
        max_total_tokens=summary.max_tokens,
    )


def _state(session: Session, dsh: DshFacts) -> SessionState:
    summary = session.summary
    header = session.header
    reason = "interrupted" if summary.turn_open and not dsh.is_running(session) else summary.last_turn_end
    return SessionState(
        id=session.id,
        last_reason=reason,
        turn_open=summary.turn_open,
        goal_blocked=summary.goal == "blocked",
        depth=header.delegation_depth,
        parent=header.parent_session,
    )


def check_session(facts: SessionFacts) -> SessionReport:
    findings = run_all(CHECKS, facts)
    session = facts.readable_session
    workspace = attempt(lambda: handoffs.workspace(facts), None)
    details = SessionDetails(
        cwd=facts.cwd,
        hours=facts.hours,
        repos=attempt(lambda: work.repository_findings(facts).details, []),
        temp=attempt(lambda: work.scratch_findings(facts).items, []),
        session_info=_info(facts),
        session=_state(session, facts.dsh) if session else None,
        handoff=handoffs.details(facts),
        workspace=WorkspaceDetails(workspace.root, workspace.ledger, workspace.shape) if workspace else None,
    )
    explanation = tuple(check.explanation(facts) for check in CHECKS) if facts.dsh.options.explain else ()
    return SessionReport(
        findings=findings, checked_at=facts.now, about=_headline(facts), explanation=explanation, details=details
    )


def view_session(facts: SessionFacts, document: DocumentOptions) -> SessionView:
    """Checks the session, and returns its report with the actions that write a handoff or a report for it."""
    report = check_session(facts)
    attribution.disk(facts.dsh).activities.save()
    runs_gates = attempt(lambda: gates.gate_folder(facts) is not None, False)
    has_gates = runs_gates or attempt(lambda: gates.has_gates(facts), False)
    handoff = handoffs.WriteDocument(facts, report, document, is_handoff=True)
    return SessionView(
        report=report,
        closing_report=handoffs.WriteDocument(facts, report, document, is_handoff=False),
        has_gates=has_gates,
        runs_gates=runs_gates,
        handoff=handoff,
        by_agent=handoffs.HandoffByAgent(handoff),
    )
