"""Finds the folders in which sessions have worked. Each is saved as a whole, whoever changed its files."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from tray_app.dsh.activity import Activity
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.engine.jobs import Job
from tray_app.features import attribution
from tray_app.features.attribution import Actor, Ownership
from tray_app.features.store import Store
from tray_app.git.discovery import repository_around
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg
from tray_app.system import error_log, folders, programs
from tray_app.system.files import canonical, fold_case, is_within_any, within

T = TypeVar("T")

_FOLDER_LIMIT = 5  # seconds; a workspace may be on a mount that hangs
_PATHS_LIMIT = 20  # seconds to follow all the paths of one session
_NO_HEADER = msg("it has no valid header")
_BATCH = 250  # logs whose activity is in memory at once


class Workspace(Struct):
    folder: Path  # a working tree, or a plain folder
    logs: dict[str, LogFile] = {}  # by the id of the top-level session, the newest log that has worked here
    named: set[str] = set()  # the files here that calls wrote by name
    written: set[str] = set()  # those among them that file tools wrote
    inner: set[Path] = set()  # the repositories inside it, which are workspaces of their own
    is_partial: bool = False  # Only the sessions' own files are saved here.


class Workspaces(Struct):
    found: dict[str, Workspace] = {}  # by canonical path
    gone: dict[Path, str] = {}  # the folders that are no longer there, each with a session that worked in it
    problems: list[Message] = []

    def at(self, folder: Path) -> Workspace:
        place = canonical(folder)
        workspace = self.found.setdefault(place, Workspace(folder))
        workspace.is_partial = within(canonical(Path.home()), place)
        return workspace

    def merge(self, others: "Workspaces", session: str, log: LogFile) -> None:
        """Adds the places where one session has written."""
        for place, other in others.found.items():
            workspace = self.found.setdefault(place, other)
            workspace.is_partial &= other.is_partial
            workspace.named |= other.named
            workspace.written |= other.written
            workspace.logs.setdefault(session, log)


class _Reach(Struct, frozen=True):
    """Where one log says that its session wrote."""

    repositories: set[str] = set()
    named: set[str] = set()
    written: set[str] = set()


_reaches: dict[str, tuple[object, _Reach | None]] = {}  # by log, since the tray asks again and again
_hung: dict[tuple[str, str], Job[Any]] = {}


def _in_time(name: str, cwd: str, follow_paths: Callable[[], T], limit: float) -> T:
    """Raises Unreadable if the paths lead to a mount that hangs. Until that job ends, its folder gets no other."""
    earlier = _hung.get((name, cwd))
    if earlier:
        earlier.finish()
    job = Job(name, follow_paths, limit)
    if not job.wait(limit):
        _hung[name, cwd] = job
    return job.result()


def _reach_of(activity: Activity | Unreadable, dsh: DshFacts) -> _Reach | None:
    """Returns None for a session that has only read. One whose log cannot be read may have written."""
    if isinstance(activity, Unreadable):
        return _Reach()
    ownership = Ownership([Actor(activity)], paths=attribution.disk(dsh).paths)
    if not (ownership.has_written or activity.numbers):
        return None
    return _Reach(ownership.repositories(), set(ownership.spelled.values()), ownership.written_by_file_tools)


def root_of(cwd: str, dsh: DshFacts) -> Path | None:
    """Returns the working tree around a session's folder, or else that folder. Returns None if it is gone."""

    def find_root() -> Path | None:
        folder = Path(os.path.realpath(dsh.moved.new_place(cwd)))
        return (repository_around(folder) or folder) if folder.is_dir() else None

    return _in_time("workspace", cwd, find_root, _FOLDER_LIMIT)


def is_gone(folder: Path) -> Message:
    if Store.of(folder).newest() is None:
        return msg("{path} is gone, and has no save. If you moved it, run `closeout sessions moved`", path=folder)
    return msg(
        "{path} is gone. Saved work can bring it back. If you moved it, run `closeout sessions moved`", path=folder
    )


