"""`closeout quit`."""

import argparse

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model import rendering
from tray_app.model.text import tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("Run the check, ask for confirmation, and then quit DSH.")
    parser.add_action_options(tr("quit without asking, and stop orphans and leftovers"))
    parser.flag("--force", help=tr("quit even if DSH would not start again, and kill it if it does not end"))
    parser.flag("--when-idle", help=tr("first wait until no turn runs and nothing is queued"))
    parser.add_profile_options()


def run(arguments: argparse.Namespace) -> int:
    service = Service(options_of(arguments))
    answers = prompt.Answers.of(arguments)
    report, action = service.check_and_quit(arguments.when_idle)
    if not arguments.json:
        output.lines([*rendering.as_lines(report), ("text", "")])
    elif not arguments.yes:
        output.say(rendering.as_text(report), as_json=True)
    try:
        result = prompt.perform(service, action, answers)
        parts = list(result.parts)
        if not parts and not result.outcome.succeeded:
            parts = [result]
            output.say(result.text, arguments.json)
        code = int(not result.outcome.succeeded)
    except prompt.Declined as declined:
        output.say(declined.cause, arguments.json)
        parts = []
        code = 1
    if arguments.json:
        output.document(rendering.as_json(report) | {"results": prompt.results_json(parts)})
    return code
