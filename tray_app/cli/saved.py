"""`closeout saved`, with `show`, `bring-back`, `undo`, `drop` and `fetch`."""

import argparse
from pathlib import Path

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model.options import typed_path
from tray_app.model.text import Ago, tr
from tray_app.model.views import SavedRow
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("List saved work, show it, bring it back, drop it, or fetch what other computers pushed.")
    verbs = ("list", "show", "bring-back", "undo", "drop", "fetch")
    parser.add_argument("verb", nargs="?", choices=verbs, default="list")
    parser.add_argument("id", nargs="?", default="", metavar="ID", help=tr("the id of a save or of a session"))
    parser.add_argument("paths", nargs="*", metavar="PATH", help=tr("bring back only these files, and replace them"))
    parser.add_argument("--to", type=typed_path, metavar="DIR", help=tr("bring it back into that folder"))
    parser.flag("--force", help=tr("drop it even if its files are nowhere else"))
    parser.add_action_options()


def _line(row: SavedRow) -> str:
    fields = filter(None, (row.id, Ago(row.at), row.summary, row.state_text, row.left_out_text))
    return " · ".join(tr("{value}", value=field) for field in fields)


def _list(service: Service, cwd: Path, as_json: bool) -> int:
    listing = service.list_saved(cwd)
    if as_json:
        output.document(listing)
        return 0
    lines = []
    for repository in dict.fromkeys(row.repo for row in listing.saved):
        lines.append(("verdict", tr("{value}", value=repository)))
        lines += [("text", f"  {_line(row)}") for row in listing.saved if row.repo == repository]
    lines += [("skipped", str(problem)) for problem in listing.skipped]
    output.lines(lines or [("text", tr("No saved work was found."))])
    return 0


def run(arguments: argparse.Namespace) -> int:
    verb = arguments.verb
    name = arguments.id.strip()
    if (verb in ("list", "fetch")) == bool(name):
        arguments.parser.error(tr("show, bring-back, undo and drop need an id; list and fetch take none"))
    if (arguments.to or arguments.paths) and verb != "bring-back":
        arguments.parser.error(tr("--to and paths only work with bring-back"))
    service = Service(options_of(arguments))
    cwd = arguments.cwd or Path.cwd()
    if verb == "list":
        return _list(service, cwd, arguments.json)
    if verb == "show":
        diff = service.saved_diff(cwd, name)
        if arguments.json:
            output.document({"diff": diff})
        else:
            output.say(diff)
        return 0
    actions = {
        "bring-back": lambda: service.bring_back(cwd, name, arguments.paths, arguments.to),
        "undo": lambda: service.undo_bring_back(cwd, name),
        "drop": lambda: service.drop_save(cwd, name),
        "fetch": lambda: service.check_remotes(cwd),
    }
    return prompt.perform_each(service, actions[verb](), prompt.Answers.of(arguments))
