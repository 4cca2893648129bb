"""`closeout windows` and `closeout leftovers`."""

import argparse

from msgspec.structs import replace

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model.findings import Weight
from tray_app.model.text import tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    is_windows = name == "windows"
    if is_windows:
        parser.description = tr("List or stop BrowserSkill's Agent Windows.")
        parser.add_argument("verb", nargs="?", choices=("list", "stop"), default="list")
        parser.add_argument("targets", nargs="*", type=str, metavar="ID")
    else:
        parser.description = tr("List or stop the processes that DSH left running, or allow one to keep running.")
        parser.add_argument("verb", nargs="?", choices=("list", "stop", "keep", "unkeep"), default="list")
        parser.add_argument("targets", nargs="*", type=int, metavar="PID")
    bulk = "--orphans" if is_windows else "--all"
    parser.add_argument(bulk, dest="bulk", action="store_true", help=tr("stop all that are safe to stop"))
    parser.add_action_options()
    if not is_windows:
        parser.flag("--force", help=tr("kill a process that has not ended after 10 s, or that cannot be asked to end"))


def _list(service: Service, is_windows: bool, as_json: bool) -> int:
    listed = service.agent_windows() if is_windows else service.leftovers()
    if as_json:
        key = "agentWindows" if is_windows else "leftovers"
        skipped = [finding.text for finding in listed.findings if finding.weight is Weight.FAULT]
        output.document({key: listed.items, "skipped": skipped})
    else:
        output.lines(output.finding_lines(listed.findings))
    return 0


def run(arguments: argparse.Namespace) -> int:
    service = Service(options_of(arguments))
    is_windows = arguments.name == "windows"
    if arguments.verb in ("keep", "unkeep"):
        if not arguments.targets or arguments.bulk:
            arguments.parser.error(tr("keep and unkeep take PIDs"))
        return prompt.perform_each(
            service,
            service.mark_meant_to_stay(arguments.targets, arguments.verb == "keep"),
            prompt.Answers.of(arguments),
        )
    if (arguments.verb == "stop") != bool(arguments.targets or arguments.bulk):
        arguments.parser.error(tr("stop needs a target or {flag}", flag="--orphans" if is_windows else "--all"))
    if arguments.verb == "stop":
        stop = service.stop_windows if is_windows else service.stop_leftovers
        answers = prompt.Answers.of(arguments)
        answers = replace(answers, yes=answers.yes or answers.force)
        return prompt.perform_each(service, stop(arguments.targets, arguments.bulk), answers)
    return _list(service, is_windows, arguments.json)
