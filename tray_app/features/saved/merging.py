"""Merges saved work with the files of the working tree, in a folder apart. It changes none of those files."""

import functools
import os
import threading
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from tray_app.features.saved.working_files import place_in
from tray_app.git.repository import NO_BLOB, SYMLINK, Blob, Delta
from tray_app.git.temporary_index import TemporaryIndex


class Merge(Struct):
    written: list[str] = []  # Their new content is in the merge's folder.
    deleted: list[str] = []
    conflicts: list[str] = []


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS may list a name in another form than git has.


def _or_absent(blob: Blob) -> Blob:
    return blob if int(blob.mode) else NO_BLOB


class Merger:
    def __init__(self, folder: Path, place: Path, deltas: Sequence[Delta], cancel: threading.Event) -> None:
        """`place` is an empty folder to work in."""
        self._folder = folder
        self._place = place
        self._deltas = deltas
        self._index = TemporaryIndex(folder, place, None, cancel)
        self._deleted_names = {delta.path.casefold() for delta in deltas if not int(delta.new.mode)}
        self._names_in = functools.cache(lambda parent: set(map(_composed, os.listdir(parent))))
        self.result_folder = place / "merged"

    def _is_there(self, path: str) -> bool:
        """Whether a file has exactly this name, also on a disk that ignores letter case."""
        file = place_in(self._folder, path)
        if not (file.is_symlink() or file.is_file()):
            return False
        return _composed(file.name) in self._names_in(file.parent)

    def _is_blocked(self, path: str) -> bool:
        """Whether something that the save does not delete stands where a new file or one of its folders must go."""
        if os.path.lexists(self._folder / path) and path.casefold() not in self._deleted_names:
            return True
        parents = (parent.as_posix() for parent in Path(path).parents)
        return any((self._folder / name).is_file() and name.casefold() not in self._deleted_names for name in parents)

    def _working_blobs(self) -> dict[str, Blob]:
        """Stores the working files as git would, so that they can be compared with the saved ones."""
        existing = [delta for delta in self._deltas if self._is_there(delta.path)]
        # Git looks at the earlier version when it decides on a file's line ends and its mode.
        self._index.set_blobs({delta.path: delta.olds[0] for delta in existing})
        self._index.add_working_files(dict.fromkeys((delta.path for delta in existing), ""))
        return self._index.blobs()

    def _merged_text(self, base: Blob, working: Blob, saved: Blob, mode: str) -> Blob | None:
        files = [self._place / name for name in ("working", "base", "saved")]
        for file, blob in zip(files, (working, base, saved), strict=True):
            content = self._index.git.attempt("cat_file", "blob", blob.id)
            if content.code:
                return None
            file.write_bytes(content.output.encode(errors="surrogateescape"))
        if self._index.git.attempt("merge_file", *map(str, files), quiet=True).code:
            return None
        return self._index.store(files[0].read_bytes(), mode)

    def _merged(self, base: Blob, working: Blob, saved: Blob) -> Blob | None:
        """Returns the file that has both changes, or None if they conflict."""
        if working in (base, saved):
            return saved
        if NO_BLOB in (working, saved):
            return None
        mode = working.mode if saved.mode == base.mode else saved.mode
        if working.id in (base.id, saved.id):
            return Blob(mode, saved.id)
        if base == NO_BLOB or SYMLINK in (base.mode, working.mode, saved.mode):
            return working if self._contains(working, saved) else None
        return self._merged_text(base, working, saved, mode)

    def _contains(self, working: Blob, saved: Blob) -> bool:
        """Whether the working file is the saved one with only further lines added."""
        counts = self._index.git.run("diff", saved.id, working.id, numstat=True, no_ext_diff=True, no_textconv=True)
        return counts.split()[1:2] == ["0"]

    def run(self) -> Merge:
        working_blobs = self._working_blobs()
        merge = Merge()
        results = {}
        for path, (base,), saved in self._deltas:
            working = working_blobs.get(path, NO_BLOB)
            result = self._merged(_or_absent(base), working, _or_absent(saved))
            if result == working:
                continue
            if result is None or (working == NO_BLOB and self._is_blocked(path)):
                merge.conflicts.append(path)
            elif result == NO_BLOB:
                merge.deleted.append(path)
            else:
                merge.written.append(path)
                results[path] = result
        if results and not merge.conflicts:
            self._index.git.run("read_tree", empty=True)
            self._index.set_blobs(results)
            self._index.check_out(self.result_folder)
        return merge
