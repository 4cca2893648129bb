"""`closeout diagnose`."""

import argparse

from tray_app.cli import output
from tray_app.cli.arguments import Parser, options_of
from tray_app.model.text import printable, tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("Print versions, what was found and recent errors, with no titles, paths or secrets.")


def _format_entry(name: str, value: object) -> str:
    """Puts a single value beside its name, and several values on indented lines below it."""
    values = value if isinstance(value, list) else [value]
    if not values:
        return f"{name}: -"
    separator = "\n  " if len(values) > 1 else " "
    return separator.join([f"{name}:", *(printable(str(item)) for item in values)])


def run(arguments: argparse.Namespace) -> int:
    diagnosis = Service(options_of(arguments)).diagnose()
    if arguments.json:
        output.document(diagnosis)
        return 0
    for name, value in diagnosis.items():
        output.say(_format_entry(name, value))
    return 0
