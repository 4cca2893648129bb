"""`closeout profile check`, `rehearse` and `restore`."""

import argparse
import signal
import threading
from pathlib import Path

from tray_app.actions import snapshots
from tray_app.checks import profile, rendering
from tray_app.checks.app import check_profile
from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt
from tray_app.cli import output
from tray_app.cli.arguments import Parser, app_options
from tray_app.dsh.profile import history
from tray_app.dsh.profile.faults import Examination
from tray_app.problems import Problem, Refused, cause_of
from tray_app.report import Group
from tray_app.system.shell import command_line
from tray_app.text import Message, clock, msg, tr


def _answer(facts: AppFacts, arguments: argparse.Namespace, extra: dict[str, object], code: int = 0) -> int:
    report = check_profile(facts)
    if arguments.json:
        output.document(rendering.as_json(report) | extra)
    else:
        output.lines(rendering.as_lines(report))
    return code or int(arguments.strict and not report.is_safe)


def _the_profile(facts: AppFacts) -> Examination:
    if not facts.profiles:
        raise Refused(profile.none_found(facts))
    return max(facts.profiles, key=lambda found: found.outcome)


def _rehearse(facts: AppFacts, arguments: argparse.Namespace) -> int:
    from tray_app.actions.rehearsal import rehearse

    cancel = threading.Event()
    before = {number: signal.signal(number, lambda *_: cancel.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        for target in facts.targets or [_the_profile(facts).target]:
            rehearse(target, cancel, lambda step: output.say(step, as_json=True))
    except (Problem, OSError) as error:
        output.say(why := tr("Not rehearsed: {cause}", cause=cause_of(error)), arguments.json)
        return _answer(facts, arguments, {"rehearsed": False, "notRehearsed": why}, 1)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return _answer(AppFacts(facts.options, facts.readers), arguments, {"rehearsed": True})


def _list(found: Examination, as_json: bool) -> int:
    problems: list[Message] = []
    kept = history.snapshots(found.target, problems)
    if as_json:
        output.document(
            {"snapshots": [{"id": s.id, "takenAt": s.taken_at, "reason": s.reason} for s in kept], "skipped": problems}
        )
    else:
        lines = [f"{snapshot.id:>4}  {clock(snapshot.taken_at)}  {snapshots.describe(snapshot)}" for snapshot in kept]
        output.say("\n".join([*lines, *map(str, problems)]) or tr("No state of this profile has been saved yet."))
    return 0


def _plan(facts: AppFacts, found: Examination, arguments: argparse.Namespace) -> tuple[snapshots.Files, list[Message]]:
    if arguments.switch_off:
        return snapshots.without_plugin(found, arguments.switch_off), [
            msg("{name} will be switched off.", name=arguments.switch_off)
        ]
    kept = history.snapshots(found.target)
    if arguments.undo or arguments.to:
        snapshot = next((s for s in kept if (s.reason == "undo" if arguments.undo else s.id == arguments.to)), None)
    else:
        snapshot = snapshots.last_good(found)
    if snapshot is None:
        for plugin in profile.culprits(facts, found):
            command = command_line(profile.restore_command(found.target, "--switch-off", plugin))
            output.say(tr("To switch off just {name}: {command}", name=plugin, command=command), arguments.json)
        raise Refused(msg("there is no such saved state that differs from the present one; --list shows what is kept"))
    files = snapshots.wanted_state(found, snapshot)
    return files, snapshots.preview(found.target, snapshot, files)


def _restore(facts: AppFacts, arguments: argparse.Namespace) -> int:
    found = _the_profile(facts)
    if arguments.list:
        return _list(found, arguments.json)
    told: list[Message] = [msg("The interrupted restore was finished.")]
    if not snapshots.finish_interrupted(found.target):
        seen = snapshots.present_state(found.target)
        files, told = _plan(facts, found, arguments)
        output.say("\n".join(map(str, told)), arguments.json)
        if not (arguments.yes or output.confirm(tr("Go ahead? The present state is saved first."))):
            raise Refused(msg("nothing was changed"))
        snapshots.restore(found.target, files, seen)
        output.say(tr("Done. `closeout profile restore --undo` takes it back.") + "\n", arguments.json)
    else:
        output.say(told[0], arguments.json)
    after = AppFacts(facts.options, facts.readers)
    still_broken = bool(check_profile(after).group(Group.MUST)) and not arguments.undo
    return _answer(after, arguments, {"restored": True, "changes": told}, int(still_broken))


def run(name: str, words: list[str]) -> int:
    parser = Parser(name, tr("Will DSH start again? Read the files, rehearse a start, or go back to a state that did."))
    parser.add_argument("verb", nargs="?", choices=("check", "rehearse", "restore"), default="check")
    parser.add_profile_options()
    parser.flag("--strict", help=tr("exit with 1 unless the verdict is the safe one"))
    parser.flag("--yes", "-y", help=tr("restore without asking"))
    which = parser.add_argument_group("restore").add_mutually_exclusive_group().add_argument
    which("--list", action="store_true", help=tr("list the saved states"))
    which("--to", metavar="ID", help=tr("go back to this saved state"))
    which("--undo", action="store_true", help=tr("take back the last restore"))
    which("--switch-off", metavar="PLUGIN", help=tr("switch off one plugin instead"))
    arguments = parser.parse_args(words)
    facts = AppFacts(app_options(arguments, fallback_cwd=Path.cwd()))
    if arguments.verb == "check":
        attempt(lambda: [snapshots.save_if_started(found, facts.hosts) for found in facts.profiles], None)
        return _answer(facts, arguments, {})
    return _rehearse(facts, arguments) if arguments.verb == "rehearse" else _restore(facts, arguments)
