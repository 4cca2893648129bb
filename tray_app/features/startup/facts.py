"""The profiles that DSH would start with, and what is known of each."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.crashes import crashed_apps, crashes_folder
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.home import RESTART_FOLDER
from tray_app.dsh.last_runs import last_runs
from tray_app.dsh.launches import DESKTOP_PROFILE
from tray_app.dsh.profile.examination import Examination, Presets
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.dsh.profile.holders import HeldByHosts
from tray_app.dsh.profile.targets import TRIAL_PREFIX, choose_targets
from tray_app.engine.facts import Files, fact
from tray_app.engine.jobs import attempt
from tray_app.features.startup import history, real_starts
from tray_app.features.startup.outlook import Outlook
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical, subfolders

# These files of a profile are watched. DSH rewrites cordis.yml each time it starts.
_IN_PROFILE = ("package.json", "cordis.patch.yml", "compatibility.json", "cordis.yml")


def _profile_files(dsh: DshFacts) -> Iterator[Files]:
    """Yields the files to watch, because a change to them can change how a start goes."""
    for home in dsh.homes:
        yield Files(home, is_home=True)
        yield Files(home / "storages")
    for target in targets(dsh):
        yield Files(target.dir, _IN_PROFILE)
        yield Files(target.dir / "node_modules")
        if target.cwd:
            yield Files(target.cwd, (".env",))
        yield from (Files(patch.parent, (patch.name,)) for patch in target.patches)


def _candidate_files(dsh: DshFacts) -> Iterator[Files]:
    """Yields the files to watch, because a change to them can change which profile is checked."""
    for home in dsh.homes:
        yield Files(home / "profiles")
        for folder in subfolders(home / "profiles"):
            if not folder.name.startswith(TRIAL_PREFIX):
                yield Files(folder, ("package.json", "cordis.patch.yml"))


@fact(files=_candidate_files)
def targets(dsh: DshFacts) -> list[StartTarget]:
    """Returns the profiles to check, each with the way in which DSH would be started on it."""
    hosts = attempt(lambda: dsh.hosts_in_trusted_homes, [])
    choice = dsh.options.profile
    if not (choice.profile or hosts) and attempt(lambda: dsh.app_windows, []):
        choice = replace(choice, profile=DESKTOP_PROFILE)  # The open app will start that profile next.
    return choose_targets(choice, dsh.trusted_homes, hosts, dsh.settings, last_runs(dsh))


@fact()
def installs(dsh: DshFacts) -> set[str]:
    """The folders in which pnpm is changing packages."""
    return {
        canonical(process.installs_in) for process in attempt(lambda: dsh.processes, {}).values() if process.installs_in
    }


@fact()
def _log_names(dsh: DshFacts) -> set[tuple[str, int]]:
    """Identifies the logs, so that the profiles are examined again when one comes or goes.

    A start reads every log's name and header, and those stay the same when an agent appends to a log.
    """
    return {(log.path, log.beside) for log in dsh.listing.logs} if dsh.is_watched else set()


@fact(files=_profile_files)
def profiles(dsh: DshFacts) -> list[Examination]:
    if not targets(dsh):
        return []
    from tray_app.dsh.profile.examine import examine  # With YAML, this import is a tenth of the start-up time.

    attempt(lambda: _log_names(dsh), None)  # Reading this fact makes this one depend on it.
    hosts = attempt(lambda: dsh.hosts, [])
    # On Windows, pnpm fails if it replaces a file that is just being read. So the last answer stands meanwhile.
    left_alone = {it.target: it for it in dsh.peek(profiles) or () if is_being_installed(dsh, it.target)}
    installs(dsh)  # An install changes too many files to watch each.
    return [left_alone.get(it) or examine(it, HeldByHosts.by(hosts, it.home)) for it in targets(dsh)]


@fact(files=history.Rehearsals.watched)
def rehearsals(_: DshFacts) -> history.Rehearsals:
    return history.Rehearsals.read()


def rehearsal_of(dsh: DshFacts, examination: Examination) -> history.Rehearsal | None:
    return attempt(lambda: rehearsals(dsh).of(examination), None)


def _start_files(dsh: DshFacts) -> Iterator[Files]:
    yield from real_starts.Records.watched(dsh)
    for home in dsh.homes:
        yield Files(crashes_folder(home))


@fact(files=_start_files)
def _real_starts(dsh: DshFacts) -> dict[Path, real_starts.RealStarts]:
    hosts = attempt(lambda: dsh.hosts, [])
    has_crashed_app = bool(attempt(lambda: crashed_apps(dsh), []))
    return {
        examination.target.dir: real_starts.real_starts(examination, hosts, has_crashed_app)
        for examination in profiles(dsh)
    }


def outlook(dsh: DshFacts, examination: Examination) -> Outlook:
    # The profiles to check may have changed since this one was examined.
    starts = attempt(lambda: _real_starts(dsh), {}).get(examination.target.dir, real_starts.RealStarts())
    has_failed_earlier = canonical(examination.target.dir) in attempt(lambda: rehearsals(dsh).failed_at, {})
    rehearsal = rehearsal_of(dsh, examination)
    if rehearsal and rehearsal.outcome < StartOutcome.NO_TOOLS and rehearsal.at < (starts.failed_before_change_at or 0):
        rehearsal = None  # A real start has failed since it passed, so it confirms nothing.
    return Outlook(examination, rehearsal, starts, has_failed_earlier)


def untested_starts(dsh: DshFacts) -> list[StartTarget]:
    """Returns the profiles that have changed, or whose DSH has, since they were last started or rehearsed."""
    untested = (it for it in profiles(dsh) if it.target.dsh and not rehearsal_of(dsh, it))
    return [it.target for it in untested if real_starts.has_changed_since_last_start(it) or outlook(dsh, it).doubt]


def presets_in(home: Path, dsh: DshFacts) -> list[Presets]:
    """Returns the presets of each checked profile of this home. A rehearsal knows them better than the files do."""
    found = []
    for examination in profiles(dsh):
        if canonical(examination.target.home) != canonical(home):
            continue
        rehearsal = rehearsal_of(dsh, examination)
        if rehearsal and rehearsal.presets:
            default = examination.presets.default if examination.presets else None
            are_all = not any(failure.preset for failure in rehearsal.failures)  # One that failed still exists.
            found.append(Presets(frozenset(rehearsal.presets), are_all, default))
        elif examination.presets:
            found.append(examination.presets)
    return found


@fact(files=_candidate_files)
def presets_of_other_profiles(dsh: DshFacts) -> dict[Path, Presets]:
    """The presets of the profiles that are not checked. All the profiles of a home share its sessions."""
    from tray_app.dsh.profile.examine import examine

    checked = {target.dir for target in targets(dsh)}
    found = {}
    for target in targets(dsh):
        for folder in set(subfolders(target.home / "profiles")) - checked:
            other = replace(target, dir=folder)
            if is_being_installed(dsh, other):
                raise Refused(msg("{path} has just been changed; try again", path=folder))
            presets = examine(other).presets if (folder / "package.json").exists() else None
            if presets:
                found[folder] = presets
    return found


def is_being_installed(dsh: DshFacts, target: StartTarget) -> bool:
    return canonical(target.dir) in installs(dsh)


def no_profile_message(dsh: DshFacts) -> Message:
    return msg("No profile was found. Looked in {places}", places=tuple(home / "profiles" for home in dsh.homes))


def worst_profile(dsh: DshFacts) -> Examination:
    if not profiles(dsh):
        raise Refused(no_profile_message(dsh))
    return max(profiles(dsh), key=lambda examination: outlook(dsh, examination).outcome)


def restart_folder(dsh: DshFacts) -> Path:
    return dsh.options.restart_dir or dsh.active_home / RESTART_FOLDER
