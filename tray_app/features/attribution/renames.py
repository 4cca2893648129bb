"""Finds the new name of a file that the session wrote and that has been renamed since."""

import os
from collections import Counter, defaultdict

from tray_app.features.attribution.unpushed_work import UnpushedWork
from tray_app.features.recording import Edit
from tray_app.git.content import EXECUTABLE, EXISTS, DiffLevel
from tray_app.model.paths import for_system_call

MAX_NEW_FILES = 5000


class RenameFinder:
    """Takes a new file for a renamed one if it has most of the lines that the session added to the old file."""

    def __init__(self, unpushed_work: UnpushedWork) -> None:
        self._unpushed_work = unpushed_work
        self._indexes: dict[DiffLevel, dict[int, list[str]]] = {}
        self.has_reached_limit = False

    def _new_files(self) -> list[str]:
        paths = self._unpushed_work.everything.new_files
        self.has_reached_limit |= len(paths) > MAX_NEW_FILES
        return paths[:MAX_NEW_FILES]

    def _files_by_line(self, level: DiffLevel) -> dict[int, list[str]]:
        """Maps the hash of a line to the new files that contain that line."""
        if level not in self._indexes:
            history = self._unpushed_work.history
            by_path = self._unpushed_work.everything.by_path
            history.load(delta for path in self._new_files() for _, delta in by_path[path])
            index = self._indexes[level] = defaultdict(list)
            for path in self._new_files():
                for line_hash in history.line_hashes((delta for _, delta in by_path[path]), level):
                    index[line_hash].append(path)
        return self._indexes[level]

    def _missing_lines(self, edit: Edit) -> frozenset[int]:
        """Returns the lines that the edit added, if its file is gone and some of them are not pushed yet."""
        added = frozenset(line_hash for line_hash in edit.line_hashes if line_hash > max(EXISTS, EXECUTABLE))
        if os.path.lexists(for_system_call(self._unpushed_work.repository.dir / edit.path)):
            return frozenset()
        return added if self._unpushed_work.not_pushed(added, edit.path, edit.base, edit.level) else frozenset()

    def new_names(self, edit: Edit) -> list[str]:
        """Returns the new files that have more than half of the lines that the edit added."""
        added = self._missing_lines(edit)
        if not added:
            return []
        index = self._files_by_line(edit.level)
        shared = Counter(path for line_hash in added for path in index.get(line_hash, ()))
        return [path for path, count in shared.items() if count * 2 > len(added)]

    def possible_names(self, edit: Edit) -> list[str]:
        """Returns the large new files, any of which may be the edit's file.

        A very large file is known only by a single hash, and committing the file changes that hash.
        """
        if len(self._missing_lines(edit)) != 1:
            return []
        history = self._unpushed_work.history
        by_path = self._unpushed_work.everything.by_path
        history.load(delta for path in self._new_files() for _, delta in by_path[path])
        return [
            path
            for path in self._new_files()
            if any(delta.new.id and history.version(path, delta.new).is_unread for _, delta in by_path[path])
        ]
