"""A session's activity, and the repositories and folders to compare it with."""

import os
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from tray_app.dsh.activity import Activity
from tray_app.dsh.digests import Digests
from tray_app.dsh.facts import INDEXING_LIMIT, DshFacts
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.facts import fact
from tray_app.engine.jobs import Job, attempt
from tray_app.features import recording
from tray_app.features.attribution import scratch
from tray_app.features.attribution.other_sessions import Families, OtherSessions
from tray_app.features.attribution.ownership import Actor, Ownership, Paths, TimeWindow, hours_window
from tray_app.features.attribution.repository_index import RepositoryIndex
from tray_app.features.recording import WorkRecord
from tray_app.git.discovery import FoundRepositories, discover, repository_around
from tray_app.git.folders import common_folder, worktrees_of
from tray_app.git.unpushed import Unpushed
from tray_app.model.options import typed_path
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg

DISK_LIMIT = 120
T = TypeVar("T")


class _Scan(Struct, frozen=True):
    since: float
    job: Job[scratch.Scan]


class DiskCache:
    """Reads each log, repository and folder once, however many sessions are checked against them."""

    def __init__(self, dsh: DshFacts) -> None:
        self._dsh = dsh
        self.activities = Digests(Activity)  # too large for the tray to keep between checks
        self.paths = Paths(dsh.moved)
        self._jobs: dict[tuple[str, object], Job[Any]] = {}
        self._scans: dict[tuple[Path, bool, frozenset[str]], _Scan] = {}
        self._lock = threading.Lock()

    def _once(self, name: str, key: object, read: Callable[[], T]) -> Job[T]:
        """Starts `read` as a job the first time, and returns that same job on later calls."""
        with self._lock:
            if (name, key) not in self._jobs:
                self._jobs[name, key] = Job(name, read, DISK_LIMIT)
            return self._jobs[name, key]

    def repository(self, folder: Path) -> Job[RepositoryIndex]:
        """Reads the repository that has this working tree."""
        place = self._once("git-folder", folder, lambda: common_folder(folder))
        key = attempt(place.result, folder) if place.wait(1) else folder
        return self._once("repository", key, lambda: RepositoryIndex(Unpushed(folder), self._all_records))

    def _all_records(self) -> list[WorkRecord]:
        return self._once(
            "records", None, lambda: [_load(path, self._dsh) for path in recording.all_records()]
        ).result()

    def discovered(self, folder: Path) -> FoundRepositories:
        return self._once("discover", folder, lambda: discover(folder)).result()

    def families(self) -> Families:
        return self._once("families", None, lambda: Families(self._dsh)).result()

    def other_sessions(self, cwd: str) -> OtherSessions:
        return self._once("other-sessions", cwd, lambda: OtherSessions(self._dsh, cwd, self.activities)).result()

    def scan(
        self, folder: Path, since: float, is_scratch: bool = True, without: frozenset[str] = frozenset()
    ) -> scratch.Scan:
        """Scans a folder, or reuses an earlier scan. The result may include files older than `since`."""
        key = (folder, is_scratch, without)
        with self._lock:
            earlier = self._scans.get(key)
            if earlier is None or earlier.since > since:
                if earlier:
                    since = 0  # Otherwise each older session would have the folder scanned again.
                read = partial(scratch.scan, folder, since, is_scratch, without)
                self._scans[key] = _Scan(since, Job("scratch", read, DISK_LIMIT))
        return self._scans[key].job.result()


@fact()
def disk(dsh: DshFacts) -> DiskCache:
    return DiskCache(dsh)


class Family(Struct):
    """A session with its subagents."""

    actors: list[Actor] = []
    ids: set[str] = set()
    problems: list[Message] = []


def _load(path: Path, dsh: DshFacts) -> WorkRecord:
    """Loads a record. If it cannot be read, an empty one is returned, so its calls are inferred."""
    try:
        record = WorkRecord.load(path)
        return record.relocated(dsh.moved.new_place) if dsh.moved.moves else record
    except (Unreadable, OSError):
        return WorkRecord()


@fact(INDEXING_LIMIT)
def family(facts: SessionFacts) -> Family:
    members = Family(problems=list(facts.dsh.listing.problems))
    cache = disk(facts.dsh)
    logs, unreadable = cache.families().of(facts.session.log)
    cause = msg("it has no valid header")
    members.problems += (msg("{path}: {reason}", path=Path(log.path), reason=cause) for log in unreadable)
    for log, activity in zip(logs, cache.activities.read(logs), strict=True):
        members.ids.add(log.id)
        if isinstance(activity, Unreadable):
            members.problems.append(activity.cause)
        else:
            record = _load(recording.record_path(facts.home, log.id), facts.dsh)
            members.actors.append(Actor(activity, is_subagent=log is not logs[0], record=record))
    return members


@fact(INDEXING_LIMIT)
def ownership_of(facts: SessionFacts) -> Ownership:
    if facts.readable_session is None or facts.options.hours:
        return Ownership(window=hours_window(facts.now, facts.hours, was_asked_for=bool(facts.options.hours)))
    # Indexing the logs may take long, so it runs here, under the longer time limit.
    # Following the paths afterwards is slow only on a mount that hangs.
    family(facts)
    return _traced_ownership(facts)


@fact()
def _traced_ownership(facts: SessionFacts) -> Ownership:
    members = family(facts)
    window = None
    if members.problems or facts.session.is_newer_format:
        window = TimeWindow(facts.since, msg("changed since the session began, and not all of its logs could be read"))
    other_sessions = disk(facts.dsh).other_sessions(facts.session.header.cwd or "")
    return Ownership(members.actors, other_sessions, members.ids, window, disk(facts.dsh).paths)


def _repository_or_folder(folder: Path) -> Path:
    repository = repository_around(folder) if folder.is_dir() else None
    return repository or folder


@fact(DISK_LIMIT)
def own_repositories(facts: SessionFacts) -> FoundRepositories:
    """Returns the repositories named with --repo, or else those around and below the working folder."""
    if not facts.options.repos:
        return disk(facts.dsh).discovered(facts.real_cwd)
    named = (Path(os.path.realpath(typed_path(folder, facts.cwd))) for folder in facts.options.repos)
    outer = list(dict.fromkeys(map(_repository_or_folder, named)))
    inner: list[Path] = []
    for folder in outer:
        if (folder / ".gitmodules").exists():
            inner += disk(facts.dsh).discovered(folder).inner
    return FoundRepositories(outer, inner)


@fact()
def other_repositories(facts: SessionFacts) -> list[Path]:
    """Returns the repositories that the session worked in, also through a worktree that is gone."""
    if facts.options.hours:
        ownership = attempt(lambda: Ownership(family(facts).actors, paths=disk(facts.dsh).paths), Ownership())
    else:
        ownership = ownership_of(facts)
    folders = [Path(os.path.realpath(folder)) for folder in sorted(ownership.repositories())]
    git_folders = {common for actor in ownership.actors for common in actor.record.work}
    return folders + [worktree for common in sorted(git_folders) for worktree in worktrees_of(Path(common))]


@fact()
def scratch_folders(facts: SessionFacts) -> dict[Path, Path | None]:
    """Maps each scratch folder to its real path, or to None if it does not exist."""
    named = [typed_path(folder, facts.cwd) for folder in facts.options.temp or ("tmp",)]
    return {folder: Path(os.path.realpath(folder)) if folder.is_dir() else None for folder in named}
