"""File events, for folders that may not exist yet, may be replaced, or may be too many to watch."""

import contextlib
import errno
import functools
import math
import os
import queue
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from watchdog import events
from watchdog.observers.api import BaseObserver, ObservedWatch

from tray_app.engine.facts import SAFETY_NET, Files
from tray_app.engine.jobs import Job
from tray_app.model.assets import RESOURCES
from tray_app.system.files import within

K = TypeVar("K")


class _Place(NamedTuple):
    """A folder to watch. The inode tells it from a new folder at the same path."""

    path: str
    is_recursive: bool
    inode: int


_WATCHES_TREES = sys.platform != "linux"
_SPARING = 600.0  # seconds without watches on whole trees once the system ran out, since DSH needs some too

# Opens and closes are left out, since Closeout's own reading would wake it again.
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
if sys.platform == "darwin":  # There, this is the only event that a shallow watch gets for a new folder.
    _CHANGES.append(events.DirModifiedEvent)


def _start_observer() -> BaseObserver:
    observer: BaseObserver
    if sys.platform == "win32":
        from watchdog.observers.read_directory_changes import WindowsApiObserver

        # The filter selects names, attributes, sizes, writes and creations.
        # It leaves out access times, which Closeout's own reading changes.
        observer = WindowsApiObserver(notify_filter=0x5F)
    else:
        from watchdog.observers import Observer

        observer = Observer()
    observer.start()
    return observer


def _nearest_existing_folder(path: str) -> str:
    for folder in (Path(path), *Path(path).parents):
        if os.path.isdir(folder):
            return str(folder)
    return path


def _concerned(resolved: list[tuple[K, Files, str]], path: str) -> Iterator[tuple[K, str | None]]:
    """Yields the keys that a change at `path` concerns, each with the changed file, or None if all may differ."""
    if not path:
        return
    for key, files, real in resolved:
        if within(real, path):  # The folder itself, or one above it, appeared or disappeared.
            yield key, None
        elif within(path, real):
            inner = path[len(real) :].lstrip(os.sep)
            if (files.recursive or os.sep not in inner) and (not files.names or inner in files.names):
                yield key, os.path.join(files.folder, inner)


