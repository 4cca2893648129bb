"""The check of one session: may it be archived or deleted?"""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tray_app.checks import gates, handoff, repositories, scratch_files, sources, trials
from tray_app.checks.dsh_facts import Readers
from tray_app.checks.ownership import SLACK_MS
from tray_app.checks.session_facts import Disk, SessionFacts, SessionOptions, same_tree
from tray_app.checks.sessions import check_step
from tray_app.checks.sources import attempt, not_checked
from tray_app.checks.workspaces import SessionEntry
from tray_app.report import Finding, Group, Report, Scope, Step
from tray_app.text import Ago, Message, msg, plural

STILL_RUNNING = "still-running"


def _check_identity(facts: SessionFacts) -> Iterator[Finding]:
    session = facts.session
    recorded, resolve = session.header.cwd, facts.readers.resolve
    again = Step(check_step(session.id).command)  # only to copy: this is the check that its button opens
    if recorded and not same_tree(resolve(recorded), resolve(str(facts.cwd))):
        text = msg("This session worked in {recorded}, not in {cwd}", recorded=Path(recorded), cwd=facts.cwd)
        yield Finding("other-directory", Group.GLANCE, text, again)
    # An agent that checks its own session is always in the middle of a turn.
    if session.id != os.environ.get("DSH_SESSION_ID") and facts.is_running(session):
        yield Finding(STILL_RUNNING, Group.GLANCE, msg("Its turn is still running, so it may change more"), again)
    if session.is_newer_format:
        cause = msg("its log is in a newer format than Closeout knows, and was read as well as possible")
        yield not_checked("session-format", msg("The session"), cause)
    for problem in () if facts.options.hours else facts.family.problems:
        yield not_checked("subagent", msg("What its subagents wrote"), problem, str(problem.values))


CHECKS = [
    ("session", msg("The session"), _check_identity),
    ("repositories", msg("Repositories"), repositories.check),
    ("scratch", msg("Scratch files"), scratch_files.check),
    ("handoff", msg("The handoff"), handoff.check),
    (
        "trials",
        msg("Trial plugins"),
        lambda facts: trials.check(facts, facts.session.id) if facts.readable_session else iter(()),
    ),
    ("gates", msg("Workspace gates"), lambda facts: gates.check(facts.gate_folder)),
]


def _about(facts: SessionFacts) -> Message:
    if (session := facts.readable_session) is None:
        return msg("No session could be read")
    name = msg("{name} · {id}", name=session.name, id=session.log.short_id) if session.summary.title else session.name
    return plural(
        "{name} · {n} call · {tokens}k tokens · last active {when}",
        "{name} · {n} calls · {tokens}k tokens · last active {when}",
        session.summary.calls,
        name=msg("{name} (guessed: the newest)", name=name) if facts.is_guessed else name,
        tokens=round(session.summary.max_tokens / 1000),
        when=Ago(session.summary.last_event_at or session.log.written_at),
    )


def _session_json(facts: SessionFacts) -> dict[str, object]:
    if (session := facts.readable_session) is None:
        unknown = dict.fromkeys(
            ("calls", "turns", "span", "first", "last", "segStart", "cwd", "title", "maxTotalTokens")
        )
        return {"sessionInfo": {"id": facts.options.session, "guessed": facts.is_guessed, **unknown}, "session": None}
    summary, header = session.summary, session.header
    cut_off = summary.turn_open and not facts.is_running(session)
    return {
        "sessionInfo": {
            "id": session.id,
            "guessed": facts.is_guessed,
            "calls": summary.calls,
            "turns": summary.turns,
            "span": handoff.calendar_days(session),
            "first": int(header.created_at),
            "last": int(summary.last_event_at or header.created_at),
            "segStart": summary.first_turn_at and int(summary.first_turn_at),
            "cwd": header.cwd,
            "title": summary.title,
            "maxTotalTokens": summary.max_tokens,
        },
        "session": {
            "id": session.id,
            "lastReason": "interrupted" if cut_off else summary.last_turn_end,
            "turnOpen": summary.turn_open,
            "goalBlocked": summary.goal == "blocked",
            "depth": header.delegation_depth,
            "parent": header.parent_session,
        },
    }


def _start_scanning(facts: SessionFacts) -> None:
    for real in filter(None, facts.scratch_folders.values()):
        facts.disk.scratch(real, facts.since - SLACK_MS)


def check_session(facts: SessionFacts) -> Report:
    facts.start("main_repositories", "ownership")
    attempt(lambda: _start_scanning(facts), None)
    findings = sources.run(CHECKS, facts)
    facts.disk.activities.save()
    workspace = attempt(lambda: facts.workspace, None)
    data = {
        "scope": "session",
        "cwd": str(facts.cwd),
        "hours": facts.hours,
        "repos": facts.repos_json,
        "temp": facts.temp_json,
        **_session_json(facts),
        "handoff": handoff.as_json(facts),
        "workspace": workspace
        and {"root": str(workspace.root), "ledger": str(workspace.ledger), "shape": workspace.shape},
    }
    return Report(Scope.SESSION, findings, facts.now, _about(facts), data)


def check_each(
    sessions: list[SessionEntry], options: SessionOptions, readers: Readers
) -> Iterator[tuple[SessionEntry, Report]]:
    """Oldest first, so that the first scan of the scratch folder serves the others."""
    disk = Disk()
    for entry in reversed(sessions):
        facts = SessionFacts(replace(options, session=entry.id, cwd_from_session=True), readers, disk)
        report = check_session(facts)
        facts.release()
        yield entry, report
    disk.activities.release()
