"""`closeout sessions`, with `delete`, `bin`, `restore`, `repair` and `moved`."""

import argparse
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, number, options_of
from tray_app.model.actions import AnyAction
from tray_app.model.options import typed_path
from tray_app.model.text import Ago, Size, msg, shortened, tr
from tray_app.model.views import SessionRow
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr(
        "List, archive, delete, restore or repair the sessions of every workspace. "
        "`moved ID DIR` says where a session's workspace is now."
    )
    parser.add_argument(
        "verb",
        nargs="?",
        choices=("list", "delete", "bin", "restore", "repair", "moved", "archive", "unarchive"),
        default="list",
    )
    parser.add_argument("ids", nargs="*", metavar="ID", help=tr("an id or a unique part of one"))
    parser.flag("--safe", help=tr("delete the sessions that are safe to delete and have no warnings"))
    parser.add_argument(
        "--older-than",
        type=number(float),
        metavar="DAYS",
        help=tr("with --safe: only sessions that have been inactive for this many days"),
    )
    parser.flag("--force", help=tr("delete a named session even if it is not safe"))
    parser.flag("--empty", help=tr("delete everything in the bin permanently"))
    parser.add_action_options()
    parser.add_profile_options()


def _join_fields(fields: Sequence[object]) -> str:
    return " · ".join(tr("{value}", value=field) for field in fields)


def _session_line(row: SessionRow) -> str:
    short_id = row.id.removeprefix("session-")[:8]
    fields = [short_id, shortened(row.title or "-"), row.status, Ago(row.last), Size(row.size)]
    if row.archived:
        fields.append(msg("archived"))
    if row.reopens is False:
        fields.append(msg("will not reopen"))
    return _join_fields(fields)


def _list(service: Service, as_json: bool) -> int:
    listed = service.list_sessions()
    if as_json:
        output.document(listed)
        return 0
    lines = []
    sessions = sorted(listed.sessions, key=lambda row: row.cwd or "")
    for cwd, rows in itertools.groupby(sessions, key=lambda row: row.cwd):
        lines.append(("verdict", tr("{value}", value=Path(cwd) if cwd else "?")))
        for row in rows:
            lines.append(("text", "  " + _session_line(row)))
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
        fields = [row.id, row.title or "-", row.reason_text, Ago(row.at)]
        lines.append(("text", _join_fields(fields)))
    lines += [("skipped", str(problem)) for problem in listing.skipped]
    output.lines(lines or [("text", tr("The bin is empty."))])
    return 0


def _validate(arguments: argparse.Namespace) -> None:
    """Raises BadArguments if the verb, the ids and the flags do not go together."""
    has_age = arguments.older_than is not None
    is_by_age = arguments.safe or has_age
    is_valid_by_age = arguments.verb == "delete" and arguments.safe and has_age and not arguments.force
    if is_by_age and not is_valid_by_age:
        arguments.parser.error(tr("--safe and --older-than must be used together, with delete, and without --force"))
    if arguments.verb == "moved" and len(arguments.ids) != 2:
        arguments.parser.error(tr("moved needs a session's id and the new folder"))
    needs_ids = arguments.verb not in ("list", "bin") and not is_by_age
    has_blank_id = any(not session_id.strip() for session_id in arguments.ids)
    if bool(arguments.ids) != needs_ids or has_blank_id:
        arguments.parser.error(tr("list and bin take no ids, and the others need at least one"))
    if arguments.empty and arguments.verb != "bin":
        arguments.parser.error(tr("--empty only works with bin"))


def run(arguments: argparse.Namespace) -> int:
    verb = arguments.verb
    ids = arguments.ids
    service = Service(options_of(arguments))
    _validate(arguments)
    if verb == "list":
        return _list(service, arguments.json)
    if verb == "bin" and not arguments.empty:
        return _list_bin(service, arguments.json)
    actions: dict[str, Callable[[], AnyAction]] = {
        "delete": lambda: service.delete_sessions(ids, arguments.older_than, arguments.force),
        "restore": lambda: service.restore_sessions(ids),
        "repair": lambda: service.repair_sessions(ids),
        "moved": lambda: service.note_move(ids[0], typed_path(ids[1])),
        "archive": lambda: service.archive_sessions(ids),
        "unarchive": lambda: service.archive_sessions(ids, is_wanted=False),
        "bin": service.empty_bin,
    }
    return prompt.perform_each(service, actions[verb](), prompt.Answers.of(arguments))
