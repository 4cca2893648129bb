"""Will the next start work? The answer is read from the files, or rehearsed for exactly this state."""

from collections.abc import Iterator

from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt
from tray_app.dsh.profile import history
from tray_app.dsh.profile.faults import Examination, Fault, Outcome, Target
from tray_app.dsh.profile.history import Rehearsal
from tray_app.report import Action, Finding, Group, Step, Weight
from tray_app.system.files import canonical
from tray_app.system.shell import command_line, show_file
from tray_app.text import Ago, Message, msg

_KINDS = {Outcome.FAILS: "profile-fails", Outcome.NO_TOOLS: "profile-no-tools", Outcome.DEGRADED: "profile-degraded"}


def plugin_command(target: Target, *arguments: str) -> tuple[str, ...]:
    return ("dsh", "plugin", "--profile", target.dir.name, *arguments)


def restore_command(target: Target, *arguments: str) -> tuple[str, ...]:
    return ("closeout", "profile", "restore", "--profile", str(target.dir), *arguments)


def _consequence(outcome: Outcome) -> Message:
    return {
        Outcome.FAILS: msg("DSH would not start"),
        Outcome.NO_TOOLS: msg("Every tool call would fail"),
        Outcome.DEGRADED: msg("DSH would start with something missing"),
    }[outcome]


def _finding(
    target: Target, outcome: Outcome, text: Message, command: tuple[str, ...], subject: str, details: list[Message]
) -> Finding:
    group = Group.GLANCE if outcome is Outcome.DEGRADED else Group.MUST
    step = Step(command, Action.RESTORE, target.dir)
    return Finding(_KINDS[outcome], group, text, step, Weight.NEEDS_YOU, subject, details=tuple(details))


def _read_fault(fault: Fault, found: Examination, rehearsal: Rehearsal | None) -> Finding:
    target, outcome = found.target, min(fault.outcome, rehearsal.outcome) if rehearsal else fault.outcome
    place = msg("{file}, line {line}", file=fault.file, line=fault.line) if fault.line else fault.file
    text = msg("{consequence}. {place}: {cause}", consequence=_consequence(outcome), place=place, cause=fault.cause)
    details = [fault.fix]
    if fault.command:
        details.append(msg("Run: {command}", command=command_line(plugin_command(target, *fault.command))))
    if found.releases_differ:
        details.append(msg("Releases differ here and yours is unknown, so this is the worse case (--dsh names it)."))
    details.append(
        msg("Rehearsed {when}.", when=Ago(rehearsal.at)) if rehearsal else msg("Read from the files, not rehearsed.")
    )
    if fault.command:
        command = plugin_command(target, *fault.command)
    elif fault.plugin:
        command = restore_command(target, "--switch-off", fault.plugin)
    else:
        command = restore_command(target) if fault.file in target.state_files.values() else show_file(fault.file.parent)
    return _finding(target, outcome, text, command, f"{fault.file}:{fault.kind}:{fault.line}:{fault.plugin}", details)


def _rehearsed_fault(target: Target, rehearsal: Rehearsal) -> Finding:
    values = {"consequence": _consequence(rehearsal.outcome), "name": target.dir.name, "plugin": rehearsal.culprit}
    if rehearsal.culprit is None:
        text, command = msg("{consequence}, as a rehearsal of profile {name} showed", **values), restore_command(target)
    else:
        text = msg("{consequence}: in a rehearsal of profile {name}, the plugin {plugin} did not load", **values)
        command = restore_command(target, "--switch-off", rehearsal.culprit)
    details = [msg("The start never finished.")] * rehearsal.hung + [msg("Rehearsed {when}.", when=Ago(rehearsal.at))]
    return _finding(target, rehearsal.outcome, text, command, f"{target.dir}:{rehearsal.culprit}", details)


def is_being_installed(facts: AppFacts, target: Target) -> bool:
    folders = (record.installs_in for record in attempt(lambda: facts.processes, {}).values() if record.installs_in)
    return any(canonical(folder) == canonical(target.dir) for folder in folders)


