"""Checks that this is the session that the user meant, and that all of it could be read."""

import os
from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts, same_tree
from tray_app.engine.checks import Check
from tray_app.features import attribution, hosts
from tray_app.features.sessions.rules import FORMAT_UNCHECKED, NO_SESSIONS, failed_turn, interrupted_turn
from tray_app.model.findings import Finding, Group, Kind, NextStep, Weight, check_step, unchecked
from tray_app.model.text import Message, msg

OTHER_DIRECTORY = Kind("other-directory", Group.GLANCE, msg("This session worked in {recorded}, not in {cwd}"))
STILL_RUNNING = Kind(
    "still-running", Group.GLANCE, msg("Its turn is still running, so it may change more"), Weight.WORK
)
SUBAGENT_UNCHECKED = unchecked("subagent", msg("What its subagents wrote"))


def _rule(facts: SessionFacts) -> Iterator[Finding]:
    if facts.has_no_sessions_yet:
        yield NO_SESSIONS.found(places=tuple(facts.dsh.session_folders))
        return
    session = facts.session
    recorded_cwd = facts.dsh.moved.new_place(session.header.cwd) if session.header.cwd else None
    resolve = facts.dsh.readers.resolve
    if recorded_cwd and not same_tree(resolve(recorded_cwd), resolve(str(facts.cwd))):
        yield OTHER_DIRECTORY.found(step=check_step(session.id), recorded=Path(recorded_cwd), cwd=facts.cwd)
    # An agent that checks its own session is always in the middle of a turn.
    if session.id != os.environ.get("DSH_SESSION_ID"):
        if facts.dsh.is_running(session) or facts.dsh.runs_external_subagent(session):
            yield STILL_RUNNING.found(step=NextStep(("closeout", "open"), hosts.OpenDsh(facts.dsh, session=session.id)))
        if not session.header.is_child and facts.dsh.is_interrupted(session):
            yield interrupted_turn(session, facts.dsh)
        if not session.header.is_child and session.has_failed:
            yield failed_turn(session, facts.dsh)
    if session.is_newer_format:
        cause = msg("its log has a newer format than Closeout knows, so parts of it may have been missed")
        yield FORMAT_UNCHECKED.failed(cause)
    if not facts.options.hours:
        yield from SUBAGENT_UNCHECKED.each(attribution.family(facts).problems)


def _explain(facts: SessionFacts) -> Message:
    return msg(
        "Session: --session, else $DSH_SESSION_ID, else the newest in {dirs} (--sessions-dir).",
        dirs=tuple(facts.dsh.session_folders),
    )


CHECK = Check(unchecked("session", msg("The session")), _rule, _explain)
