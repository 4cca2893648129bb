"""`closeout plugin find`, `try`, `list`, `keep` and `discard`."""

import argparse
import os

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model import rendering
from tray_app.model.actions import AnyAction
from tray_app.model.text import tr
from tray_app.service import Service

Extra = dict[str, object]


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("Try a plugin in a copy of your profile, then keep it or discard it.")
    parser.add_argument("verb", nargs="?", choices=("find", "try", "list", "keep", "discard"), default="list")
    parser.add_argument("words", nargs="*", metavar="WORDS | SPEC | NAME")
    parser.add_argument(
        "--session", metavar="ID", help=tr("the session that the trial belongs to (default: $DSH_SESSION_ID)")
    )
    parser.add_profile_options()
    parser.add_action_options(tr("keep or discard without asking; never skips the consent for a trial"))
    parser.flag("--delete-data", help=tr("when discarding, also move what appeared in DSH's home to the bin"))


def _find(service: Service, arguments: argparse.Namespace) -> Extra:
    found = service.find_plugins(" ".join(arguments.words))
    for plugin in () if arguments.json else found.plugins:
        about = filter(None, (tr("installed") if plugin.installed else "", plugin.publisher, plugin.date))
        output.say(
            tr("{name} {version} · {about}", name=plugin.name, version=plugin.version, about=tuple(about) or "-")
        )
        output.say("    " + tr("{value}", value=plugin.description))
    if found.problem or not found.plugins:
        output.say(found.problem or tr("No plugin was found."), arguments.json)
    return {"plugins": found.plugins, **({"error": found.problem} if found.problem else {})}


def _list(service: Service, as_json: bool) -> Extra:
    findings, details = service.trials()
    if not as_json:
        lines = [line for finding in findings for line in rendering.finding_lines(finding)]
        output.lines(lines or [("text", tr("No plugin is on trial."))])
    return {"requests": details.requests, "skipped": details.skipped}


def _move_data_to_bin(service: Service, action: AnyAction, arguments: argparse.Namespace) -> Extra:
    """--yes does not stand for this. Only --delete-data does, or an answer in the terminal."""
    if not arguments.delete_data and (arguments.yes or not prompt.has_terminal()):
        plan = action.plan()
        output.say("\n  ".join(map(str, [*plan.lines, *plan.all_paths])), arguments.json)
        return {}
    try:
        result = prompt.accomplish(service, action, prompt.Answers(arguments.json, yes=arguments.delete_data))
    except prompt.Declined:
        return {}
    return {"deleted": bool(result.parts)}


def _change(service: Service, arguments: argparse.Namespace) -> Extra:
    name = arguments.words[0]
    session = (arguments.session or os.environ.get("DSH_SESSION_ID", "")).strip() or None
    if arguments.verb == "try":
        action = service.try_plugin(name, session, prompt.has_terminal())
    elif arguments.verb == "keep":
        action = service.keep_plugin(name, session)
    else:
        action = service.discard_plugin(name, session)
    result = prompt.accomplish(service, action, prompt.Answers.of(arguments))
    extra: Extra = rendering.plain(result.details)
    if result.follow_up:
        extra |= _move_data_to_bin(service, result.follow_up, arguments)
    return extra


def run(arguments: argparse.Namespace) -> int:
    if len(arguments.words) not in {"list": range(1), "find": range(1, 100)}.get(arguments.verb, range(1, 2)):
        arguments.parser.error(tr("find takes words; try, keep and discard take one name; list takes none"))
    service = Service(options_of(arguments))
    if arguments.verb == "list":
        extra = _list(service, arguments.json)
    else:
        extra = _find(service, arguments) if arguments.verb == "find" else _change(service, arguments)
    if arguments.json:
        output.document({"trials": service.trials()[1].trials, **extra})
    return int("error" in extra)
