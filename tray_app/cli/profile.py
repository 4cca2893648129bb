"""`closeout profile check`, `rehearse` and `restore`."""

import argparse
from pathlib import Path

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.cli.check import show
from tray_app.model import rendering
from tray_app.model.findings import Group
from tray_app.model.text import clock, tr
from tray_app.service import Service


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr(
        "Check whether DSH will start again, test its start, restore a state that worked, or ask the agent to fix it."
    )
    parser.add_argument("verb", nargs="?", choices=("check", "rehearse", "restore", "mend"), default="check")
    parser.add_profile_options()
    parser.flag("--strict", help=tr("exit with 1 unless the result is safe and every check worked"))
    parser.add_action_options(tr("restore without asking"))
    parser.add_argument(
        "--session", metavar="ID", help=tr("with mend: the session whose agent is asked (default: a new one)")
    )
    add_exclusive = parser.add_argument_group(tr("with restore")).add_mutually_exclusive_group().add_argument
    add_exclusive("--list", action="store_true", help=tr("list the saved states"))
    add_exclusive("--to", metavar="ID", help=tr("go back to this saved state"))
    add_exclusive("--undo", action="store_true", help=tr("undo the last restore"))
    add_exclusive("--switch-off", metavar="PLUGIN", help=tr("disable one plugin instead"))


def _list(service: Service, as_json: bool) -> int:
    saved = service.saved_states()
    lines = [f"{state.id:>4}  {clock(state.taken_at)}  {state.text}" for state in saved.snapshots]
    lines += [str(problem) for problem in saved.skipped]
    if as_json:
        output.document(saved)
    else:
        output.say("\n".join(lines) or tr("No state of this profile has been saved yet."))
    return 0


def _rehearse(service: Service, arguments: argparse.Namespace) -> int:
    result = prompt.perform(service, service.rehearse(), prompt.Answers.of(arguments))
    if result.outcome.succeeded:
        report = service.check_profile_and_sessions() if arguments.dsh else service.check_profile()
        return show(arguments, report, {"rehearsed": True})
    output.say(result.text, arguments.json)
    show(arguments, service.check_profile(), {"rehearsed": False, "notRehearsed": result.text})
    return 1


def _restore(service: Service, arguments: argparse.Namespace) -> int:
    if arguments.switch_off:
        action = service.switch_plugins([arguments.switch_off], is_enabled=False)
    else:
        action = service.restore(arguments.to, arguments.undo)
    result = prompt.perform_or_raise(service, action, prompt.Answers.of(arguments))
    report = service.check_profile()
    is_still_broken = bool(report.group(Group.MUST)) and not arguments.undo
    code = show(arguments, report, rendering.plain(result.details))
    return 1 if is_still_broken else code


def run(arguments: argparse.Namespace) -> int:
    service = Service(options_of(arguments, fallback_cwd=Path.cwd()))
    if arguments.verb == "check":
        return show(arguments, service.check_profile(save_if_started=True))
    if arguments.verb == "rehearse":
        return _rehearse(service, arguments)
    if arguments.verb == "mend":
        return prompt.perform_each(service, service.ask_agent_to_fix(arguments.session), prompt.Answers.of(arguments))
    if arguments.list:
        return _list(service, arguments.json)
    return _restore(service, arguments)
