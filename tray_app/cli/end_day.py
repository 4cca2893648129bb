"""`closeout end-day`."""

import argparse

from tray_app.cli import prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.cli.save import add_push_options, push_choices
from tray_app.model.problems import Refused
from tray_app.model.text import tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("Save every workspace, stop what would keep running, and quit DSH.")
    add_push_options(parser)
    parser.flag("--when-idle", help=tr("first wait until no turn runs and nothing is queued"))
    parser.flag("--force", help=tr("also kill a process that does not end when it is asked to"))
    parser.add_action_options()
    parser.add_profile_options()


def run(arguments: argparse.Namespace) -> int:
    service = Service(options_of(arguments))
    action = service.end_day(push_choices(arguments), arguments.when_idle)
    answers = prompt.Answers.of(arguments)
    if arguments.when_idle and answers.yes and not answers.dry_run:  # Nobody reads the plan, so it is made afterwards.
        waited = prompt.perform(service, service.wait_until_idle(), answers)
        if not waited.outcome.succeeded:
            raise Refused(waited.detail)
    return prompt.perform_each(service, action, answers)