def rehearsal_of(facts: AppFacts, found: Examination) -> Rehearsal | None:
    return attempt(lambda: facts.rehearsals.of(found), None)


def culprits(facts: AppFacts, found: Examination) -> list[str]:
    rehearsal = rehearsal_of(facts, found)
    named = [rehearsal.culprit if rehearsal else None, *(fault.plugin for fault in found.faults)]
    return [] if rehearsal and not rehearsal.outcome else list(dict.fromkeys(filter(None, named)))


def _outlook(found: Examination, rehearsal: Rehearsal | None) -> Iterator[Finding]:
    target, name = found.target, found.target.dir.name
    if rehearsal and rehearsal.outcome is Outcome.BOOTS:  # what really happened outranks what was read
        text = msg("Profile {name} starts (rehearsed {when})", name=name, when=Ago(rehearsal.at))
        yield Finding("profile", Group.FINE, text, subject=str(target.dir))
        return
    yield from (_read_fault(fault, found, rehearsal) for fault in found.faults)
    if rehearsal:
        if rehearsal.outcome > found.outcome or rehearsal.culprit not in (
            None,
            *(fault.plugin for fault in found.faults),
        ):
            yield _rehearsed_fault(target, rehearsal)
    elif found.unverified:
        text = msg("Whether this release of DSH has {names} could not be read", names=found.unverified)
        yield Finding("profile-unverified", Group.SKIPPED, text, subject=str(target.dir))
    elif not found.faults:
        text = msg("Nothing in the files of profile {name} would stop a start (read, not rehearsed)", name=name)
        yield Finding("profile", Group.FINE, text, subject=str(target.dir))


def _check_profile(facts: AppFacts, found: Examination) -> Iterator[Finding]:
    target, name = found.target, found.target.dir.name
    if is_being_installed(facts, target):  # half-way, the files say nothing about the result
        text = msg("Packages are being installed in profile {name}; it is checked when that is done", name=name)
        yield Finding(
            "profile-installing", Group.GLANCE, text, Step(("closeout", "profile", "check")), Weight.WORK, name
        )
        return
    yield from _outlook(found, rehearsal_of(facts, found))
    if history.journal_of(target).exists():
        text, step = (
            msg("A restore of profile {name} was interrupted", name=name),
            Step(restore_command(target), Action.RESTORE, target.dir),
        )
        yield Finding("restore-interrupted", Group.GLANCE, text, step, Weight.NEEDS_YOU, name)
    for plugin in found.not_loaded:
        text = msg("{plugin} is installed in profile {name}, but nothing loads it", plugin=plugin, name=name)
        yield Finding(
            "plugin-not-loaded",
            Group.GLANCE,
            text,
            Step(plugin_command(target, "remove", plugin)),
            subject=f"{name}/{plugin}",
        )


def none_found(facts: AppFacts) -> Message:
    return msg("No profile was found. Looked in {places}", places=tuple(home / "profiles" for home in facts.homes))


def check(facts: AppFacts) -> Iterator[Finding]:
    for found in facts.profiles:
        yield from _check_profile(facts, found)
    if not facts.profiles:
        yield Finding("no-profile", Group.SKIPPED, none_found(facts))


def as_json(facts: AppFacts) -> dict[str, object]:
    def outcome_of(found: Examination) -> Outcome:
        return rehearsal.outcome if (rehearsal := rehearsal_of(facts, found)) else found.outcome

    found = max(attempt(lambda: facts.profiles, []), key=outcome_of, default=None)
    if found is None or is_being_installed(facts, found.target):
        return {"dir": attempt(lambda: str(facts.targets[0].dir), None), "ok": None}
    outcome, rehearsal = outcome_of(found), rehearsal_of(facts, found)
    ok = outcome < Outcome.NO_TOOLS
    return {
        "dir": str(found.target.dir),
        "ok": None if ok and found.unverified and not rehearsal else ok,
        "outcome": outcome.label,
        "source": "rehearsed" if rehearsal else "read",
        "release": found.release.version,
        "culprit": next(iter(culprits(facts, found)), None),
    }
