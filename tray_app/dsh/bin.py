"""The bin, beside a home's sessions and so on their disk. Only `empty` destroys anything.

Where an entry's first item is decides whether it is in the bin. After a kill, the others follow that one.
"""

import os
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal

from msgspec import field

from tray_app.dsh.home import exclusively
from tray_app.engine import stored
from tray_app.model.paths import ordinary, usable
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system.files import move, remove_tree, subfolders, write_atomically


class BinEntry(stored.Versioned, frozen=True):
    id: str
    reason: Literal["deleted", "repaired", "stray"]
    paths: tuple[str, ...]  # where its items were; each is kept under its number
    title: str | None = None
    cwd: str | None = None
    at: float = field(default_factory=lambda: time.time() * 1000)
    records: dict[str, bytes] = {}  # Closeout's own files, which may be on another disk


class Bin:
    def __init__(self, sessions: Path) -> None:
        self.folder = Path(ordinary(os.path.realpath(sessions))).parent / "closeout" / "bin"

    def _locked(self) -> AbstractContextManager[None]:
        return exclusively(self.folder.parent.parent)

    def _new(self, entry: BinEntry) -> Path:
        place = self.folder / f"{time.time_ns()}-{os.urandom(3).hex()}"
        stored.save(place / "entry.json", entry)
        return place

    def _settle(self, place: Path, entry: BinEntry | None) -> bool:
        """Whether it is in the bin."""
        items = [(place / str(number), Path(usable(path))) for number, path in enumerate(entry.paths if entry else ())]
        is_in = bool(items) and os.path.lexists(items[0][0])
        if is_in and (place / "whole").exists():
            return True
        for source, destination in (pair[::-1] if is_in else pair for pair in items[1:]):
            if os.path.lexists(source) and not os.path.lexists(destination):
                move(source, destination)
        if is_in:
            (place / "whole").touch()
        elif not any(
            kept.is_dir() for kept, _ in items
        ):  # a file that is left is a cache, and DSH has made a newer one
            remove_tree(place)
        return is_in

    def entries(self) -> list[tuple[Path, BinEntry]]:
        """Newest first, once what a killed run left half done is settled."""
        if not (places := subfolders(self.folder)):
            return []
        with self._locked():
            found = [(place, stored.load(place / "entry.json", BinEntry)) for place in reversed(places)]
            return [(place, entry) for place, entry in found if self._settle(place, entry) and entry]

    def put(self, entry: BinEntry) -> Path:
        with self._locked():
            place = self._new(entry)
            try:
                move(Path(entry.paths[0]), place / "0")
            finally:
                self._settle(place, entry)
            return place

    def keep_copy(self, entry: BinEntry, content: bytes) -> Path:
        with self._locked():
            write_atomically(copy := self._new(entry) / "0", content)
            return copy

    def restore(self, place: Path, entry: BinEntry) -> None:
        with self._locked():
            items = [(place / str(number), Path(usable(path))) for number, path in enumerate(entry.paths)]
            for kept, path in items:
                if os.path.lexists(path) and (kept.is_dir() or kept is items[0][0]):
                    raise Refused(msg("{path} exists, and nothing is overwritten", path=path))
            for name, content in entry.records.items():
                write_atomically(Path(name), content)
            (place / "whole").unlink(missing_ok=True)
            try:
                move(*items[0])
            finally:
                self._settle(place, entry)

    def empty(self, places: Iterable[Path]) -> None:
        with self._locked():
            for place in places:
                (place / "entry.json").unlink(missing_ok=True)  # without which the next run removes the rest
                remove_tree(place)
