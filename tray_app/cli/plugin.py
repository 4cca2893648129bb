"""`closeout plugin find`, `try`, `list`, `keep`, `discard`, `disable` and `enable`."""

import argparse
import os

from tray_app.cli import output, prompt
from tray_app.cli.arguments import Parser, options_of
from tray_app.model import rendering
from tray_app.model.actions import AnyAction
from tray_app.model.text import tr
from tray_app.model.views import Suggestion
from tray_app.service import Service

Extra = dict[str, object]  # fields that a verb adds to the JSON document


def add_arguments(parser: Parser, name: str) -> None:
    parser.description = tr("List, disable or enable your plugins, or try a new one in a copy of your profile.")
    parser.add_argument(
        "verb", nargs="?", choices=("find", "try", "list", "keep", "discard", "disable", "enable"), default="list"
    )
    parser.add_argument("words", nargs="*", metavar="WORDS | SPEC | NAME")
    parser.add_argument(
        "--session", metavar="ID", help=tr("the session that the trial belongs to (default: $DSH_SESSION_ID)")
    )
    parser.add_profile_options()
    parser.add_action_options(tr("keep or discard without asking; never skips the consent for a trial"))
    parser.flag("--delete-data", help=tr("when discarding, also move what appeared in DSH's home to the bin"))


def _print_plugin(plugin: Suggestion) -> None:
    installed = tr("installed") if plugin.installed else ""
    about = tuple(text for text in (installed, plugin.publisher, plugin.date) if text)
    output.say(tr("{name} {version} · {about}", name=plugin.name, version=plugin.version, about=about or "-"))
    output.say("    " + tr("{value}", value=plugin.description))


def _find(service: Service, arguments: argparse.Namespace) -> Extra:
    suggestions = service.find_plugins(" ".join(arguments.words))
    if not arguments.json:
        for plugin in suggestions.plugins:
            _print_plugin(plugin)
    extra: Extra = {"plugins": suggestions.plugins}
    if suggestions.problem:
        output.say(suggestions.problem, arguments.json)
        extra["error"] = suggestions.problem
    elif not suggestions.plugins:
        output.say(tr("No plugin was found."), arguments.json)
    return extra


def _list(service: Service, as_json: bool) -> Extra:
    findings, details = service.trials()
    installed = service.installed_plugins()
    if not as_json:
        for plugin in installed:
            output.say(
                tr("{name} {version} · {about}", name=plugin.name, version=plugin.version, about=plugin.state_text)
            )
        if not installed:
            output.say(tr("No plugin is installed."))
        output.lines(output.finding_lines(findings) or [("text", tr("No plugin is on trial."))])
    return {"installed": installed, "requests": details.requests, "skipped": details.skipped}


def _move_data_to_bin(service: Service, action: AnyAction, arguments: argparse.Namespace) -> Extra:
    """Moves a discarded plugin's data to the bin, or only lists it if the user has not agreed.

    The user agrees with --delete-data or with an answer in the terminal. --yes is not enough.
    """
    if not arguments.delete_data and (arguments.yes or not prompt.has_terminal()):
        plan = action.plan()
        output.say("\n  ".join(map(str, [*plan.lines, *plan.all_paths])), arguments.json)
        return {}
    try:
        result = prompt.perform_or_raise(service, action, prompt.Answers(arguments.json, yes=arguments.delete_data))
    except prompt.Declined:
        return {}
    return {"deleted": bool(result.parts)}


def _change(service: Service, arguments: argparse.Namespace) -> Extra:
    """Tries, keeps or discards a plugin, as the verb says."""
    name = arguments.words[0]
    session = (arguments.session or os.environ.get("DSH_SESSION_ID", "")).strip() or None
    if arguments.verb == "try":
        action = service.try_plugin(name, session, prompt.has_terminal())
    elif arguments.verb == "keep":
        action = service.keep_plugin(name, session)
    else:
        action = service.discard_plugin(name, session)
    result = prompt.perform_or_raise(service, action, prompt.Answers.of(arguments))
    extra: Extra = rendering.plain(result.details)
    if result.follow_up:
        extra |= _move_data_to_bin(service, result.follow_up, arguments)
    return extra


def _accepts_word_count(verb: str, count: int) -> bool:
    if verb == "list":
        return count == 0
    if verb == "find":
        return 1 <= count < 100
    return count >= 1 if verb in ("disable", "enable") else count == 1


def run(arguments: argparse.Namespace) -> int:
    if not _accepts_word_count(arguments.verb, len(arguments.words)):
        arguments.parser.error(
            tr(
                "find needs search words, disable and enable need names, list takes nothing, and the others need "
                "one name"
            )
        )
    service = Service(options_of(arguments))
    if arguments.verb in ("disable", "enable"):
        action = service.switch_plugins(arguments.words, is_enabled=arguments.verb == "enable")
        return prompt.perform_each(service, action, prompt.Answers.of(arguments))
    if arguments.verb == "list":
        extra = _list(service, arguments.json)
    elif arguments.verb == "find":
        extra = _find(service, arguments)
    else:
        extra = _change(service, arguments)
    if arguments.json:
        _, details = service.trials()
        output.document({"trials": details.trials, **extra})
    return int("error" in extra)