class _Finder:
    def __init__(self, dsh: DshFacts) -> None:
        self._dsh = dsh
        self.workspaces = Workspaces(problems=list(dsh.listing.problems))
        self._around: dict[str, list[Workspace]] = {}
        self._never = {*map(canonical, dsh.homes), canonical(folders.data())}
        self._failed: set[str] = set()

    def note_failure(self, cwd: str, error: Exception) -> None:
        """Names each folder once."""
        if cwd not in self._failed:
            self._failed.add(cwd)
            cause = error_log.explain(error, "workspace")
            self.workspaces.problems.append(msg("{what}: {cause}", what=Path(cwd), cause=cause))

    def _read_reach(self, log: LogFile, activity: Activity | Unreadable) -> _Reach | None:
        def follow_paths() -> _Reach | None:
            reach = _reach_of(activity, self._dsh)
            _reaches[log.path] = (self._state(log), reach)  # An answer that comes too late serves the next look.
            return reach

        header = self._dsh.readers.store.header(log)
        cwd = (header and header.cwd) or log.path
        try:
            return _in_time("paths", cwd, follow_paths, _PATHS_LIMIT)
        except Unreadable as error:
            self.note_failure(cwd, error)
            return _Reach()  # Its own folder is still saved.

    def _state(self, log: LogFile) -> object:
        return log.size, log.written_at, self._dsh.moved

    def read_reaches(self, logs: Sequence[LogFile]) -> dict[str, _Reach | None]:
        reaches = {}
        for log in logs:
            state, reach = _reaches.get(log.path, (None, None))
            if state == self._state(log):
                reaches[log.path] = reach
        stale = [log for log in logs if log.path not in reaches]
        activities = attribution.disk(self._dsh).activities
        for start in range(0, len(stale), _BATCH):
            batch = stale[start : start + _BATCH]
            for log, activity in zip(batch, activities.read(batch), strict=True):
                reaches[log.path] = self._read_reach(log, activity)
            activities.release()
        return reaches

    def in_and_around(self, cwd: str) -> list[Workspace]:
        """Returns the workspace around a session's folder, followed by the repositories below that folder."""
        root = root_of(cwd, self._dsh)
        if root is None:
            return []
        main = self.workspaces.at(root)
        if not main.is_partial and programs.find("git"):
            found = attribution.disk(self._dsh).discovered(Path(os.path.realpath(self._dsh.moved.new_place(cwd))))
            self.workspaces.problems += found.problems
            main.inner |= {*found.outer, *found.inner} - {root}
        return [main, *map(self.workspaces.at, sorted(main.inner))]

    def _place_for(self, file: str, near: list[Workspace], places: Workspaces) -> Workspace | None:
        """Returns the workspace that saves a file. One in no workspace goes with the home folder, or its own folder."""
        place = canonical(os.path.dirname(file))
        holders = [workspace for workspace in near if within(place, canonical(workspace.folder))]
        if holders:
            return max(holders, key=lambda workspace: len(workspace.folder.parts))
        if is_within_any(place, self._never) or not os.path.isfile(file):
            return None
        if within(place, canonical(Path.home())):
            return places.at(Path.home().resolve())
        if within(place, canonical(tempfile.gettempdir())):
            return None
        return places.found.setdefault(place, Workspace(Path(file).parent, is_partial=True))

    def add(self, log: LogFile, cwd: str, session: str, reach: _Reach) -> None:
        if cwd not in self._around:
            self._around[cwd] = []  # A folder that fails is tried once.
            self._around[cwd] = self.in_and_around(cwd)
            if not self._around[cwd]:
                self.workspaces.gone[Path(cwd)] = session
        for workspace in self._around[cwd]:
            workspace.logs.setdefault(session, log)
        places = _in_time("paths", cwd, partial(self._places_written, cwd, reach), _PATHS_LIMIT)
        self.workspaces.merge(places, session, log)

    def _places_written(self, cwd: str, reach: _Reach) -> Workspaces:
        """It changes nothing that is shared, because it may be abandoned."""
        places = Workspaces()
        around = (workspace.folder for workspace in self._around[cwd])
        others = (Path(os.path.realpath(folder)) for folder in sorted(reach.repositories) if os.path.isdir(folder))
        near = list(map(places.at, (*around, *others)))
        by_folder: dict[str, Workspace | None] = {}
        for file in reach.named:
            folder = os.path.dirname(file)
            workspace = by_folder[folder] = by_folder.get(folder) or self._place_for(file, near, places)
            if workspace:
                workspace.named.add(file)
                workspace.written.update({file} & reach.written)
        return places


def find_workspaces(
    logs: Sequence[LogFile], dsh: DshFacts, even_if_unwritten: bool = False, more_folders: Iterable[str] = ()
) -> Workspaces:
    """Returns where these sessions have worked, and those of `more_folders` that exist.

    The logs must be sorted with the newest first.
    """
    finder = _Finder(dsh)
    reaches = finder.read_reaches(logs)
    for log in logs:
        header = dsh.readers.store.header(log)
        reach = reaches[log.path] or (_Reach() if even_if_unwritten else None)
        if header is None:
            finder.workspaces.problems.append(msg("{path}: {reason}", path=Path(log.path), reason=_NO_HEADER))
        elif reach and header.cwd:
            session = header.parent_session if header.is_child else None
            try:
                finder.add(log, header.cwd, session or log.id, reach)
            except (Unreadable, OSError) as error:
                finder.note_failure(header.cwd, error)
    for folder in more_folders:
        found = finder.workspaces.found.get(fold_case(folder))
        try:
            if found is None or found.is_partial:
                finder.in_and_around(folder)
        except (Unreadable, OSError) as error:
            finder.note_failure(folder, error)
    return finder.workspaces
