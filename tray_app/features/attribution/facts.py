"""What a session did, and the places to hold that against."""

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
from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine.facts import fact
from tray_app.engine.jobs import Job, attempt
from tray_app.features import recording
from tray_app.features.attribution import scratch
from tray_app.features.attribution.other_sessions import Families, OtherSessions
from tray_app.features.attribution.ownership import Actor, Ownership, hours_window
from tray_app.features.attribution.unpushed_work import UnpushedWork
from tray_app.features.recording import WorkRecord
from tray_app.git.discovery import FoundRepositories, discover, repository_around
from tray_app.git.folders import common_folder, worktrees
from tray_app.git.repository import read_repository
from tray_app.model.options import as_folder
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical

DISK_LIMIT = 120
T = TypeVar("T")


class DiskCache:
    """Reads each log, repository and folder once, however many sessions are checked against them."""

    def __init__(self, dsh: DshFacts) -> None:
        self._dsh = dsh
        self.activities = Digests(Activity)  # too large for the tray to keep between checks
        self._jobs: dict[tuple[str, object], Job[Any]] = {}
        self._scans: dict[tuple[Path, bool, frozenset[str]], tuple[float, Job[scratch.Scratch]]] = {}
        self._lock = threading.Lock()

    def _once(self, name: str, key: object, read: Callable[[], T]) -> Job[T]:
        with self._lock:
            if (name, key) not in self._jobs:
                self._jobs[name, key] = Job(name, read, DISK_LIMIT)
            return self._jobs[name, key]

    def unpushed_work(self, folder: Path) -> Job[UnpushedWork]:
        return self._once("repository", canonical(folder), lambda: UnpushedWork(read_repository(folder)))

    def discovered(self, folder: Path) -> FoundRepositories:
        return self._once("discover", folder, lambda: discover(folder)).result()

    def families(self) -> Families:
        return self._once("families", None, lambda: Families(self._dsh)).result()

    def other_sessions(self, cwd: str) -> OtherSessions:
        return self._once("rivals", cwd, lambda: OtherSessions(self._dsh, cwd, self.activities)).result()

    def scan(
        self, folder: Path, since: float, is_scratch: bool = True, without: frozenset[str] = frozenset()
    ) -> scratch.Scratch:
        with self._lock:
            key = (folder, is_scratch, without)
            if key not in self._scans or self._scans[key][0] > since:
                since = 0 if key in self._scans else since  # or each older session would have it scanned again
                read = partial(scratch.scan, folder, since, is_scratch, without)
                self._scans[key] = since, Job("scratch", read, DISK_LIMIT)
        return self._scans[key][1].result()


@fact()
def disk(dsh: DshFacts) -> DiskCache:
    return DiskCache(dsh)


class Family(Struct):
    """A session with its subagents."""

    actors: list[Actor] = []
    ids: set[str] = set()
    problems: list[Message] = []


def _record_of(facts: SessionFacts, log: LogFile) -> WorkRecord:
    """Without it, the calls are inferred like any that were not recorded."""
    try:
        return WorkRecord.load(recording.record_path(facts.home, log.id))
    except (Unreadable, OSError):
        return WorkRecord()


@fact(INDEXING_LIMIT)
def family(facts: SessionFacts) -> Family:
    found = Family(problems=list(facts.dsh.listing.problems))
    reader = disk(facts.dsh)
    logs, unreadable = reader.families().of(facts.session.log)
    cause = msg("it has no valid header")
    found.problems += (msg("{path}: {reason}", path=Path(log.path), reason=cause) for log in unreadable)
    for log, activity in zip(logs, reader.activities.read(logs), strict=True):
        found.ids.add(log.id)
        if isinstance(activity, Unreadable):
            found.problems.append(activity.cause)
        else:
            found.actors.append(Actor(activity, log is not logs[0], _record_of(facts, log)))
    return found


@fact(INDEXING_LIMIT)
def ownership_of(facts: SessionFacts) -> Ownership:
    if facts.readable_session is None or facts.options.hours:
        return Ownership(since=hours_window(facts.now, facts.hours, bool(facts.options.hours)))
    family(facts)  # indexing may take long, but following paths only does on a mount that hangs
    return _traced_ownership(facts)


@fact()
def _traced_ownership(facts: SessionFacts) -> Ownership:
    doubt = None
    if family(facts).problems or facts.session.is_newer_format:
        doubt = facts.since, msg("changed since the session began, and not all of its logs could be read")
    return Ownership(
        family(facts).actors, disk(facts.dsh).other_sessions(facts.session.header.cwd or ""), family(facts).ids, doubt
    )


@fact(DISK_LIMIT)
def own_repositories(facts: SessionFacts) -> FoundRepositories:
    if not facts.options.repos:
        return disk(facts.dsh).discovered(facts.real_cwd)
    named = (Path(os.path.realpath(as_folder(folder, facts.cwd))) for folder in facts.options.repos)
    outer = list(dict.fromkeys((f.is_dir() and repository_around(f)) or f for f in named))
    with_submodules = (folder for folder in outer if (folder / ".gitmodules").exists())
    return FoundRepositories(
        outer, [inner for folder in with_submodules for inner in disk(facts.dsh).discovered(folder).inner]
    )


@fact()
def other_repositories(facts: SessionFacts) -> list[Path]:
    """Those that the session wrote into or ran a command in, and every worktree that its work can have moved to."""
    own = attempt(lambda: Ownership(family(facts).actors), Ownership()) if facts.options.hours else ownership_of(facts)
    folders = [Path(os.path.realpath(folder)) for folder in sorted(own.repositories())]
    worked_in = {common for actor in own.actors for common in actor.record.work}
    return folders + [
        tree for folder in folders if worked_in and common_folder(folder) in worked_in for tree in worktrees(folder)
    ]


@fact()
def scratch_folders(facts: SessionFacts) -> dict[Path, Path | None]:
    """Each with its real path, or None if it does not exist."""
    named = [as_folder(folder, facts.cwd) for folder in facts.options.temp or ("tmp",)]
    return {folder: Path(os.path.realpath(folder)) if folder.is_dir() else None for folder in named}
