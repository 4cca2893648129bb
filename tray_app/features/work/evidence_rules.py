"""Reports how a session's work is known, and where it could not be looked for."""

from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.jobs import attempt
from tray_app.features.attribution import (
    SessionWork,
    has_lost_command,
    ownership_of,
)
from tray_app.features.saving import dismiss_lost_command
from tray_app.features.setup import SetUp
from tray_app.features.work.risk_rules import (
    IN_DOUBT,
)
from tray_app.model.findings import Finding, Group, Kind, NextStep, unchecked
from tray_app.model.text import msg
from tray_app.model.views import Part

RECORDED = Kind("work-recorded", Group.FINE, msg("Its changes were recorded at each tool call"))
INFERRED = Kind(
    "work-inferred",
    Group.SKIPPED,
    msg("Not every tool call was recorded, so Closeout used the log to tell whose work this is"),
)
WORKSPACE_UNCHECKED = unchecked("workspace", msg("The work in {dir}"))


def _missing_workspace_findings(facts: SessionFacts) -> Iterator[Finding]:
    """Reports a session that wrote files and whose own folder is gone. Its work may have moved with the folder."""
    session = facts.readable_session
    if session is None or not session.header.cwd or not ownership_of(facts).actors:
        return
    folder = Path(facts.dsh.moved.new_place(session.header.cwd))
    if ownership_of(facts).has_written and not folder.is_dir():
        step = NextStep(("closeout", "sessions", "moved", session.id, "DIR"))
        yield WORKSPACE_UNCHECKED.failed(
            msg("the folder is gone; if you moved it, run `closeout sessions moved`"), folder, step, dir=folder
        )


def evidence_findings(facts: SessionFacts, session_works: list[SessionWork]) -> Iterator[Finding]:
    """Reports how the session's work is known: from a record, by inference, or not at all."""
    ownership = ownership_of(facts)
    yield from _missing_workspace_findings(facts)
    if has_lost_command(facts):
        text = msg("One of its commands ran in an unknown folder, and may have left work there")
        command = ("closeout", "--session", facts.session.id, "--repo", "DIR")
        hint = msg(
            "If it left nothing there, confirm that: {command}",
            command=f"closeout save --session {facts.session.id} --not-mine .",
        )
        yield IN_DOUBT.found("lost", NextStep(command, dismiss_lost_command(facts)), text=text, details=[hint])
    if ownership.actors and any(session_work.was_inferred for session_work in session_works):
        install = NextStep(("closeout", "companion", "install"), SetUp(Part.COMPANION, facts.home))
        if attempt(lambda: facts.dsh.has_current_companion[facts.home], False):
            yield INFERRED.found(
                details=[msg("Calls are recorded while the tray runs. A background job is recorded when it ends.")]
            )
        else:
            yield INFERRED.found(step=install, details=[msg("With the companion, the tray records it.")])
    elif any(actor.record.coverage for actor in ownership.actors):
        yield RECORDED.found()
