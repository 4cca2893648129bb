"""The document that a session check was asked to make."""

import argparse

from msgspec import Struct

from tray_app.actions import documents
from tray_app.checks.session_facts import SessionFacts
from tray_app.problems import Problem, cause_of
from tray_app.report import Report
from tray_app.text import tr


class Made(Struct):
    note: str
    json: dict[str, object]
    stands_alone: bool = False


def make(arguments: argparse.Namespace, facts: SessionFacts, report: Report) -> Made | None:
    wants_handoff = arguments.handoff or arguments.scope == "handoff"
    wants_report = arguments.report or arguments.report_out or arguments.scope == "report"
    if not (wants_handoff or wants_report):
        return None
    json: dict[str, object] = {"kind": "handoff" if wants_handoff else "report", "path": None, "written": False}
    try:
        if wants_handoff and (not wants_report or facts.workspace.has_own_ledger):  # one document for each workspace
            document = documents.handoff(facts, report, arguments.task)
        else:
            document = documents.closing_report(facts, report, arguments.report_out, arguments.task)
        json |= {"kind": document.kind, "path": document.path, "text": document.text}
        if arguments.dry_run or document.path is None:
            return Made(document.text.rstrip(), json, stands_alone=document.kind == "report")
        documents.write(document, arguments.force)
    except (Problem, OSError) as error:
        return Made(tr("Nothing was written: {cause}", cause=cause_of(error)), json | {"error": cause_of(error)})
    return Made(tr("Written: {path}", path=str(document.path)), json | {"written": True})
