"""`closeout plugin find`, `try`, `list`, `keep` and `discard`."""

import argparse
import os
import sys

import msgspec

from tray_app.actions.plugins import catalogue, consent, lifecycle, traces
from tray_app.checks import rendering, trials
from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt
from tray_app.cli import output
from tray_app.cli.arguments import Parser, app_options
from tray_app.problems import Refused
from tray_app.system.shell import command_line, with_variable
from tray_app.text import msg, tr

Extra = dict[str, object]


def _progress(step: object) -> None:
    output.say(step, as_json=True)


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty()) and not consent.is_called_by_an_agent()


def _session(arguments: argparse.Namespace, facts: AppFacts) -> str | None:
    wanted = (arguments.session or os.environ.get("DSH_SESSION_ID", "")).strip()
    matches = [log.id for log in facts.listing.logs if wanted and wanted in log.id]
    return matches[0] if len(matches) == 1 else wanted or None


def _find(arguments: argparse.Namespace, facts: AppFacts) -> Extra:
    profile = attempt(lambda: lifecycle.base_target(facts).dir, facts.home)
    found, problem = catalogue.find(" ".join(arguments.words), profile)
    for plugin in () if arguments.json else found:
        about = filter(None, (tr("installed") if plugin.installed else "", plugin.publisher, plugin.date))
        output.say(
            tr("{name} {version} · {about}", name=plugin.name, version=plugin.version, about=tuple(about) or "-")
        )
        output.say("    " + tr("{value}", value=plugin.description))
    if problem or not found:
        output.say(problem.cause if problem else tr("No plugin was found."), arguments.json)
    return {"plugins": msgspec.to_builtins(found), **({"error": problem.cause} if problem else {})}


def _try(arguments: argparse.Namespace, facts: AppFacts) -> Extra:
    spec, session = catalogue.normalised(arguments.words[0]), _session(arguments, facts)
    if not _has_terminal():
        consent.leave_request(facts.active_home, spec, session, arguments.profile)
        command = command_line(("closeout", "plugin", "try", spec))
        text = tr(
            "Nothing was installed. The user can confirm this in the tray, or run in a terminal: {command}",
            command=command,
        )
        output.say(text, arguments.json)
        return {"requested": spec}
    base = lifecycle.base_target(facts)
    plugin = catalogue.resolve(spec, base.dir)
    if not consent.is_allowed(plugin, facts.settings):
        warning = tr(
            "{name} {version} will run with all your rights; a trial is not a sandbox.",
            name=plugin.name,
            version=plugin.version,
        )
        if output.ask(f"{warning}\n{tr('Type its name to go on:')}") != plugin.name:
            raise Refused(msg("nothing was changed"))
    session = session or next((request.session for request in facts.trials.requests if request.spec == spec), None)
    trial = lifecycle.start_trial(plugin, session, facts, _progress)
    consent.drop_request(facts.active_home, spec)
    command = with_variable("DSH_HOME", trial.home, lifecycle.start_command(trial, facts))
    output.say(
        tr("The trial is ready. Quit DSH, then start it on the trial, where your session can go on:"), arguments.json
    )
    output.say(f"  {command}", arguments.json)
    return {"command": command}


def _list(arguments: argparse.Namespace, facts: AppFacts) -> Extra:
    if not arguments.json:
        lines = [line for finding in trials.check(facts) for line in rendering.finding_lines(finding)]
        output.lines(lines or [("text", tr("No plugin is on trial."))])
    requests = [{"spec": request.spec, "session": request.session} for request in facts.trials.requests]
    return {"requests": requests, "skipped": facts.trials.problems}


def _keep(arguments: argparse.Namespace, facts: AppFacts) -> Extra:
    trial, plugin = lifecycle.locate(arguments.words[0], _session(arguments, facts), facts.trials.trials)
    if consent.is_called_by_an_agent():
        raise Refused(msg("only the user can keep a plugin, in the tray or in their own terminal"))
    if hosts := lifecycle.hosts_on(trial.dir.with_name(trial.base), facts):
        warning = tr(
            "DSH (PID {pid}) is running on profile {name}, and may load the plugin at once.",
            pid=hosts[0].pid,
            name=trial.base,
        )
        output.say(warning, as_json=True)
        if not (arguments.yes or output.confirm(tr("Go ahead? The present state is saved first."))):
            raise Refused(msg("nothing was changed"))
    lifecycle.keep(trial, plugin.name, facts, _progress, despite_hosts=bool(hosts))
    output.say(
        tr(
            "{name} {version} is now in profile {profile}.",
            name=plugin.name,
            version=plugin.version,
            profile=trial.base,
        ),
        arguments.json,
    )
    return {"kept": plugin.name}


def _discard(arguments: argparse.Namespace, facts: AppFacts) -> Extra:
    name = arguments.words[0]
    for request in (request for request in facts.trials.requests if request.spec == name):
        request.record.unlink(missing_ok=True)
        if not any(plugin.name == name for trial in facts.trials.trials for plugin in trial.plugins):
            return {"discarded": name}
    trial, plugin = lifecycle.locate(name, _session(arguments, facts), facts.trials.trials)
    warnings, left = traces.warnings(trial, plugin, facts), traces.left_in_home(trial)
    asks = _has_terminal() and not arguments.yes
    for warning in warnings:
        output.say(warning, arguments.json)
    if warnings and asks and not output.confirm(tr("Discard it all the same?")):
        raise Refused(msg("nothing was changed"))
    lifecycle.discard(trial, name, facts)
    output.say(tr("{name} was discarded.", name=name), arguments.json)
    if left:
        output.say(
            tr("These appeared in DSH's home during the trial, and may be the plugin's: {paths}", paths=tuple(left)),
            arguments.json,
        )
    if deleted := bool(left and (arguments.delete_data or (asks and output.confirm(tr("Delete them?"))))):
        lifecycle.delete_traces(left)
    return {"discarded": name, "warnings": warnings, "left": left, "deleted": deleted}


def run(name: str, words: list[str]) -> int:
    verbs = {"find": _find, "try": _try, "list": _list, "keep": _keep, "discard": _discard}
    parser = Parser(name, tr("Try a plugin in a copy of your profile, then keep it or discard it."))
    parser.add_argument("verb", nargs="?", choices=verbs, default="list")
    parser.add_argument("words", nargs="*", metavar="WORDS | SPEC | NAME")
    parser.add_argument(
        "--session", metavar="ID", help=tr("the session that the trial belongs to (default: $DSH_SESSION_ID)")
    )
    parser.add_profile_options()
    parser.flag("--yes", "-y", help=tr("keep or discard without asking; never skips the consent for a trial"))
    parser.flag("--delete-data", help=tr("when discarding, also delete what appeared in DSH's home"))
    arguments = parser.parse_intermixed_args(words)
    if len(arguments.words) not in {"list": range(1), "find": range(1, 100)}.get(arguments.verb, range(1, 2)):
        parser.error(tr("find takes words; try, keep and discard take one name; list takes none"))
    facts = AppFacts(app_options(arguments))
    lifecycle.recover(facts)
    extra = verbs[arguments.verb](arguments, facts)
    if arguments.json:
        facts.forget("trials")
        output.document({"trials": trials.as_json(facts), **extra})
    return int("error" in extra)
