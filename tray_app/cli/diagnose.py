"""`closeout diagnose`."""

import argparse

from tray_app.cli import output
from tray_app.cli.arguments import Parser, options_of
from tray_app.model.text import printable, tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("Print versions, what was found and recent errors, with no titles, paths or secrets.")


def run(arguments: argparse.Namespace) -> int:
    found = Service(options_of(arguments)).diagnose()
    if arguments.json:
        output.document(found)
        return 0
    for name, value in found.items():
        lines = (value or ["-"]) if isinstance(value, list) else [value]
        lead = "\n  " if len(lines) > 1 else " "
        output.say(f"{name}:" + "".join(lead + printable(str(line)) for line in lines))
    return 0
