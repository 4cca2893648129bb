"""`closeout [session]`, `handoff`, `report` and `app`. As with dsh-closeout, each accepts the others' options."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app import __version__
from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, number, options_of
from tray_app.model import rendering
from tray_app.model.actions import Action, Progress
from tray_app.model.options import NEWEST, DocumentOptions, SessionOptions
from tray_app.model.problems import Problem, cause_of
from tray_app.model.reports import AppReport, ProfileReport, SessionReport
from tray_app.model.text import Message, msg, tr
from tray_app.model.views import DocumentPlan
from tray_app.service import Service, with_sandbox_hint


def add_options(parser: Parser, name: str) -> None:
    """Adds the options of all four subcommands. The help lists only those that apply to the subcommand `name`."""
    parser.add_argument("--version", action="version", version=__version__, help=argparse.SUPPRESS)
    parser.flag("--strict", help=tr("exit with 1 unless the result is safe and every check worked"))
    parser.flag("--explain", help=tr("print the sources, rules and values in force"))
    add = parser.group(tr("rules"))
    add("--local", metavar="DIR", help=tr("also run this workspace's own gate scripts"))
    add(
        "--min-calls",
        type=number(int),
        default=50,
        metavar="N",
        help=tr("a session with fewer tool calls never counts as unfinished"),
    )
    _add_session_options(parser, is_listed=name != "app")
    _add_document_options(parser, is_listed=name != "app")
    _add_app_options(parser, is_listed=name == "app")


def _add_session_options(parser: Parser, is_listed: bool) -> None:
    add = parser.group(tr("the session"), is_listed)
    add("--session", metavar="ID", help=tr("an id or a unique part of one (default: $DSH_SESSION_ID, else the newest)"))
    add("--cwd-from-session", action="store_true", help=tr("check the folder that the session recorded"))
    add("--repo", "--repos", action="extend", nargs="+", default=[], metavar="DIR", help=tr("repositories to check"))
    add("--temp", action="extend", nargs="+", default=[], metavar="DIR", help=tr("scratch folders (default: ./tmp)"))
    add(
        "--hours",
        type=number(float, above_zero=True),
        metavar="N",
        help=tr("count everything that changed in this many hours"),
    )
    add("--handoffs", default="", metavar="DIR", help=tr("the folder for handoffs"))
    add(
        "--threshold",
        type=number(int, above_zero=True),
        default=300,
        metavar="N",
        help=tr("a session with more tool calls than this needs a handoff"),
    )
    add(
        "--token-threshold",
        type=number(int),
        default=0,
        metavar="N",
        help=tr("a session with more tokens than this needs a handoff"),
    )
    add("--days", type=number(float), metavar="N", help=tr("is accepted, but has no effect"))


def _add_document_options(parser: Parser, is_listed: bool) -> None:
    add = parser.group(tr("documents"), is_listed)
    add("--handoff", action="store_true", help=tr("write a handoff"))
    add("--by-agent", action="store_true", help=tr("ask the session's agent to fill it in"))
    add("--yes", "-y", action="store_true", help=tr("do not ask for confirmation"))
    add("--task", default="", metavar="NAME", help=tr("the handoff's name"))
    add("--report", action="store_true", help=tr("print a closing report"))
    add("--report-out", default="", metavar="FILE", help=tr("write the report there, relative to the workspace's root"))
    add("--dry-run", action="store_true", help=tr("print the document instead of writing it"))
    add("--force", action="store_true", help=tr("overwrite an existing document"))


def _add_app_options(parser: Parser, is_listed: bool) -> None:
    add = parser.group(tr("sessions and restarts"), is_listed)
    add("--restart-dir", metavar="DIR", help=tr("the folder of the restart markers"))
    add("--recent-minutes", type=number(float), default=15, metavar="N", help=tr("how long a session counts as recent"))
    add("--max-sessions", type=number(int), default=20, metavar="N", help=tr("how many of the newest sessions to read"))
    parser.add_profile_options(is_listed)


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = {
        "app": tr("What would a quit interrupt or leave behind, and will DSH start again?"),
        "session": tr("What would be lost if this session were deleted?"),
        "handoff": tr("Check the session, and write a handoff into the handoff folder of its workspace."),
        "report": tr("Check the session, and print a closing report."),
    }[name]
    add_options(parser, name)


def show(
    arguments: argparse.Namespace,
    report: AppReport | ProfileReport | SessionReport,
    extra: Mapping[str, object] | None = None,
    note: object = None,
) -> int:
    """Prints the report and returns the exit code. `extra` is added to the JSON, and `note` to the text."""
    if arguments.json:
        output.document(rendering.as_json(report) | dict(extra or {}))
    else:
        output.lines(rendering.as_lines(report))
        explanation = "\n".join(rendering.explanation_lines(report))
        if explanation:
            output.say(f"\n{explanation}")
        if note:
            output.say(f"\n{note}")
    return int(arguments.strict and not report.is_safe)


class _Document(Struct, frozen=True):
    """A handoff or a report that was asked for, and what became of it."""

    kind: str
    path: Path | None = None
    text: str = ""
    is_written: bool = False
    error: Message | None = None

    def as_json(self) -> dict[str, object]:
        content: dict[str, object] = {"kind": self.kind, "path": self.path, "written": self.is_written}
        if self.text:
            content["text"] = self.text
        if self.error:
            content["error"] = self.error
        return content

    def as_text(self) -> str:
        if self.error:
            return tr("Nothing was written: {cause}", cause=self.error)
        if self.is_written:
            return tr("Written: {path}", path=str(self.path))
        return self.text.rstrip()


def _session_options(arguments: argparse.Namespace) -> SessionOptions:
    return SessionOptions(
        cwd=arguments.cwd or Path.cwd(),
        session=(arguments.session or os.environ.get("DSH_SESSION_ID", "")).strip() or NEWEST,
        cwd_from_session=arguments.cwd_from_session or (arguments.by_agent and not arguments.cwd),
        repos=tuple(arguments.repo),
        temp=tuple(arguments.temp),
        hours=arguments.hours,
        handoffs=arguments.handoffs,
        threshold=arguments.threshold,
        token_threshold=arguments.token_threshold,
    )


def _make_document(service: Service, kind: str, action: Action[DocumentPlan], dry_run: bool) -> _Document:
    """Writes the document, unless this is a dry run or it has no path."""
    document = _Document(kind)
    try:
        plan = action.plan()
    except (Problem, OSError) as error:
        return replace(document, error=with_sandbox_hint(cause_of(error)))
    document = replace(document, path=plan.path, text=plan.text)
    if dry_run or plan.path is None:
        return document
    result = service.run(action, plan, Progress(), is_fresh=True)
    if not result.outcome.succeeded:
        return replace(document, error=with_sandbox_hint(result.detail))
    return replace(document, is_written=True)


def _show_documents(arguments: argparse.Namespace, report: SessionReport, documents: list[_Document]) -> int:
    first = documents[0]
    is_unwritten_report = first.kind == "report" and not first.is_written and not first.error
    if is_unwritten_report and not arguments.json:
        # The closing report is printed by itself, so that the output can be redirected into a file.
        output.say("\n".join([first.as_text(), *rendering.explanation_lines(report)]))
        return int(arguments.strict and not report.is_safe)
    extra = {"document": first.as_json(), "documents": [document.as_json() for document in documents]}
    note = "\n\n".join(document.as_text() for document in documents)
    code = show(arguments, report, extra, note)
    return 1 if any(document.error for document in documents) else code


def _check_session(service: Service, arguments: argparse.Namespace, wanted: DocumentOptions) -> int:
    options = _session_options(arguments)
    view = service.check_session(options, wanted)
    if arguments.by_agent:
        answers = prompt.Answers(arguments.json, arguments.yes, dry_run=arguments.dry_run)
        return prompt.perform_each(service, view.by_agent, answers)
    documents = []
    if wanted.handoff:
        documents.append(_make_document(service, "handoff", view.handoff, arguments.dry_run))
        if wanted.report and documents[0].is_written:
            view = service.check_session(options, wanted)
    if wanted.report:
        documents.append(_make_document(service, "report", view.closing_report, arguments.dry_run))
    if not documents:
        return show(arguments, view.report)
    if any(document.is_written for document in documents):  # A new document can change the verdict.
        view = service.check_session(options, wanted)
    return _show_documents(arguments, view.report, documents)


def run(arguments: argparse.Namespace) -> int:
    service = Service(options_of(arguments))
    wanted = DocumentOptions(
        handoff=arguments.handoff or arguments.name == "handoff",
        report=bool(arguments.report or arguments.report_out or arguments.name == "report"),
        task=arguments.task,
        out=arguments.report_out,
        overwrite=arguments.force,
    )
    if arguments.name != "app":
        return _check_session(service, arguments, wanted)
    if wanted.handoff or wanted.report:
        note = msg("Handoffs and reports are about one session: run `closeout handoff` or `closeout report`.")
        return show(arguments, service.check_app(), {"note": note}, note)
    return show(arguments, service.check_app())
