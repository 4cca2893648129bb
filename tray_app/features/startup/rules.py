"""Checks whether the next start of DSH will work.

The answer is read from the profile's files, or comes from a rehearsal of exactly this state.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import Fault, StartOutcome, StartTarget
from tray_app.engine.checks import Check, run_all
from tray_app.engine.jobs import attempt
from tray_app.features.startup import history
from tray_app.features.startup.facts import (
    culprits,
    is_being_installed,
    no_profile_message,
    profiles,
    rehearsal_of,
    targets,
)
from tray_app.features.startup.history import Rehearsal
from tray_app.features.startup.profile_fixes import AskAgentToFix, RunPluginCommand
from tray_app.features.startup.strays import MoveStray
from tray_app.model.details import ProfileDetails, StartDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Weight, unchecked
from tray_app.model.pages import SessionPage, StartupPage
from tray_app.model.reports import ProfileReport
from tray_app.model.shell import command_line, show_file
from tray_app.model.text import Ago, Message, msg

FAILS = Kind("profile-fails", Group.MUST, msg("DSH would not start"), Weight.NEEDS_YOU, Topic.STARTUP)
NO_TOOLS = Kind("profile-no-tools", Group.MUST, msg("Every tool call would fail"), Weight.NEEDS_YOU, Topic.STARTUP)
DEGRADED = Kind(
    "profile-degraded", Group.GLANCE, msg("DSH would start with something missing"), Weight.NEEDS_YOU, Topic.STARTUP
)
INSTALLING = Kind(
    "profile-installing",
    Group.GLANCE,
    msg("Packages are being installed in profile {name}; it is checked when that is done"),
    Weight.WORK,
)
INTERRUPTED = Kind(
    "restore-interrupted", Group.GLANCE, msg("A restore of profile {name} was interrupted"), Weight.NEEDS_YOU
)
NOT_LOADED = Kind(
    "plugin-not-loaded", Group.GLANCE, msg("{plugin} is installed in profile {name}, but nothing loads it")
)
STARTS = Kind(
    "profile", Group.FINE, msg("Nothing in the files of profile {name} would stop a start (read, not rehearsed)")
)
UNVERIFIED = Kind("profile-unverified", Group.SKIPPED, msg("Whether this release of DSH has {names} could not be read"))
COPY_UNCHECKED = unchecked("rehearsal-copy", msg("The rehearsal of profile {name}"))
NO_PROFILE = Kind("no-profile", Group.SKIPPED, msg("No profile was found. Looked in {places}"))

_BY_OUTCOME = {StartOutcome.FAILS: FAILS, StartOutcome.NO_TOOLS: NO_TOOLS, StartOutcome.DEGRADED: DEGRADED}


def _command_for(fault: Fault, target: StartTarget) -> tuple[str, ...]:
    if fault.command:
        return target.plugin_command(*fault.command)
    if fault.plugin:
        return target.restore_command("--switch-off", fault.plugin)
    if fault.file in target.state_files.values():
        return target.restore_command()
    return show_file(fault.file.parent)


def _move_step(dsh: DshFacts, kind: Kind, target: StartTarget, path: Path, belongs_at: Path | None = None) -> NextStep:
    command = ("closeout", "settle", kind.id, "--profile", str(target.dir))
    return NextStep(command, MoveStray(dsh, target.home, path, belongs_at))


def _step_for(dsh: DshFacts, kind: Kind, fault: Fault, target: StartTarget) -> NextStep:
    if fault.stray:
        return _move_step(dsh, kind, target, fault.stray, fault.belongs_at)
    if fault.command[:1] == ("install",):
        return NextStep(_command_for(fault, target), RunPluginCommand(target, fault.command))
    if fault.session:
        return NextStep(("closeout", "sessions", "repair", fault.session), SessionPage(session=fault.session))
    return NextStep(_command_for(fault, target), StartupPage(target.dir))


def _since_last_start(examination: Examination) -> list[Message]:
    """Returns a line that says what has changed since the last state that started, if there is such a state."""
    from tray_app.features.startup import snapshots

    good = snapshots.last_good(examination)
    if good is None:
        return []
    changes = tuple(snapshots.changes(examination.target, snapshots.wanted_state(examination, good)))[:8]
    return [msg("Since its last good start, {when}: {changes}", when=Ago(good.taken_at), changes=changes)]


def _rehearsal_details(examination: Examination, rehearsal: Rehearsal) -> list[Message]:
    """Returns the lines that may explain why a rehearsal failed."""
    lines = []
    if rehearsal.said:
        lines.append(msg("Its last words: {words}", words=rehearsal.said))
    if not examination.surroundings.is_whole:
        lines.append(msg("The home is too large to copy whole, which may be the cause."))
    return lines + attempt(lambda: _since_last_start(examination), [])


def _fault_finding(dsh: DshFacts, fault: Fault, examination: Examination, rehearsal: Rehearsal | None) -> Finding:
    """Returns the finding for a fault that was read from the files.

    A better result in a rehearsal makes it less serious.
    """
    target = examination.target
    outcome = min(fault.outcome, rehearsal.outcome) if rehearsal else fault.outcome
    kind = _BY_OUTCOME[outcome]
    place = msg("{file}, line {line}", file=fault.file, line=fault.line) if fault.line else fault.file
    details = [fault.fix]
    if rehearsal and rehearsal.said and fault is examination.faults[0]:
        details += _rehearsal_details(examination, rehearsal)
    if fault.command:
        details.append(msg("Run: {command}", command=command_line(target.plugin_command(*fault.command))))
    if examination.releases_differ:
        details.append(msg("Releases differ here and yours is unknown, so this is the worse case (--dsh names it)."))
    if rehearsal:
        details.append(msg("Rehearsed {when}.", when=Ago(rehearsal.at)))
    else:
        details.append(msg("Read from the files, not rehearsed."))
    return kind.found(
        f"{fault.file}:{fault.kind}:{fault.line}:{fault.plugin}",
        _step_for(dsh, kind, fault, target),
        more=[AskAgentToFix(dsh, CHECK.run, target.dir)],
        label=kind.text,
        note=msg("{what}: {cause}", what=place, cause=fault.cause),
        text=msg("{consequence}. {place}: {cause}", consequence=kind.text, place=place, cause=fault.cause),
        details=details,
    )


def _lock_named_in_output(examination: Examination, rehearsal: Rehearsal) -> Path | None:
    for name in examination.surroundings.paths:
        path = examination.target.home / name
        if name.endswith((".lock", ".pid")) and str(path) in rehearsal.said:
            return path
    return None


def _rehearsal_finding(dsh: DshFacts, examination: Examination, rehearsal: Rehearsal) -> Finding:
    """Returns the finding for a failure that only the rehearsal showed."""
    target = examination.target
    kind = _BY_OUTCOME[rehearsal.outcome]
    culprit = rehearsal.culprit
    text = msg("{consequence}, as a rehearsal of profile {name} showed")
    command = target.restore_command()
    if culprit:
        text = msg("{consequence}: in a rehearsal of profile {name}, the plugin {plugin} did not load", plugin=culprit)
        command = target.restore_command("--switch-off", culprit)
    details = []
    if rehearsal.hung:
        details.append(msg("The start never finished."))
    details += _rehearsal_details(examination, rehearsal)
    details.append(msg("Rehearsed {when}.", when=Ago(rehearsal.at)))
    step = NextStep(command, StartupPage(target.dir))
    lock = _lock_named_in_output(examination, rehearsal)
    if lock:
        step = _move_step(dsh, kind, target, lock)
    return kind.found(
        f"{target.dir}:{culprit}",
        step,
        more=[AskAgentToFix(dsh, CHECK.run, target.dir)],
        text=text,
        details=details,
        consequence=kind.text,
        name=target.dir.name,
    )


def _start_findings(dsh: DshFacts, examination: Examination, rehearsal: Rehearsal | None) -> Iterator[Finding]:
    """Yields the findings about how the next start of this profile would go."""
    target = examination.target
    name = examination.target.dir.name
    if rehearsal and rehearsal.outcome is StartOutcome.BOOTS and not examination.surroundings.is_whole:
        yield COPY_UNCHECKED.failed(msg("DSH started, but the home is too large to copy whole"), name=name)
        rehearsal = None
    if rehearsal and rehearsal.outcome is StartOutcome.BOOTS:  # A real start outranks what was read.
        text = msg("Profile {name} starts (rehearsed {when})", name=name, when=Ago(rehearsal.at))
        yield STARTS.found(target.dir, text=text)
        return
    yield from (_fault_finding(dsh, fault, examination, rehearsal) for fault in examination.faults)
    if rehearsal:
        known_culprits = {fault.plugin for fault in examination.faults}
        has_new_culprit = rehearsal.culprit is not None and rehearsal.culprit not in known_culprits
        if rehearsal.outcome > examination.outcome or has_new_culprit:
            yield _rehearsal_finding(dsh, examination, rehearsal)
    elif examination.unverified:
        yield UNVERIFIED.found(target.dir, names=examination.unverified)
    elif not examination.faults:
        yield STARTS.found(target.dir, name=name)


def _check_profile(dsh: DshFacts, examination: Examination) -> Iterator[Finding]:
    target = examination.target
    name = examination.target.dir.name
    if is_being_installed(dsh, target):  # During an install, the files say nothing about its result.
        yield INSTALLING.found(name, NextStep(("closeout", "profile", "check"), StartupPage(target.dir)), name=name)
        return
    yield from _start_findings(dsh, examination, rehearsal_of(dsh, examination))
    if history.journal_of(target).exists():
        yield INTERRUPTED.found(name, NextStep(target.restore_command(), StartupPage(target.dir)), name=name)
    for plugin in examination.not_loaded:
        yield NOT_LOADED.found(
            f"{name}/{plugin}",
            NextStep(target.plugin_command("remove", plugin), RunPluginCommand(target, ("remove", plugin))),
            plugin=plugin,
            name=name,
        )


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    examined = profiles(dsh)
    for examination in examined:
        yield from _check_profile(dsh, examination)
    if not examined:
        yield NO_PROFILE.found(text=no_profile_message(dsh))


def _explain(dsh: DshFacts) -> Message:
    return msg(
        "Profile: {dirs} (--profile, else the running hosts', else the one changed last), for --dsh if given.",
        dirs=attempt(lambda: tuple(target.dir for target in targets(dsh)), ()) or "-",
    )


CHECK: Check[DshFacts] = Check(unchecked("profile", msg("Whether DSH would start again")), _rule, _explain)


def details(dsh: DshFacts) -> StartDetails:
    """Summarises the profile with the worst outcome, for the JSON report."""

    def outcome_of(examination: Examination) -> StartOutcome:
        rehearsal = rehearsal_of(dsh, examination)
        return rehearsal.outcome if rehearsal else examination.outcome

    examination = max(attempt(lambda: profiles(dsh), []), key=outcome_of, default=None)
    if examination is None or is_being_installed(dsh, examination.target):
        known_targets = attempt(lambda: targets(dsh), [])
        return StartDetails(dir=known_targets[0].dir if known_targets else None)
    outcome = outcome_of(examination)
    rehearsal = rehearsal_of(dsh, examination)
    starts = outcome < StartOutcome.NO_TOOLS
    is_uncertain = starts and examination.unverified and not rehearsal
    suspects = culprits(dsh, examination)
    return StartDetails(
        dir=examination.target.dir,
        ok=None if is_uncertain else starts,
        outcome=outcome.label,
        source="rehearsed" if rehearsal else "read",
        release=examination.release.version,
        culprit=suspects[0] if suspects else None,
    )


def check_profile(dsh: DshFacts) -> ProfileReport:
    findings = run_all([CHECK], dsh)
    dirs = attempt(lambda: tuple(target.dir for target in targets(dsh)), ())
    versions = (
        f"DSH {examination.release.version}"
        for examination in attempt(lambda: profiles(dsh), [])
        if examination.release.version
    )
    about = msg("{dsh} · {profiles}", dsh=next(versions, msg("release unknown")), profiles=dirs)
    return ProfileReport(
        findings=findings,
        checked_at=time.time() * 1000,
        about=about if dirs else msg("No profile was read"),
        details=ProfileDetails(cwd=dsh.options.cwd or Path.cwd(), profile=details(dsh)),
    )
