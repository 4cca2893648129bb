"""`closeout quit`."""

import argparse
import contextlib

from msgspec.structs import replace

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model import rendering
from tray_app.model.actions import Result
from tray_app.model.text import tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("Check, ask, then quit DSH gracefully.")
    parser.add_action_options(tr("quit without asking, and stop orphans and leftovers"))
    parser.flag("--force", help=tr("also quit a DSH that would not start again, and kill one that does not end"))
    parser.flag("--when-idle", help=tr("first wait until no turn runs and nothing is queued"))
    parser.add_profile_options()


def _followed_up(door: Service, part: Result, answers: prompt.Answers) -> Result:
    with contextlib.suppress(prompt.Declined):
        if part.follow_up:
            part = prompt.perform(door, part.follow_up, replace(answers, yes=answers.yes or answers.force))
            output.say(f"[{part.outcome}] {part.text}", answers.json)
    return part


def run(arguments: argparse.Namespace) -> int:
    door, answers = Service(options_of(arguments)), prompt.Answers.of(arguments)
    report, action = door.check_and_quit(arguments.when_idle)
    if not arguments.json:
        output.lines([*rendering.as_lines(report), ("text", "")])
    elif not arguments.yes:
        output.say(rendering.as_text(report), as_json=True)
    try:
        result = prompt.perform(door, action, replace(answers, needs_terminal=arguments.when_idle))
        parts = [_followed_up(door, part, answers) for part in result.parts]
        if not parts and not result.outcome.succeeded:
            output.say((parts := [result])[0].text, arguments.json)
        code = int(not all(part.outcome.succeeded for part in parts))
    except prompt.Declined as declined:
        output.say(declined.cause, arguments.json)
        parts, code = [], 1
    if arguments.json:
        output.document(rendering.as_json(report) | {"results": prompt.results_json(parts)})
    return code
