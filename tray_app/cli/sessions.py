"""`closeout sessions`, with `delete`, `bin`, `restore` and `repair`."""

import argparse
import itertools
from collections.abc import Callable
from pathlib import Path

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, number, options_of
from tray_app.model.actions import AnyAction
from tray_app.model.text import Ago, Size, msg, shortened, tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr(
        "List the sessions of every workspace, move some to the bin or back, or repair one that DSH refuses."
    )
    parser.add_argument("verb", nargs="?", choices=("list", "delete", "bin", "restore", "repair"), default="list")
    parser.add_argument("ids", nargs="*", metavar="ID", help=tr("an id or a unique part of one"))
    parser.flag("--safe", help=tr("delete those that are safe and have nothing to look at"))
    parser.add_argument(
        "--older-than", type=number(float), metavar="DAYS", help=tr("with --safe: last active that long ago")
    )
    parser.flag("--force", help=tr("delete a named session even if it is not safe"))
    parser.flag("--empty", help=tr("destroy what is in the bin"))
    parser.add_action_options()
    parser.add_profile_options()


def _list(service: Service, as_json: bool) -> int:
    listed = service.list_sessions()
    if as_json:
        output.document(listed)
        return 0
    lines = []
    for cwd, rows in itertools.groupby(sorted(listed.sessions, key=lambda row: row.cwd or ""), lambda row: row.cwd):
        lines.append(("verdict", tr("{value}", value=Path(cwd) if cwd else "?")))
        for row in rows:
            notes = [row.standing.text if row.standing else "", Ago(row.last), Size(row.size)]
            notes += [msg("archived")] * row.archived + [msg("will not reopen")] * (row.reopens is False)
            words = (row.id.removeprefix("session-")[:8], shortened(row.title or "-"), *notes)
            lines.append(("text", "  " + " · ".join(tr("{value}", value=word) for word in words)))
    lines += [("skipped", str(problem)) for problem in listed.skipped]
    output.lines(lines or [("text", tr("There are no sessions."))])
    return 0


def _list_bin(service: Service, as_json: bool) -> int:
    listing = service.bin()
    if as_json:
        output.document(listing)
        return 0
    lines = []
    for row in listing.bin:
        words = (row.id, row.title or "-", row.reason_text, Ago(row.at))
        lines.append(("text", " · ".join(tr("{value}", value=word) for word in words)))
    lines += [("skipped", str(problem)) for problem in listing.skipped]
    output.lines(lines or [("text", tr("The bin is empty."))])
    return 0


def run(arguments: argparse.Namespace) -> int:
    verb = arguments.verb
    ids = arguments.ids
    service = Service(options_of(arguments))
    is_by_age = arguments.safe or arguments.older_than is not None
    if is_by_age and not (
        verb == "delete" and arguments.safe and arguments.older_than is not None and not arguments.force
    ):
        arguments.parser.error(tr("--safe and --older-than go together, with delete and without --force"))
    if bool(ids) != (verb in ("delete", "restore", "repair") and not is_by_age) or not all(map(str.strip, ids)):
        arguments.parser.error(tr("delete, restore and repair take ids; list and bin take none"))
    if arguments.empty and verb != "bin":
        arguments.parser.error(tr("--empty goes with bin"))
    if verb == "list" or (verb == "bin" and not arguments.empty):
        return (_list if verb == "list" else _list_bin)(service, arguments.json)
    actions: dict[str, Callable[[], AnyAction]] = {
        "delete": lambda: service.delete_sessions(ids, arguments.older_than, arguments.force),
        "restore": lambda: service.restore_sessions(ids),
        "repair": lambda: service.repair_sessions(ids),
        "bin": service.empty_bin,
    }
    return prompt.perform_each(service, actions[verb](), prompt.Answers.of(arguments))
