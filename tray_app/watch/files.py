"""File events, for folders that may not exist yet, may be replaced, or may be too many to watch."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from tray_app.system.files import within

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
        self._changed = changed
        self._observer = Observer()
        self._observer.start()
        self._interests: list[tuple[Interest, str]] = []
        self._watches: dict[tuple[str, bool, int], ObservedWatch] = {}
        self.needs_update, self._saw_deletion = True, False
        self.unwatched: set[str] = set()  # topics that have to be polled instead

    def update(self, interests: Iterable[Interest]) -> None:
        interests = list(interests)
        if not self.needs_update and interests == [interest for interest, _ in self._interests]:
            return
        self.needs_update = False
        self._interests = [(interest, os.path.realpath(interest.folder)) for interest in interests]
        wanted: dict[tuple[str, bool, int], set[str]] = {}
        homes = [real for interest, real in self._interests if interest.is_home]
        for interest, real in self._interests:
            # What does not exist yet is awaited in the nearest folder that does.
            place = next((str(up) for up in (Path(real), *Path(real).parents) if os.path.isdir(up)), real)
            with contextlib.suppress(OSError):
                # On Windows a watch is an open handle, which stops the folders above it from being renamed.
                home = next((home for home in homes if within(place, home)), None) if sys.platform == "win32" else None
                key = home or place, bool(home) or (interest.recursive and place == real), os.stat(home or place).st_ino
                wanted.setdefault(key, set()).add(interest.topic)
        for key in set(self._watches) - set(wanted):
            self._drop(key)
        self.unwatched = set()
        for key in set(wanted) - set(self._watches):
            try:
                self._watches[key] = self._observer.schedule(self, key[0], recursive=key[1], event_filter=_CHANGES)
            except OSError:  # such as inotify running out
                self.unwatched |= wanted[key]
            else:
                for topic in wanted[key]:  # whatever happened before the watch began
                    self._changed(topic, None)

    def look_for_lost_folders(self) -> None:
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
        with contextlib.suppress(KeyError, OSError):
            self._observer.unschedule(self._watches.pop(key))

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._saw_deletion |= event.event_type == events.EVENT_TYPE_DELETED
        for path in filter(None, map(os.fsdecode, (event.src_path, event.dest_path))):
            for interest, real in self._interests:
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
        self._observer.stop()
