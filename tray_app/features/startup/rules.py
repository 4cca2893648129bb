"""Will the next start work? The answer is read from the files, or rehearsed for exactly this state."""

import time
from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import Fault, StartOutcome, StartTarget
from tray_app.engine.checks import Check, run_all
from tray_app.engine.jobs import attempt
from tray_app.features.startup import history
from tray_app.features.startup.facts import culprits, is_being_installed, none_found, profiles, rehearsal_of, targets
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
    return target.restore_command() if fault.file in target.state_files.values() else show_file(fault.file.parent)


def _moving(dsh: DshFacts, kind: Kind, target: StartTarget, path: Path, belongs_at: Path | None = None) -> NextStep:
    command = ("closeout", "settle", kind.id, "--profile", str(target.dir))
    return NextStep(command, MoveStray(dsh, target.home, path, belongs_at))


def _step_for(dsh: DshFacts, kind: Kind, fault: Fault, target: StartTarget) -> NextStep:
    if fault.stray:
        return _moving(dsh, kind, target, fault.stray, fault.belongs_at)
    if fault.command[:1] == ("install",):
        return NextStep(_command_for(fault, target), RunPluginCommand(target, fault.command))
    if fault.session:
        return NextStep(("closeout", "sessions", "repair", fault.session), SessionPage(session=fault.session))
    return NextStep(_command_for(fault, target), StartupPage(target.dir))


def _since_last_start(found: Examination) -> list[Message]:
    from tray_app.features.startup import snapshots

    good = snapshots.last_good(found)
    if good is None:
        return []
    changes = tuple(snapshots.changes(found.target, snapshots.wanted_state(found, good)))[:8]
    return [msg("Since its last good start, {when}: {changes}", when=Ago(good.taken_at), changes=changes)]


def _why(found: Examination, rehearsal: Rehearsal) -> list[Message]:
    lines = [msg("Its last words: {words}", words=rehearsal.said)] * bool(rehearsal.said)
    if not found.surroundings.is_whole:
        lines.append(msg("The home is too large to copy whole, which may be the cause."))
    return lines + attempt(lambda: _since_last_start(found), [])


def _read_fault(dsh: DshFacts, fault: Fault, found: Examination, rehearsal: Rehearsal | None) -> Finding:
    target = found.target
    kind = _BY_OUTCOME[min(fault.outcome, rehearsal.outcome) if rehearsal else fault.outcome]
    place = msg("{file}, line {line}", file=fault.file, line=fault.line) if fault.line else fault.file
    details = [fault.fix]
    if rehearsal and rehearsal.said and fault is found.faults[0]:
        details += _why(found, rehearsal)
    if fault.command:
        details.append(msg("Run: {command}", command=command_line(target.plugin_command(*fault.command))))
    if found.releases_differ:
        details.append(msg("Releases differ here and yours is unknown, so this is the worse case (--dsh names it)."))
    details.append(
        msg("Rehearsed {when}.", when=Ago(rehearsal.at)) if rehearsal else msg("Read from the files, not rehearsed.")
    )
    return kind.found(
        f"{fault.file}:{fault.kind}:{fault.line}:{fault.plugin}",
        _step_for(dsh, kind, fault, target),
        more=[AskAgentToFix(dsh, CHECK.run, target.dir)],
        label=kind.text,
        note=msg("{what}: {cause}", what=place, cause=fault.cause),
        text=msg("{consequence}. {place}: {cause}", consequence=kind.text, place=place, cause=fault.cause),
        details=details,
    )


def _rehearsed_fault(dsh: DshFacts, found: Examination, rehearsal: Rehearsal) -> Finding:
    target = found.target
    kind = _BY_OUTCOME[rehearsal.outcome]
    culprit = rehearsal.culprit
    text = msg("{consequence}, as a rehearsal of profile {name} showed")
    command = target.restore_command()
    if culprit:
        text = msg("{consequence}: in a rehearsal of profile {name}, the plugin {plugin} did not load", plugin=culprit)
        command = target.restore_command("--switch-off", culprit)
    details = [msg("The start never finished.")] * rehearsal.hung + _why(found, rehearsal)
    details.append(msg("Rehearsed {when}.", when=Ago(rehearsal.at)))
    step = NextStep(command, StartupPage(target.dir))
    locks = (target.home / name for name in found.surroundings.paths if name.endswith((".lock", ".pid")))
    lock = next((path for path in locks if str(path) in rehearsal.said), None)
    if lock:
        step = _moving(dsh, kind, target, lock)
    return kind.found(
        f"{target.dir}:{culprit}",
        step,
        more=[AskAgentToFix(dsh, CHECK.run, target.dir)],
        text=text,
        details=details,
        consequence=kind.text,
        name=target.dir.name,
    )


