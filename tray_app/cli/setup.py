"""`closeout companion`, `skill` and `autostart`, and `closeout uninstall`, which undoes all three."""

import argparse

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model.text import tr
from tray_app.model.views import Part
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = {
        "companion": tr("The companion plugin lets Closeout see DSH's jobs and catch a quit."),
        "skill": tr("The skill that tells DSH's agent how to use Closeout."),
        "autostart": tr("Starting the tray at login."),
        "uninstall": tr("Quit the tray, and remove autostart, the companion and the skill. Handoffs stay."),
    }[name]
    if name == "uninstall":
        parser.flag("--purge", help=tr("also delete Closeout's settings, snapshots, logs and trial profiles"))
    else:
        parser.add_argument("verb", nargs="?", choices=("install", "remove", "status"), default="status")
    parser.add_action_options()


def _uninstall(service: Service, arguments: argparse.Namespace) -> int:
    result = prompt.perform(service, service.uninstall(arguments.purge), prompt.Answers.of(arguments))
    problems = [part.text for part in result.parts if not part.outcome.succeeded]
    if arguments.json:
        output.document({"problems": problems})
    else:
        output.say(result.text if problems else tr("Closeout's parts were removed from DSH and from your login."))
    return int(not result.outcome.succeeded)


def run(arguments: argparse.Namespace) -> int:
    service = Service(options_of(arguments))
    if arguments.name == "uninstall":
        return _uninstall(service, arguments)
    part = Part(arguments.name)
    if arguments.verb == "status":
        status, text = service.status_of(part)
        if arguments.json:
            output.document(status)
        else:
            output.say(text)
    else:
        action = service.set_up(part, is_wanted=arguments.verb == "install")
        result = prompt.perform_or_raise(service, action, prompt.Answers.of(arguments))
        if arguments.json:
            output.document(result.details)
    return 0
