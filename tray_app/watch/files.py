"""File events, for folders that may not exist yet, may be replaced, or may be too many to watch."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from watchdog import events
from watchdog.observers.api import BaseObserver, ObservedWatch

from tray_app.background import Task
from tray_app.system.files import within
from tray_app.watch.observer import start_observer

_SPARING = 600.0  # seconds without watches on whole trees once the system ran out, since DSH needs some too

# Not opens and closes: Closeout's own reading would wake it again.
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]


class Interest(Struct, frozen=True):
    topic: str
    folder: Path
    recursive: bool = False
    names: tuple[str, ...] = ()  # of the entries that matter; all, if empty
    is_home: bool = False


class FileWatcher(events.FileSystemEventHandler):
    def __init__(self, changed: Callable[[str, str | None], None]) -> None:
        self.interests: list[Interest] = []
        self.needs_update = True
        self._changed = changed
        self._observer: BaseObserver | None = None
        self._resolved: list[tuple[Interest, str]] = []
        self._watches: dict[tuple[str, bool, int], ObservedWatch] = {}
        self._upkeep: Task[None] | None = None
        self._saw_deletion = self._is_incomplete = False
        self._sparing_until = 0.0

    @property
    def misses_changes(self) -> bool:
        """Then they have to be polled for."""
        return self._is_incomplete or bool(self._upkeep and not self._upkeep.done.is_set())

    def keep_up(self) -> None:
        """Makes the watches fit the interests and the disk; on a thread, since a folder's mount may hang."""
        if self._upkeep is None or self._upkeep.done.is_set():
            self._upkeep = Task(self._update, limit=0)
            if self._upkeep.done.wait(0.2):
                self._upkeep.result()

    def _ran_out(self) -> None:
        if time.monotonic() >= self._sparing_until:
            self._sparing_until, self.needs_update = time.monotonic() + _SPARING, True
            for topic in {interest.topic for interest in self.interests if interest.recursive}:
                self._changed(topic, None)

    def _update(self) -> None:
        self._look_for_lost_folders()
        if not self.needs_update and self.interests == [interest for interest, _ in self._resolved]:
            return
        self.needs_update, self._is_incomplete = False, True
        self._resolved = [(interest, os.path.realpath(interest.folder)) for interest in self.interests]
        is_sparing = time.monotonic() < self._sparing_until
        wanted = self._wanted(whole_trees=not is_sparing)
        for key in set(self._watches) - set(wanted):
            self._drop(key)
        for key in set(wanted) - set(self._watches):
            with contextlib.suppress(OSError):  # such as inotify running out
                self._observer = self._observer or start_observer(self._ran_out)
                self._watches[key] = self._observer.schedule(self, key[0], recursive=key[1], event_filter=_CHANGES)
                for topic in wanted[key]:  # whatever happened before the watch began
                    self._changed(topic, None)
        self._is_incomplete = is_sparing or not set(wanted) <= set(self._watches)

    def _wanted(self, whole_trees: bool) -> dict[tuple[str, bool, int], set[str]]:
        """The topics of each folder to watch, which is known by its path, depth and inode."""
        wanted: dict[tuple[str, bool, int], set[str]] = {}
        homes = [real for interest, real in self._resolved if interest.is_home]
        for interest, real in self._resolved:
            # What does not exist yet is awaited in the nearest folder that does.
            place = next((str(up) for up in (Path(real), *Path(real).parents) if os.path.isdir(up)), real)
            with contextlib.suppress(OSError):
                # On Windows a watch is an open handle, which stops the folders above it from being renamed.
                home = next((home for home in homes if within(place, home)), None) if sys.platform == "win32" else None
                is_deep = bool(home) or (interest.recursive and whole_trees and place == real)
                wanted.setdefault((home or place, is_deep, os.stat(home or place).st_ino), set()).add(interest.topic)
        return wanted

    def _look_for_lost_folders(self) -> None:
        """Not every system reports it when a watched folder itself goes."""
        saw_deletion, self._saw_deletion = self._saw_deletion, False
        for key in list(self._watches):
            try:
                is_lost = os.stat(key[0]).st_ino != key[2]
                # On Windows a deleted folder lingers, empty, for as long as a watch holds it.
                is_lost |= sys.platform == "win32" and saw_deletion and not os.listdir(key[0])
            except OSError:
                is_lost = True
            if is_lost:
                self._drop(key)
                self.on_any_event(events.DirDeletedEvent(key[0]))

    def _drop(self, key: tuple[str, bool, int]) -> None:
        assert self._observer
        with contextlib.suppress(KeyError, OSError):
            self._observer.unschedule(self._watches.pop(key))

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._saw_deletion |= event.event_type == events.EVENT_TYPE_DELETED
        for path in filter(None, map(os.fsdecode, (event.src_path, event.dest_path))):
            for interest, real in self._resolved:
                if within(real, path):  # the folder itself, or one above it, came or went
                    self._forget_watches_below(path, event)
                    self._changed(interest.topic, None)
                elif within(path, real):
                    inner = path[len(real) :].lstrip(os.sep)
                    if (interest.recursive or os.sep not in inner) and (not interest.names or inner in interest.names):
                        self._changed(interest.topic, os.path.join(interest.folder, inner))

    def _forget_watches_below(self, path: str, event: events.FileSystemEvent) -> None:
        if event.event_type == events.EVENT_TYPE_DELETED:  # a new folder may get the same inode number
            self._watches = {(p, r, -1 if within(p, path) else n): watch for (p, r, n), watch in self._watches.items()}
        self.needs_update = True

    def stop(self) -> None:
        if self._observer:
            self._observer.stop()
