"""Checks whether the next start of DSH will work.

The answer is read from the profile's files, or comes from a rehearsal of exactly this state.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.last_runs import safe_profile
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import Fault, StartOutcome, StartTarget
from tray_app.engine.checks import Check, run_all
from tray_app.engine.jobs import attempt
from tray_app.features.startup import history
from tray_app.features.startup.excerpts import faulty_line
from tray_app.features.startup.facts import (
    is_being_installed,
    no_profile_message,
    outlook,
    profiles,
    targets,
    worst_profile,
)
from tray_app.features.startup.going_back import way_back
from tray_app.features.startup.history import Failure, Rehearsal
from tray_app.features.startup.outlook import Outlook
from tray_app.features.startup.plugins import SwitchPlugins, disabled_on_purpose
from tray_app.features.startup.profile_fixes import AskAgentToFix, RunPluginCommand
from tray_app.features.startup.rehearsing import Rehearse, describe_failure, describe_gap
from tray_app.features.startup.strays import MoveStray
from tray_app.model.actions import AnyAction
from tray_app.model.details import ProfileDetails, StartDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Weight, unchecked
from tray_app.model.pages import SessionPage, StartupPage
from tray_app.model.reports import ProfileReport
from tray_app.model.shell import command_line, show_file
from tray_app.model.text import Ago, Message, msg

FAILS = Kind("profile-fails", Group.MUST, msg("DSH would not start"), Weight.NEEDS_YOU, Topic.STARTUP)
UNUSABLE = Kind(
    "profile-unusable", Group.MUST, msg("DSH would start, but could not be used"), Weight.NEEDS_YOU, Topic.STARTUP
)
MAY_FAIL = Kind("profile-may-fail", Group.GLANCE, msg("DSH may not start: {cause}"), Weight.NEEDS_YOU, Topic.STARTUP)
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
    "profile", Group.FINE, msg("Nothing in the files of profile {name} would stop a start (no test start was run)")
)
UNVERIFIED = Kind("profile-unverified", Group.SKIPPED, msg("Whether this release of DSH has {names} could not be read"))
NOT_REHEARSED = Kind("rehearsal-partial", Group.SKIPPED, msg("The test start did not check {what}"))
NEWER_RELEASE = Kind(
    "newer-release",
    Group.SKIPPED,
    msg(
        "DSH {version} is newer than the releases that Closeout knows, so Closeout relies on real starts "
        "and test starts"
    ),
)
SAFE_MODE = Kind("safe-mode", Group.FINE, msg("DSH is running in safe mode, on a copy of profile {name}"))
COPY_UNCHECKED = unchecked("rehearsal-copy", msg("The test start of profile {name}"))
NO_PROFILE = Kind("no-profile", Group.SKIPPED, msg("No profile was found. Looked in {places}"))

_BY_OUTCOME = {
    StartOutcome.FAILS: FAILS,
    StartOutcome.UNUSABLE: UNUSABLE,
    StartOutcome.NO_TOOLS: NO_TOOLS,
    StartOutcome.DEGRADED: DEGRADED,
}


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
    if fault.plugin:
        return NextStep(_command_for(fault, target), SwitchPlugins(dsh, (fault.plugin,), False, target.dir))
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


def _rehearsal_details(examination: Examination, failure: Failure) -> list[Message]:
    """Returns the lines that may explain why a rehearsal failed."""
    lines = []
    if failure.said:
        lines.append(msg("DSH's output: {words}", words=failure.said))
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
    step = _step_for(dsh, kind, fault, target)
    going_back = way_back(examination, fault.plugin) if fault.plugin and not (fault.command or fault.stray) else None
    if going_back:
        step = NextStep(target.plugin_command(*going_back.arguments), going_back)
        details.insert(0, going_back.update)
    if rehearsal and fault is examination.faults[0]:
        details += _rehearsal_details(examination, rehearsal.failures[0])
    if fault.command:
        details.append(msg("Run: {command}", command=command_line(target.plugin_command(*fault.command))))
    if examination.releases_differ:
        details.append(
            msg(
                "This depends on the release of DSH, which is unknown, so the worse case is shown. --dsh names "
                "your DSH."
            )
        )
    if rehearsal:
        details.append(msg("Tested {when}.", when=Ago(rehearsal.at)))
    else:
        details.append(msg("This was read from the files. No test start was run."))
    return kind.found(
        f"{fault.file}:{fault.kind}:{fault.line}:{fault.plugin}",
        step,
        more=[AskAgentToFix(dsh, CHECK.run, target.dir)],
        label=kind.text,
        note=msg("{what}: {cause}", what=place, cause=fault.cause),
        text=msg("{consequence}. {place}: {cause}", consequence=kind.text, place=place, cause=fault.cause),
        details=details,
        excerpt=faulty_line(fault) or (rehearsal.failures[0].said if rehearsal else ""),
    )


def _lock_named_in_output(examination: Examination, failure: Failure) -> Path | None:
    for name in examination.surroundings.paths:
        path = examination.target.home / name
        if name.endswith((".lock", ".pid")) and str(path) in failure.said:
            return path
    return None


def _failure_finding(dsh: DshFacts, examination: Examination, failure: Failure, rehearsed_at: float) -> Finding:
    """Returns the finding for a failure that only the rehearsal showed."""
    target = examination.target
    kind = _BY_OUTCOME[failure.outcome]
    step = NextStep(target.restore_command(), StartupPage(target.dir))
    lock = _lock_named_in_output(examination, failure)
    if lock:
        step = _move_step(dsh, kind, target, lock)
    elif failure.plugin:
        disable = SwitchPlugins(dsh, (failure.plugin,), False, target.dir)
        step = NextStep(target.restore_command("--switch-off", failure.plugin), disable)
    cause = describe_failure(failure)
    more: list[AnyAction] = [AskAgentToFix(dsh, CHECK.run, target.dir)]
    going_back = way_back(examination, failure.plugin) if failure.plugin and not lock else None
    if going_back:
        step = NextStep(target.plugin_command(*going_back.arguments), going_back)
        cause = msg("{cause} {more}", cause=cause, more=going_back.update)
        more.append(disable)
    return kind.found(
        f"{target.dir}:{failure.stage}:{failure.plugin}:{failure.preset}",
        step,
        more=more,
        label=kind.text,
        note=cause,
        excerpt=failure.said,
        text=msg("{consequence} (profile {name}). {cause}", consequence=kind.text, name=target.dir.name, cause=cause),
        details=[*_rehearsal_details(examination, failure), msg("Tested {when}.", when=Ago(rehearsed_at))],
    )


def rehearse_step(dsh: DshFacts, target: StartTarget) -> NextStep:
    return NextStep(("closeout", "profile", "rehearse", "--profile", str(target.dir)), Rehearse(dsh, target.dir))


def _failed_start_finding(dsh: DshFacts, known: Outlook, failed_at: float) -> Finding:
    target = known.examination.target
    cause = msg("It exited during startup {when}, and nothing has changed since.", when=Ago(failed_at))
    details = attempt(lambda: _since_last_start(known.examination), [])
    step = rehearse_step(dsh, target)
    if known.rehearsal:
        details.append(msg("A test start did not show the cause. Start DSH in a terminal to see its error output."))
        step = NextStep(("closeout", "start", "--safe"), StartupPage(target.dir))
    text = msg("{consequence} (profile {name}). {cause}", consequence=FAILS.text, name=target.dir.name, cause=cause)
    return FAILS.found(target.dir, step, label=FAILS.text, note=cause, text=text, details=details)


def _rehearsal_findings(dsh: DshFacts, examination: Examination, rehearsal: Rehearsal) -> Iterator[Finding]:
    """Yields the failures that the files do not explain, and what the rehearsal could not check."""
    for failure in rehearsal.failures:
        explanations = [fault for fault in examination.faults if failure.plugin in (None, fault.plugin)]
        is_side_effect = failure.plugin is None and failure.outcome < rehearsal.outcome
        if not is_side_effect and not any(fault.outcome >= failure.outcome for fault in explanations):
            yield _failure_finding(dsh, examination, failure, rehearsal.at)
    for gap in rehearsal.gaps:
        yield NOT_REHEARSED.found(f"{examination.target.dir}:{gap}", what=describe_gap(gap))


def _start_findings(dsh: DshFacts, known: Outlook) -> Iterator[Finding]:
    """Yields the findings about how the next start of this profile would go."""
    examination = known.examination
    rehearsal = known.rehearsal
    target = examination.target
    name = target.dir.name
    if known.unexplained_failure_at:
        yield _failed_start_finding(dsh, known, known.unexplained_failure_at)
        return
    if rehearsal and rehearsal.outcome is StartOutcome.BOOTS and not examination.surroundings.is_whole:
        yield COPY_UNCHECKED.failed(msg("DSH started, but the home is too large to copy whole"), name=name)
        rehearsal = None
    if rehearsal and rehearsal.outcome is StartOutcome.BOOTS:
        yield STARTS.found(
            target.dir, text=msg("Profile {name} starts (tested {when})", name=name, when=Ago(rehearsal.at))
        )
    else:
        yield from (_fault_finding(dsh, fault, examination, rehearsal) for fault in examination.faults)
    if rehearsal:
        yield from _rehearsal_findings(dsh, examination, rehearsal)
    elif known.doubt:
        yield MAY_FAIL.found(target.dir, rehearse_step(dsh, target), state=examination.fingerprint, cause=known.doubt)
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
    yield from _start_findings(dsh, outlook(dsh, examination))
    hosts = attempt(lambda: dsh.hosts, [])
    if any(host.runs_on(safe_profile(target.dir)) for host in hosts):
        yield SAFE_MODE.found(target.dir, name=name)
    if history.journal_of(target).exists():
        yield INTERRUPTED.found(name, NextStep(target.restore_command(), StartupPage(target.dir)), name=name)
    for plugin in examination.not_loaded:
        if plugin in disabled_on_purpose(target):
            continue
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
    newer = {examination.release.version for examination in examined if examination.release.is_newer}
    for version in newer:
        yield NEWER_RELEASE.found(version, version=version)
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

    examination = attempt(lambda: worst_profile(dsh) if profiles(dsh) else None, None)
    if examination is None or is_being_installed(dsh, examination.target):
        known_targets = attempt(lambda: targets(dsh), [])
        return StartDetails(dir=known_targets[0].dir if known_targets else None)
    known = outlook(dsh, examination)
    starts = known.outcome < StartOutcome.NO_TOOLS
    is_uncertain = starts and not known.rehearsal and (examination.unverified or known.doubt)
    return StartDetails(
        dir=examination.target.dir,
        ok=None if is_uncertain else starts,
        outcome=known.outcome.label,
        source=known.source,
        release=examination.release.version,
        culprit=known.culprits[0] if known.culprits else None,
        culprits=known.culprits,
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
