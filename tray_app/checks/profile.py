"""Will the next start work?"""

from collections.abc import Iterator

from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt
from tray_app.dsh.profile.examine import Examination
from tray_app.dsh.profile.faults import Fault, Outcome, Target
from tray_app.report import Action, Finding, Group, Step, Weight
from tray_app.system.files import canonical
from tray_app.system.shell import show_file
from tray_app.text import Message, msg

_KINDS = {Outcome.FAILS: "profile-fails", Outcome.NO_TOOLS: "profile-no-tools", Outcome.DEGRADED: "profile-degraded"}


def plugin_command(target: Target, *arguments: str) -> tuple[str, ...]:
    return ("dsh", "plugin", "--profile", target.dir.name, *arguments)


def _consequence(outcome: Outcome) -> Message:
    return {
        Outcome.FAILS: msg("DSH would not start"),
        Outcome.NO_TOOLS: msg("Every tool call would fail"),
        Outcome.DEGRADED: msg("DSH would start with something missing"),
    }[outcome]


def _finding(outcome: Outcome, text: Message, step: Step, subject: str, details: tuple[Message, ...]) -> Finding:
    group = Group.GLANCE if outcome is Outcome.DEGRADED else Group.MUST
    return Finding(_KINDS[outcome], group, text, step, Weight.NEEDS_YOU, subject, details=details)


def _describe(fault: Fault, found: Examination) -> Finding:
    place = msg("{file}, line {line}", file=fault.file, line=fault.line) if fault.line else fault.file
    text = msg(
        "{consequence}. {place}: {cause}", consequence=_consequence(fault.outcome), place=place, cause=fault.cause
    )
    details = [fault.fix]
    if found.releases_differ:
        details.append(msg("Releases differ here and yours is unknown, so this is the worse case (--dsh names it)."))
    if fault.command:
        step = Step(plugin_command(found.target, *fault.command))
    else:
        step = Step(show_file(fault.file), Action.OPEN, fault.file)
    return _finding(fault.outcome, text, step, f"{fault.file}:{fault.kind}:{fault.line}:{fault.plugin}", tuple(details))


def is_being_installed(facts: AppFacts, target: Target) -> bool:
    folders = (record.installs_in for record in attempt(lambda: facts.processes, {}).values() if record.installs_in)
    return any(canonical(folder) == canonical(target.dir) for folder in folders)


def _check_profile(facts: AppFacts, found: Examination) -> Iterator[Finding]:
    target, name = found.target, found.target.dir.name
    if is_being_installed(facts, target):  # half-way, the files say nothing about the result
        text = msg("Packages are being installed in profile {name}; it is checked when that is done", name=name)
        yield Finding(
            "profile-installing", Group.GLANCE, text, Step(("closeout", "profile", "check")), Weight.WORK, name
        )
        return
    yield from (_describe(fault, found) for fault in found.faults)
    if found.unverified:
        text = msg("Whether this release of DSH has {names} could not be read", names=found.unverified)
        yield Finding("profile-unverified", Group.SKIPPED, text, subject=str(target.dir))
    elif not found.faults:
        text = msg("Nothing in the files of profile {name} would stop a start (read, not rehearsed)", name=name)
        yield Finding("profile", Group.FINE, text, subject=str(target.dir))
    for plugin in found.not_loaded:
        text = msg("{plugin} is installed in profile {name}, but nothing loads it", plugin=plugin, name=name)
        step = Step(plugin_command(target, "remove", plugin))
        yield Finding("plugin-not-loaded", Group.GLANCE, text, step, subject=f"{name}/{plugin}")


def check(facts: AppFacts) -> Iterator[Finding]:
    for found in facts.profiles:
        yield from _check_profile(facts, found)
    if not facts.profiles:
        places = tuple(home / "profiles" for home in facts.homes)
        yield Finding("no-profile", Group.SKIPPED, msg("No profile was found. Looked in {places}", places=places))


def as_json(facts: AppFacts) -> dict[str, object]:
    found = max(attempt(lambda: facts.profiles, []), key=lambda found: found.outcome, default=None)
    if found is None or is_being_installed(facts, found.target):
        return {"dir": attempt(lambda: str(facts.targets[0].dir), None), "ok": None}
    ok = found.outcome < Outcome.NO_TOOLS
    return {
        "dir": str(found.target.dir),
        "ok": None if ok and found.unverified else ok,
        "outcome": found.outcome.label,
        "source": "read",
        "release": found.release.version,
    }
