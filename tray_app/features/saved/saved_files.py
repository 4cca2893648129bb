"""The files of a local save or of a branch, and how they compare with a folder as it is now."""

import os
import threading
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from tray_app.engine.jobs import attempt
from tray_app.features.saved.listing import SavedWork
from tray_app.features.saved.working_files import Drafts, drafts_from_store
from tray_app.features.store import Store, other_spellings, stamp_at
from tray_app.git.blobs import ABSENT, SUBMODULE, SYMLINK, Blob, blob_sizes, read_blobs, working_blobs
from tray_app.git.commits import deltas_between
from tray_app.git.discovery import is_repository
from tray_app.git.reader import GitReader
from tray_app.git.writer import GitWriter
from tray_app.model.views import FileState
from tray_app.system import sandbox
from tray_app.system.files import draft_in, fold_case

MAX_TEXT = 1 << 20


class SavedFiles:
    """`folder` is where they would come back to."""

    def __init__(self, work: SavedWork, folder: Path) -> None:
        self.work = work
        self.folder = folder
        self._store = Store.of(work.folder)
        if work.local:
            self.blobs = dict.fromkeys(work.local.note.deleted, ABSENT) | self._store.files(work.local)
        else:
            deltas = work.branch.deltas if work.branch else []
            self.blobs = {path: new for path, old, new in deltas if SUBMODULE not in (old.mode, new.mode)}

    @cached_property
    def git(self) -> GitReader | None:
        """The repository that has the files that the save builds on."""
        folder = self.folder if is_repository(self.folder) else self.work.folder
        return attempt(lambda: GitReader(folder), None) if is_repository(folder) else None

    def has_commit(self, commit_id: str | None) -> bool:
        return bool(self.git and commit_id and blob_sizes(self.git, [commit_id]))

    @cached_property
    def bases(self) -> dict[str, Blob]:
        """The content that each file had before the saved changes, where git has that."""
        if self.work.local is None:
            return {delta.path: delta.old for delta in self.work.branch.deltas} if self.work.branch else {}
        note = self.work.local.note
        if self.git is None:
            return {}
        is_below_head = self.has_commit(note.head) and not self.git.output("rev_list", f"HEAD..{note.head}", "--", n=1)
        return self.at_commit(note.head if is_below_head else note.base)

    def at_commit(self, commit_id: str | None) -> dict[str, Blob]:
        deltas = deltas_between(self.git, None, commit_id) if self.git and self.has_commit(commit_id) else []
        return {delta.path: delta.new for delta in deltas}

    def as_git_has_them(self, paths: Collection[str]) -> dict[str, Blob]:
        is_here = self.git and self.git.folder == self.folder
        return working_blobs(self.git, dict.fromkeys(paths, ""), {}) if self.git and is_here else {}

    def states(self) -> dict[str, FileState]:
        there = {path for path in self.blobs if stamp_at(os.path.join(self.folder, path))}
        there -= other_spellings(self.folder, there)
        if self.work.local:
            same = set(map(os.fsdecode, Store.of(self.folder).unchanged(self.folder, there, self.blobs)))
        else:
            same = {path for path, blob in self.as_git_has_them(there).items() if self._is_saved(path, blob)}

        def state(path: str) -> FileState:
            if path in same or (path not in there and not self.blobs[path].exists):
                return FileState.SAME
            if path not in there:
                return FileState.GONE
            return FileState.CHANGED if self.blobs[path].exists else FileState.BACK

        return {path: state(path) for path in sorted(self.blobs)}

    def _is_saved(self, path: str, blob: Blob) -> bool:
        saved = self.blobs[path]
        aliases = self.work.branch.message.aliases if self.work.branch else ()
        is_same_mode = saved.mode == blob.mode or not (self.git and self.git.trusts_modes)
        return is_same_mode and (saved.id == blob.id or (saved.id, blob.id) in aliases)

    def are_older(self, paths: Collection[str]) -> set[str]:
        """Returns those of the working files that are as in the base of the save, or as in an earlier save."""
        history = self.work.branch.history if self.work.branch and not self.work.local else []
        earlier = {(delta.path, delta.new.id) for commit in history for delta in commit.deltas}
        pushed = self.at_commit(self.work.local.note.base) if self.work.local else {}
        earlier |= {(path, blob.id) for path, blob in (*self.bases.items(), *pushed.items())}
        earlier = {(fold_case(path), blob_id) for path, blob_id in earlier}
        older = {path for path, blob in self.as_git_has_them(paths).items() if (fold_case(path), blob.id) in earlier}
        for save in self._store.saves([]) if self.work.local else ():
            if self.work.local and save.note.at < self.work.local.note.at and len(older) < len(paths):
                unchanged = self._store.unchanged(self.folder, set(paths) - older, self._store.files(save))
                older.update(map(os.fsdecode, unchanged))
        return older

    def check_out(self, blobs: Mapping[str, Blob], place: Path, cancel: threading.Event) -> Drafts:
        """Writes blobs of the repository below `place`, converted as in a checkout."""
        folder = draft_in(place)
        if self.git and blobs:
            with sandbox.temporary_folder("save") as private:
                git = GitWriter(self.git.folder, cancel, private / "index")
                git.set_blobs(blobs)
                git.run("checkout_index", all=True, force=True, prefix=f"{folder.as_posix()}/")
        return {path: folder / path if blob.exists else None for path, blob in blobs.items()}

    def drafts(self, paths: Collection[str], place: Path, cancel: threading.Event) -> Drafts:
        blobs = {path: self.blobs[path] for path in paths}
        if self.work.local:
            return drafts_from_store(self._store, blobs, place, self.work.local.note.private)
        return self.check_out(blobs, place, cancel)

    def merge(self, drafts: Drafts, paths: Collection[str], place: Path, cancel: threading.Event) -> Iterator[str]:
        """Merges what has changed in these working files into their drafts. Yields those where that is not possible."""
        bases = {path: self.bases.get(path, ABSENT) for path in paths}
        mergeable = {
            path: blob for path, blob in bases.items() if blob.exists and blob.mode not in (SYMLINK, SUBMODULE)
        }
        base_files = self.check_out(mergeable, place, cancel)
        for path in paths:
            files = (drafts[path], base_files.get(path), self.folder / path)
            is_text = all(file and not file.is_symlink() for file in files)
            git = GitWriter(self.folder, cancel)
            if not is_text or git.attempt("merge_file", *map(str, files), quiet=True).code:
                yield path

    def text_of(self, blob: Blob, is_local: bool) -> bytes | None:
        """Returns the content of a saved file or of a base, or None if it is very large or is not there."""
        if not blob.exists:
            return b""
        if not is_local:
            return read_blobs(self.git, [blob], MAX_TEXT).get(blob.id) if self.git else None
        content = b""
        for pieces in self._store.contents([blob]):
            for piece in pieces:
                content += piece
                if len(content) > MAX_TEXT:
                    return None
        return content
