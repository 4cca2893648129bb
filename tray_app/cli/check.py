"""`closeout [session]`, `handoff`, `report` and `app`."""

import argparse
import os
from pathlib import Path

from tray_app import __version__
from tray_app.checks import rendering
from tray_app.checks.app_facts import AppFacts
from tray_app.cli import output, overview
from tray_app.cli.arguments import Parser, app_options, number, path_of
from tray_app.report import Report
from tray_app.text import tr


def _parser() -> Parser:
    parser = Parser("", overview.description(), usage="closeout [SUBCOMMAND] [OPTIONS]")
    parser.add_argument(
        "scope", nargs="?", type=overview.scope, default="session", metavar="SUBCOMMAND", help=argparse.SUPPRESS
    )
    parser.add_argument("--version", action="version", version=__version__, help=tr("print the version"))
    parser.flag("--strict", help=tr("exit with 1 unless the verdict is the safe one"))
    parser.flag("--explain", help=tr("print the sources, rules and values in force"))
    add = parser.add_argument
    add("--local", metavar="DIR", help=tr("also run this workspace's own gate scripts"))
    add("--min-calls", type=number(int), default=50, metavar="N", help=tr("shorter sessions never count as unfinished"))

    add = parser.add_argument_group("session").add_argument
    add("--session", metavar="ID", help=tr("an id or a unique part of one (default: $DSH_SESSION_ID, else the newest)"))
    add("--cwd-from-session", action="store_true", help=tr("check the folder that the session recorded"))
    add("--repo", "--repos", action="extend", nargs="+", default=[], metavar="DIR", help=tr("repositories to check"))
    add("--temp", action="extend", nargs="+", default=[], metavar="DIR", help=tr("scratch folders (default: ./tmp)"))
    add("--hours", type=number(float, True), metavar="N", help=tr("count everything that changed in this window"))
    add("--handoffs", default="", metavar="DIR", help=tr("the ledger of handoffs"))
    add("--threshold", type=number(int, True), default=300, metavar="N", help=tr("more calls than this need a handoff"))
    add("--token-threshold", type=number(int), default=0, metavar="N", help=tr("more tokens than this need a handoff"))
    add("--days", type=number(float), metavar="N", help=tr("accepted, without effect"))
    add("--handoff", action="store_true", help=tr("write a handoff"))
    add("--task", default="", metavar="NAME", help=tr("the handoff's name"))
    add("--report", action="store_true", help=tr("print a closing report"))
    add("--report-out", default="", metavar="FILE", help=tr("write the report there, relative to the workspace's root"))
    add("--dry-run", action="store_true", help=tr("print the document instead of writing it"))
    add("--force", action="store_true", help=tr("overwrite an existing document"))

    add = parser.add_argument_group("app").add_argument
    add("--restart-dir", metavar="DIR", help=tr("the folder of the restart markers"))
    add("--recent-minutes", type=number(float), default=15, metavar="N", help=tr("how long a session counts as recent"))
    add("--max-sessions", type=number(int), default=20, metavar="N", help=tr("how many of the newest sessions to read"))
    parser.add_profile_options()
    return parser


def _finish(arguments: argparse.Namespace, report: Report, notes: list[str], extra: dict[str, object]) -> int:
    if arguments.json:
        output.document(rendering.as_json(report) | extra)
    else:
        output.lines(rendering.as_lines(report))
        for note in notes:
            output.say(f"\n{note}")
    return int(arguments.strict and not report.is_safe)


def _app(arguments: argparse.Namespace) -> int:
    from tray_app.checks.app import check_app

    facts = AppFacts(app_options(arguments))
    report = check_app(facts)
    facts.readers.store.save()
    notes, extra = [], dict[str, object]()
    if arguments.handoff or arguments.report or arguments.report_out:
        extra["note"] = note = tr(
            "Handoffs and reports are about one session: run `closeout handoff` or `closeout report`."
        )
        notes.append(note)
    if arguments.explain:
        from tray_app.cli import explain

        extra["explain"] = explanation = explain.app(facts)
        notes.append("\n".join(explanation))
    return _finish(arguments, report, notes, extra)


def _session(arguments: argparse.Namespace) -> int:
    from tray_app.checks.session import check_session
    from tray_app.checks.session_facts import NEWEST, SessionFacts, SessionOptions
    from tray_app.cli import documents, explain

    options = SessionOptions(
        cwd=arguments.cwd or Path.cwd(),
        session=(arguments.session or os.environ.get("DSH_SESSION_ID", "")).strip() or NEWEST,
        repos=tuple(arguments.repo),
        temp=tuple(arguments.temp),
        sessions_dir=path_of(arguments, "sessions_dir"),
        local=path_of(arguments, "local"),
        **{
            name: getattr(arguments, name)
            for name in ("cwd_from_session", "hours", "handoffs", "threshold", "token_threshold", "min_calls")
        },
    )
    facts = SessionFacts(options)
    report = check_session(facts)
    facts.readers.store.save()
    notes, extra = [], dict[str, object]()
    if arguments.explain:
        extra["explain"] = explanation = explain.session(facts)
        notes.append("\n".join(explanation))
    if (made := documents.make(arguments, facts, report)) is None:
        return _finish(arguments, report, notes, extra)
    extra["document"] = made.json
    if made.stands_alone and not arguments.json:  # so that it can be redirected into a file
        output.say("\n".join([made.note, *notes]))
        return int(arguments.strict and not report.is_safe)
    if made.json["written"]:
        report = check_session(SessionFacts(options, facts.readers))
    return _finish(arguments, report, [*notes, made.note], extra) or int("error" in made.json)


def run(words: list[str]) -> int:
    arguments = _parser().parse_args(words)
    return _app(arguments) if arguments.scope == "app" else _session(arguments)