def _outlook(dsh: DshFacts, found: Examination, rehearsal: Rehearsal | None) -> Iterator[Finding]:
    target = found.target
    name = found.target.dir.name
    if rehearsal and rehearsal.outcome is StartOutcome.BOOTS and not found.surroundings.is_whole:
        yield COPY_UNCHECKED.failed(msg("DSH started, but the home is too large to copy whole"), name=name)
        rehearsal = None
    if rehearsal and rehearsal.outcome is StartOutcome.BOOTS:  # what really happened outranks what was read
        text = msg("Profile {name} starts (rehearsed {when})", name=name, when=Ago(rehearsal.at))
        yield STARTS.found(target.dir, text=text)
        return
    yield from (_read_fault(dsh, fault, found, rehearsal) for fault in found.faults)
    if rehearsal:
        known = (None, *(fault.plugin for fault in found.faults))
        if rehearsal.outcome > found.outcome or rehearsal.culprit not in known:
            yield _rehearsed_fault(dsh, found, rehearsal)
    elif found.unverified:
        yield UNVERIFIED.found(target.dir, names=found.unverified)
    elif not found.faults:
        yield STARTS.found(target.dir, name=name)


def _check_profile(dsh: DshFacts, found: Examination) -> Iterator[Finding]:
    target = found.target
    name = found.target.dir.name
    if is_being_installed(dsh, target):  # half-way, the files say nothing about the result
        yield INSTALLING.found(name, NextStep(("closeout", "profile", "check"), StartupPage(target.dir)), name=name)
        return
    yield from _outlook(dsh, found, rehearsal_of(dsh, found))
    if history.journal_of(target).exists():
        yield INTERRUPTED.found(name, NextStep(target.restore_command(), StartupPage(target.dir)), name=name)
    for plugin in found.not_loaded:
        yield NOT_LOADED.found(
            f"{name}/{plugin}",
            NextStep(target.plugin_command("remove", plugin), RunPluginCommand(target, ("remove", plugin))),
            plugin=plugin,
            name=name,
        )


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    examined = profiles(dsh)
    for found in examined:
        yield from _check_profile(dsh, found)
    if not examined:
        yield NO_PROFILE.found(text=none_found(dsh))


def _explain(dsh: DshFacts) -> Message:
    return msg(
        "Profile: {dirs} (--profile, else the running hosts', else the one changed last), for --dsh if given.",
        dirs=attempt(lambda: tuple(target.dir for target in targets(dsh)), ()) or "-",
    )


CHECK: Check[DshFacts] = Check(unchecked("profile", msg("Whether DSH would start again")), _rule, _explain)


def details(dsh: DshFacts) -> StartDetails:
    def outcome_of(found: Examination) -> StartOutcome:
        rehearsal = rehearsal_of(dsh, found)
        return rehearsal.outcome if rehearsal else found.outcome

    found = max(attempt(lambda: profiles(dsh), []), key=outcome_of, default=None)
    if found is None or is_being_installed(dsh, found.target):
        return StartDetails(next((target.dir for target in attempt(lambda: targets(dsh), [])), None))
    outcome = outcome_of(found)
    rehearsal = rehearsal_of(dsh, found)
    ok = outcome < StartOutcome.NO_TOOLS
    return StartDetails(
        found.target.dir,
        None if ok and found.unverified and not rehearsal else ok,
        outcome.label,
        "rehearsed" if rehearsal else "read",
        found.release.version,
        next(iter(culprits(dsh, found)), None),
    )


def check_profile(dsh: DshFacts) -> ProfileReport:
    findings = run_all([CHECK], dsh)
    dirs = attempt(lambda: tuple(target.dir for target in targets(dsh)), ())
    versions = (f"DSH {found.release.version}" for found in attempt(lambda: profiles(dsh), []) if found.release.version)
    about = msg("{dsh} · {profiles}", dsh=next(versions, msg("release unknown")), profiles=dirs)
    return ProfileReport(
        findings=findings,
        checked_at=time.time() * 1000,
        about=about if dirs else msg("No profile was read"),
        details=ProfileDetails(cwd=dsh.options.cwd or Path.cwd(), profile=details(dsh)),
    )
