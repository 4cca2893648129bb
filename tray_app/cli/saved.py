"""`closeout saved`, with `show`, `bring-back`, `undo` and `drop`."""

import argparse
from pathlib import Path

from msgspec.structs import replace

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model.options import typed_path
from tray_app.model.text import Ago, plural, shortened, tr
from tray_app.model.views import SavedRow
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("List the work that `closeout save` has saved, show it, bring it back, or drop it.")
    parser.add_argument("verb", nargs="?", choices=("list", "show", "bring-back", "undo", "drop"), default="list")
    parser.add_argument("id", nargs="?", default="", metavar="ID", help=tr("an id or a unique part of one"))
    parser.add_argument("--to", type=typed_path, metavar="DIR", help=tr("bring it back into a new worktree there"))
    parser.flag("--force", help=tr("drop it even if it is not merged"))
    parser.add_action_options()


def _line(row: SavedRow) -> str:
    files = plural("{n} file", "{n} files", len(row.files))
    fields = (row.id, shortened(row.title), files, Ago(row.at), row.state_text)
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
    if (verb == "list") == bool(arguments.id.strip()):
        arguments.parser.error(tr("show, bring-back, undo and drop need an id; list takes none"))
    if arguments.to and verb != "bring-back":
        arguments.parser.error(tr("--to only works with bring-back"))
    service = Service(options_of(arguments))
    cwd = arguments.cwd or Path.cwd()
    if verb == "list":
        return _list(service, cwd, arguments.json)
    repository, branch = service.find_save(cwd, arguments.id.strip())
    if verb == "show":
        diff = service.saved_diff(repository, branch)
        if arguments.json:
            output.document({"diff": diff})
        else:
            output.say(diff)
        return 0
    actions = {
        "bring-back": service.bring_back(repository, branch, arguments.to),
        "undo": service.undo_bring_back(repository, branch),
        "drop": service.drop_save(repository, branch),
    }
    answers = replace(prompt.Answers.of(arguments), follows_up=False)  # A yes to a merge is no yes to a new worktree.
    return prompt.perform_each(service, actions[verb], answers)
