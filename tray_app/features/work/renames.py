"""Where a file has gone that the session wrote, and that someone has renamed since."""

import os
from collections import Counter, defaultdict

from tray_app.features.work.content import EXECUTABLE, EXISTS, Grain
from tray_app.features.work.holdings import Holdings
from tray_app.features.work.records import Edit
from tray_app.model.paths import usable

MAX_NEW_FILES = 5000


class RenameFinder:
    """A new file is the old one if it has most of the lines that were added to that."""

    def __init__(self, holdings: Holdings) -> None:
        self._holdings = holdings
        self._indexes: dict[Grain, dict[int, list[str]]] = {}
        self.has_reached_limit = False

    def _new_files(self) -> list[str]:
        paths = self._holdings.everything.new_files
        self.has_reached_limit |= len(paths) > MAX_NEW_FILES
        return paths[:MAX_NEW_FILES]

    def _files_by_line(self, grain: Grain) -> dict[int, list[str]]:
        if grain not in self._indexes:
            history, held = self._holdings.history, self._holdings.everything.by_path
            history.load(delta for path in self._new_files() for _, delta in held[path])
            index = self._indexes[grain] = defaultdict(list)
            for path in self._new_files():
                for unit in history.units((delta for _, delta in held[path]), grain):
                    index[unit].append(path)
        return self._indexes[grain]

    def _missing_lines(self, edit: Edit) -> frozenset[int]:
        """What the edit added, if its file is gone and not all of that is pushed."""
        added = frozenset(unit for unit in edit.units if unit > max(EXISTS, EXECUTABLE))
        if os.path.lexists(usable(self._holdings.repository.dir / edit.path)):
            return frozenset()
        return added if self._holdings.not_pushed(added, edit.path, edit.base, edit.grain) else frozenset()

    def new_names(self, edit: Edit) -> list[str]:
        added = self._missing_lines(edit)
        if not added:
            return []
        index = self._files_by_line(edit.grain)
        shared = Counter(path for unit in added for path in index.get(unit, ()))
        return [path for path, count in shared.items() if count * 2 > len(added)]

    def possible_names(self, edit: Edit) -> list[str]:
        """A very large file is known by a single hash, which a commit changes. So any large new file may be it."""
        if len(self._missing_lines(edit)) != 1:
            return []
        history, held = self._holdings.history, self._holdings.everything.by_path
        history.load(delta for path in self._new_files() for _, delta in held[path])
        return [
            path
            for path in self._new_files()
            if any(delta.new.id and history.version(path, delta.new).is_unread for _, delta in held[path])
        ]
