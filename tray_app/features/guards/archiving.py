"""Tells the user when a session that is archived still has something open."""

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.home import default_home
from tray_app.dsh.session_facts import SessionFacts
from tray_app.features import sessions
from tray_app.model.findings import Group, Topic
from tray_app.model.options import SessionOptions
from tray_app.model.state import Notice
from tray_app.model.text import first_few, msg

_LINES = 4


def archive_notice(session_id: str, dsh: DshFacts, is_done: bool) -> Notice | None:
    """Returns a notice if the session has something open. It runs the session check, so it takes a while.

    `is_done` says whether the session has already been archived.
    """
    facts = SessionFacts(SessionOptions(default_home(), session_id, cwd_from_session=True), dsh.fresh())
    session = facts.readable_session
    if session is None:
        return None
    report = sessions.check_session(facts)
    open_findings = report.group(Group.MUST) + report.topic(Topic.TRIALS)
    if not open_findings:
        return None
    title = (
        msg("{session} was archived, but it has unfinished items") if is_done else msg("{session} has unfinished items")
    )
    return Notice(
        title.filled(session=session.name), first_few([finding.text for finding in open_findings], _LINES), session_id
    )
