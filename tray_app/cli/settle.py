"""`closeout settle`, which does from the terminal what a finding's button does in the tray."""

import argparse

from tray_app.cli import prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model.text import tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("Run the check, then fix each finding with this id, as its button in the tray would.")
    parser.add_argument("id", metavar="ID", help=tr("as `closeout app --json` gives it"))
    parser.add_action_options()
    parser.flag("--force", help=tr("with --yes: continue even after a warning"))
    parser.add_profile_options()


def run(arguments: argparse.Namespace) -> int:
    service = Service(options_of(arguments))
    return prompt.perform_each(service, service.fix_findings(arguments.id), prompt.Answers.of(arguments))