class FileWatcher(events.FileSystemEventHandler, Generic[K]):
    """Calls `changed` with the key of the files concerned, and the path where it is known.

    Only the `_update` job touches the watches, and never two at once; the observer's thread leaves it notes.
    """

    def __init__(self, changed: Callable[[K, str | None], None]) -> None:
        self._changed = changed
        self._observer: BaseObserver | None = None
        self._resolve([])
        self._watches: dict[_Place, ObservedWatch] = {}
        self._notes: queue.SimpleQueue[events.FileSystemEvent] = queue.SimpleQueue()
        self._updating: Job[None] | None = None
        self._is_incomplete = False
        self._sparing_until = 0.0
        self._updated_at = 0.0

    @property
    def misses_changes(self) -> bool:
        """Whether some changes may go unreported, so that the caller has to poll for them."""
        return self._is_incomplete or not (self._updating and self._updating.is_done)

    def watch(self, wanted: list[tuple[K, Files]]) -> None:
        """Updates the watches to cover these files. That runs in a job, since a folder's mount may hang."""
        if self._updating is None or self._updating.is_done:
            self._updating = Job("file-watcher", lambda: self._update(wanted))
            self._updating.wait(0.2)

    def stop(self) -> None:
        if self._observer:
            self._observer.stop()

    def _update(self, wanted: list[tuple[K, Files]]) -> None:
        notes = [self._notes.get() for _ in range(self._notes.qsize())]
        has_lost = self._drop_lost([os.fsdecode(note.src_path) for note in notes if note.event_type == "deleted"])
        known = {(key, files) for key, files, _ in self._resolved}
        if not (notes or has_lost or known != set(wanted) or time.monotonic() - self._updated_at > SAFETY_NET):
            return
        self._is_incomplete = True
        self._updated_at = time.monotonic()
        self._resolve(wanted)
        is_whole = self._sync_watches(whole_trees=time.monotonic() >= self._sparing_until)
        if time.monotonic() >= self._sparing_until and self._is_out_of_watches():
            self._sparing_until = time.monotonic() + _SPARING
            self._sync_watches(whole_trees=False)
        self._is_incomplete = not is_whole or time.monotonic() < self._sparing_until
        for key in {key for key, _ in set(wanted) - known}:  # These may have changed before they were watched.
            self._changed(key, None)

    def _resolve(self, wanted: list[tuple[K, Files]]) -> None:
        resolved = [(key, files, os.path.realpath(files.folder)) for key, files in wanted]
        self._resolved = resolved
        # The answers are cached, because a busy agent changes the same few files all the time.
        self._concerned = functools.lru_cache(64)(lambda path: list(_concerned(resolved, path)))

    def _sync_watches(self, whole_trees: bool) -> bool:
        """Adds and removes watches to match the wanted files. Returns whether all could be watched."""
        places = self._places(whole_trees)
        for place in set(self._watches) - set(places):
            self._drop(place)
        for place in set(places) - set(self._watches):
            # inotify may have run out of watches. On Windows, watchdog raises Empty for a folder that has just gone.
            with contextlib.suppress(OSError, queue.Empty):
                self._observer = self._observer or _start_observer()
                self._watches[place] = self._observer.schedule(
                    self, place.path, recursive=place.is_recursive, event_filter=_CHANGES
                )
                self._updated_at = -math.inf  # An awaited folder may have appeared just before this watch began.
                for key in places[place]:
                    self._changed(key, None)
        return set(places) <= set(self._watches)

    def _is_out_of_watches(self) -> bool:
        """Whether Linux has run out of watches. It tries to add one, since watchdog hides a refused subfolder."""
        try:
            if sys.platform == "linux" and self._observer:
                self._observer.unschedule(self._observer.schedule(self, str(RESOURCES), event_filter=_CHANGES))
        except OSError as error:
            return error.errno == errno.ENOSPC
        except KeyError:  # The observer was stopped meanwhile.
            pass
        return False

    def _places(self, whole_trees: bool) -> dict[_Place, set[K]]:
        """Returns the folders to watch, each with the keys that depend on it."""
        places: dict[_Place, set[K]] = {}
        homes = [real for _, files, real in self._resolved if files.is_home]
        for key, files, real in self._resolved:
            # What does not exist yet is awaited in the nearest folder that does.
            nearest = _nearest_existing_folder(real)
            with contextlib.suppress(OSError):
                # On Windows a watch is an open handle, which stops the folders above it from being renamed.
                # On macOS a shallow watch misses new folders. On both, a whole home costs one watch.
                home = next((home for home in homes if within(nearest, home)), None) if _WATCHES_TREES else None
                is_deep = bool(home) or (files.recursive and whole_trees and nearest == real)
                folder = home or nearest
                places.setdefault(_Place(folder, is_deep, os.stat(folder).st_ino), set()).add(key)
        return places

    def _drop_lost(self, deleted: list[str]) -> bool:
        """Drops the watches of folders that were deleted or replaced, and returns whether there were any.

        Not every system reports it when a watched folder itself goes, and a new one may get the same inode.
        """

        def is_lost(path: str, inode: int) -> bool:
            try:
                # On Windows a deleted folder lingers, empty, for as long as a watch holds it.
                lingers = sys.platform == "win32" and bool(deleted) and not os.listdir(path)
                return lingers or os.stat(path).st_ino != inode or any(within(path, gone) for gone in deleted)
            except OSError:
                return True

        lost = [place for place in self._watches if is_lost(place.path, place.inode)]
        for place in lost:
            self._drop(place)
            for key, path in self._concerned(place.path):
                self._changed(key, path)
        return bool(lost)

    def _drop(self, place: _Place) -> None:
        assert self._observer
        with contextlib.suppress(KeyError, OSError):
            self._observer.unschedule(self._watches.pop(place))

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        concerned = self._concerned(os.fsdecode(event.src_path)) + self._concerned(os.fsdecode(event.dest_path))
        if concerned and not isinstance(event, events.FileModifiedEvent | events.FileAttribEvent):
            self._notes.put(event)
        for key, path in concerned:
            self._changed(key, path)
