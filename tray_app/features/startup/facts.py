"""The profiles that DSH would start with, and what is known of each."""

from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.home import RESTART_FOLDER
from tray_app.dsh.last_runs import last_runs
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartTarget
from tray_app.dsh.profile.holders import HeldByHosts
from tray_app.dsh.profile.targets import TRIAL_PREFIX, choose_targets
from tray_app.engine.facts import Files, fact
from tray_app.engine.jobs import attempt
from tray_app.features.startup import history
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical, subfolders

_IN_PROFILE = ("package.json", "cordis.patch.yml", "compatibility.json", "cordis.yml")  # each start rewrites the last


def _profile_files(dsh: DshFacts) -> Iterator[Files]:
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
    for home in dsh.homes:
        yield Files(home / "profiles")
        own = (folder for folder in subfolders(home / "profiles") if not folder.name.startswith(TRIAL_PREFIX))
        yield from (Files(folder, ("package.json", "cordis.patch.yml")) for folder in own)


@fact(files=_candidate_files)
def targets(dsh: DshFacts) -> list[StartTarget]:
    hosts = attempt(lambda: dsh.hosts_in_trusted_homes, [])
    return choose_targets(dsh.options.profile, dsh.trusted_homes, hosts, dsh.settings, last_runs(dsh))


@fact()
def installs(dsh: DshFacts) -> set[str]:
    """The folders in which pnpm is changing packages."""
    return {canonical(r.installs_in) for r in attempt(lambda: dsh.processes, {}).values() if r.installs_in}


@fact()
def _log_names(dsh: DshFacts) -> set[tuple[str, int]]:
    """A start reads every log's name and header, which an agent's appends leave as they are."""
    return {(log.path, log.beside) for log in dsh.listing.logs} if dsh.is_watched else set()


@fact(files=_profile_files)
def profiles(dsh: DshFacts) -> list[Examination]:
    if not targets(dsh):
        return []
    from tray_app.dsh.profile.examine import examine  # with YAML, a tenth of the start-up

    installs(dsh)  # an install changes files that are too many to watch
    attempt(lambda: _log_names(dsh), None)
    return [examine(target, HeldByHosts.by(attempt(lambda: dsh.hosts, []), target.home)) for target in targets(dsh)]


@fact(files=lambda _: [Files(history.rehearsals_file().parent, (history.rehearsals_file().name,))])
def rehearsals(_: DshFacts) -> history.Rehearsals:
    return history.rehearsals()


def rehearsal_of(dsh: DshFacts, found: Examination) -> history.Rehearsal | None:
    return attempt(lambda: rehearsals(dsh).of(found), None)


def is_being_installed(dsh: DshFacts, target: StartTarget) -> bool:
    return canonical(target.dir) in installs(dsh)


def culprits(dsh: DshFacts, found: Examination) -> list[str]:
    rehearsal = rehearsal_of(dsh, found)
    named = [rehearsal.culprit if rehearsal else None, *(fault.plugin for fault in found.faults)]
    return [] if rehearsal and not rehearsal.outcome else list(dict.fromkeys(filter(None, named)))


def none_found(dsh: DshFacts) -> Message:
    return msg("No profile was found. Looked in {places}", places=tuple(home / "profiles" for home in dsh.homes))


def worst_profile(dsh: DshFacts) -> Examination:
    if not profiles(dsh):
        raise Refused(none_found(dsh))
    return max(profiles(dsh), key=lambda found: found.outcome)


def restart_folder(dsh: DshFacts) -> Path:
    return dsh.options.restart_dir or dsh.active_home / RESTART_FOLDER
