"""`closeout [session]`, `handoff`, `report` and `app`. As with dsh-closeout, each accepts the others' options."""

import argparse
import os
from pathlib import Path

from msgspec.structs import replace

from tray_app import __version__
from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, number, options_of
from tray_app.model import rendering
from tray_app.model.options import NEWEST, DocumentOptions, SessionOptions
from tray_app.model.problems import Problem, Refused, cause_of
from tray_app.model.reports import AppReport, ProfileReport, SessionReport
from tray_app.model.text import msg, tr
from tray_app.service import Service, with_sandbox_hint


def add_options(parser: Parser, name: str) -> None:
    parser.add_argument("--version", action="version", version=__version__, help=argparse.SUPPRESS)
    parser.flag("--strict", help=tr("exit with 1 unless the verdict is the safe one and every check could be made"))
    parser.flag("--explain", help=tr("print the sources, rules and values in force"))
    add = parser.group(tr("rules"))
    add("--local", metavar="DIR", help=tr("also run this workspace's own gate scripts"))
    add("--min-calls", type=number(int), default=50, metavar="N", help=tr("shorter sessions never count as unfinished"))
    add = parser.group(tr("the session"), name != "app")
    add("--session", metavar="ID", help=tr("an id or a unique part of one (default: $DSH_SESSION_ID, else the newest)"))
    add("--cwd-from-session", action="store_true", help=tr("check the folder that the session recorded"))
    add("--repo", "--repos", action="extend", nargs="+", default=[], metavar="DIR", help=tr("repositories to check"))
    add("--temp", action="extend", nargs="+", default=[], metavar="DIR", help=tr("scratch folders (default: ./tmp)"))
    add("--hours", type=number(float, True), metavar="N", help=tr("count everything that changed in this window"))
    add("--handoffs", default="", metavar="DIR", help=tr("the ledger of handoffs"))
    add("--threshold", type=number(int, True), default=300, metavar="N", help=tr("more calls than this need a handoff"))
    add("--token-threshold", type=number(int), default=0, metavar="N", help=tr("more tokens than this need a handoff"))
    add("--days", type=number(float), metavar="N", help=tr("accepted, without effect"))
    add = parser.group(tr("documents"), name != "app")
    add("--handoff", action="store_true", help=tr("write a handoff"))
    add("--by-agent", action="store_true", help=tr("have the session's own agent fill it in"))
    add("--yes", "-y", action="store_true", help=tr("go ahead without asking"))
    add("--task", default="", metavar="NAME", help=tr("the handoff's name"))
    add("--report", action="store_true", help=tr("print a closing report"))
    add("--report-out", default="", metavar="FILE", help=tr("write the report there, relative to the workspace's root"))
    add("--dry-run", action="store_true", help=tr("print the document instead of writing it"))
    add("--force", action="store_true", help=tr("overwrite an existing document"))
    add = parser.group(tr("sessions and restarts"), name == "app")
    add("--restart-dir", metavar="DIR", help=tr("the folder of the restart markers"))
    add("--recent-minutes", type=number(float), default=15, metavar="N", help=tr("how long a session counts as recent"))
    add("--max-sessions", type=number(int), default=20, metavar="N", help=tr("how many of the newest sessions to read"))
    parser.add_profile_options(name == "app")


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = {
        "app": tr("What would a quit interrupt or leave behind, and will DSH start again?"),
        "session": tr("What would be lost if this session were deleted?"),
        "handoff": tr("Check the session, and write a handoff into its workspace's ledger."),
        "report": tr("Check the session, and print a closing report."),
    }[name]
    add_options(parser, name)


def show(
    arguments: argparse.Namespace,
    report: AppReport | ProfileReport | SessionReport,
    extra: dict[str, object] | None = None,
    note: object = None,
) -> int:
    """Returns the exit code."""
    if arguments.json:
        output.document(rendering.as_json(report) | (extra or {}))
    else:
        output.lines(rendering.as_lines(report))
        for paragraph in filter(None, ("\n".join(rendering.explanation_lines(report)), note)):
            output.say(f"\n{paragraph}")
    return int(arguments.strict and not report.is_safe)


def _session(service: Service, arguments: argparse.Namespace, wanted: DocumentOptions) -> int:
    options = SessionOptions(
        cwd=arguments.cwd or Path.cwd(),
        session=(arguments.session or os.environ.get("DSH_SESSION_ID", "")).strip() or NEWEST,
        repos=tuple(arguments.repo),
        temp=tuple(arguments.temp),
        **{
            name: getattr(arguments, name)
            for name in ("cwd_from_session", "hours", "handoffs", "threshold", "token_threshold")
        },
    )
    options = replace(options, cwd_from_session=True) if arguments.by_agent and not arguments.cwd else options
    view = service.check_session(options, wanted)
    if arguments.by_agent:
        answers = prompt.Answers(arguments.json, arguments.yes, dry_run=arguments.dry_run)
        return prompt.perform_each(service, view.by_agent, answers)
    if not (wanted.handoff or wanted.report):
        return show(arguments, view.report)
    document: dict[str, object] = {"kind": "handoff" if wanted.handoff else "report", "path": None, "written": False}
    try:
        plan = view.document.plan()
        document |= {"kind": plan.kind, "path": plan.path, "text": plan.text}
        if arguments.dry_run or plan.path is None:
            if plan.kind == "handoff" or arguments.json:
                return show(arguments, view.report, {"document": document}, plan.text.rstrip())
            output.say("\n".join([plan.text.rstrip(), *rendering.explanation_lines(view.report)]))  # to be redirected
            return int(arguments.strict and not view.report.is_safe)
        result = prompt.perform(service, view.document, prompt.Answers(arguments.json), plan)
        if not (result).outcome.succeeded:
            raise Refused(result.detail)
    except (Problem, OSError) as error:
        cause = with_sandbox_hint(cause_of(error))
        note = msg("Nothing was written: {cause}", cause=cause)
        return show(arguments, view.report, {"document": document | {"error": cause}}, note) or 1
    after = service.check_session(options, wanted).report
    return show(arguments, after, {"document": document | {"written": True}}, result.text)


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
        return _session(service, arguments, wanted)
    if wanted.handoff or wanted.report:
        note = msg("Handoffs and reports are about one session: run `closeout handoff` or `closeout report`.")
        return show(arguments, service.check_app(), {"note": note}, note)
    return show(arguments, service.check_app())
