"""`closeout plugin find`, `try`, `list`, `keep` and `discard`."""

import argparse
import contextlib
import os
import sys

from msgspec.structs import replace

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model import rendering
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
    parser.flag("--delete-data", help=tr("when discarding, also delete what appeared in DSH's home"))


def _find(door: Service, arguments: argparse.Namespace) -> Extra:
    found = door.find_plugins(" ".join(arguments.words))
    for plugin in () if arguments.json else found.plugins:
        about = filter(None, (tr("installed") if plugin.installed else "", plugin.publisher, plugin.date))
        output.say(
            tr("{name} {version} · {about}", name=plugin.name, version=plugin.version, about=tuple(about) or "-")
        )
        output.say("    " + tr("{value}", value=plugin.description))
    if found.problem or not found.plugins:
        output.say(found.problem or tr("No plugin was found."), arguments.json)
    return {"plugins": found.plugins, **({"error": found.problem} if found.problem else {})}


def _list(door: Service, as_json: bool) -> Extra:
    findings, details = door.trials()
    if not as_json:
        lines = [line for finding in findings for line in rendering.finding_lines(finding)]
        output.lines(lines or [("text", tr("No plugin is on trial."))])
    return {"requests": details.requests, "skipped": details.skipped}


def _change(door: Service, arguments: argparse.Namespace) -> Extra:
    name, answers = arguments.words[0], prompt.Answers.of(arguments)
    session = (arguments.session or os.environ.get("DSH_SESSION_ID", "")).strip() or None
    has_terminal = bool(sys.stdin and sys.stdin.isatty())
    if arguments.verb == "try":
        action = door.try_plugin(name, session, has_terminal)
    elif arguments.verb == "keep":
        action = door.keep_plugin(name, session)
    else:
        action = door.discard_plugin(name, session)
        answers = replace(answers, yes=answers.yes or not has_terminal or door.is_called_by_an_agent())
    result = prompt.accomplish(door, action, answers)
    extra: Extra = rendering.plain(result.details)
    if result.follow_up and answers.yes and not arguments.delete_data:  # which --yes does not stand for
        output.say(result.follow_up.plan().lines[0], arguments.json)
    elif result.follow_up:
        with contextlib.suppress(prompt.Declined):
            deleted = prompt.accomplish(door, result.follow_up, replace(answers, yes=arguments.delete_data))
            extra |= rendering.plain(deleted.details)
    return extra


def run(arguments: argparse.Namespace) -> int:
    if len(arguments.words) not in {"list": range(1), "find": range(1, 100)}.get(arguments.verb, range(1, 2)):
        arguments.parser.error(tr("find takes words; try, keep and discard take one name; list takes none"))
    door = Service(options_of(arguments))
    if arguments.verb == "list":
        extra = _list(door, arguments.json)
    else:
        extra = _find(door, arguments) if arguments.verb == "find" else _change(door, arguments)
    if arguments.json:
        output.document({"trials": door.trials()[1].trials, **extra})
    return int("error" in extra)
