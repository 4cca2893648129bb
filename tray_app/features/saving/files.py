"""Works out, for each file of a session's work, which content a save would commit."""

from collections.abc import Iterable, Set
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from tray_app.features.attribution import ChangeOrCommit, SessionWork
from tray_app.git.content import ABSENT, EXECUTABLE, EXISTS, DiffLevel, Version, difference, without_marks
from tray_app.git.hunks import split_by_author
from tray_app.git.repository import NO_BLOB, Blob, Change, Commit, Delta, untracked_mode

_LFS_POINTER = b"version https://git-lfs"
Entry = tuple[ChangeOrCommit, Delta]


class Content(Struct, frozen=True):
    """One version of a file, as a save would commit it."""

    commit: str | None  # the commit or stash that it comes from
    blob: Blob  # Without an id, this is the working tree's file.
    content_hash: int
    text: bytes | None = None  # This replaces the content, since some hunks are left out.

    @property
    def is_working_file(self) -> bool:
        return not self.blob.id and bool(int(self.blob.mode))


class FileWork(Struct, frozen=True):
    """The versions of one file that hold the session's work, oldest first."""

    path: str
    sure: tuple[Content, ...]  # only what is surely the session's
    full: tuple[Content, ...]  # also what is in doubt, and the hunks that mix it with someone else's work
    is_in_doubt: bool = False
    is_mixed: bool = False
    has_other_hunks: bool = False  # Someone else's hunks are in the file, and are never saved.
    is_inferred: bool = False
    is_withdrawn: bool = False  # Saving it takes an earlier save's change out again.


def _is_divisible(version: Version) -> bool:
    if version is ABSENT:
        return True
    return version.text is not None and not version.text.startswith(_LFS_POINTER)


def oldest_first(entries: Iterable[Entry]) -> list[Entry]:
    """Sorts the entries of a file: commits and stashes by their time, then the index, then the working tree."""
    entries = list(entries)
    commits = [(item, delta) for item, delta in reversed(entries) if isinstance(item, Commit)]
    commits.sort(key=lambda entry: entry[0].made_at)
    return [*commits, *((item, delta) for item, delta in entries if isinstance(item, Change))]


class _Parts(Struct, frozen=True):
    """What can be saved of one version of a file."""

    own: Content | None  # only the session's hunks, or None if no hunk is surely its own
    with_mixed: Content


def _lines_changed(old: Version, new: Version) -> set[int]:
    """Returns the hashes of the lines that differ, without the marks for the file's existence and its mode."""
    return without_marks(difference([old], new, DiffLevel.WORDS))


def _split_text(whole: Content, base: bytes, text: bytes, own: Set[int]) -> _Parts:
    split = split_by_author(base, text, own)
    own_part = None if split.own == base else replace(whole, text=split.own)
    # If none of the session's hunks is found, as when it only changed white space, all counts as mixed.
    if split.with_mixed in (text, base):
        return _Parts(own_part, whole)
    return _Parts(own_part, replace(whole, text=split.with_mixed))


def _split(whole: Content, base: Version, version: Version, own: Set[int]) -> _Parts:
    """Splits a version by `own`, the lines that the session added and removed."""
    has_others_lines = not _lines_changed(base, version) <= own
    if version is ABSENT:
        is_own = base is ABSENT or -EXISTS in own
    elif not (_is_divisible(base) and _is_divisible(version)):
        is_own = not has_others_lines and (base is not ABSENT or EXISTS in own)
    elif has_others_lines:
        return _split_text(whole, base.text or b"", version.text or b"", own)
    else:
        is_own = True
    return _Parts(whole if is_own else None, whole)


class FileReader:
    """Compares the session's files with `base`, the files that the remote has and that the save builds on."""

    def __init__(self, session_work: SessionWork, base: dict[str, Blob], saved: dict[str, Blob]) -> None:
        """`saved` has the files of the session's last pushed save."""
        self._work = session_work
        self._history = session_work.unpushed_work.history
        self._base = base
        self._saved = saved
        self._doubted = set(session_work.doubted)

    def _entries(self) -> dict[str, list[Entry]]:
        """Returns what the session's changes and commits do to each of its files."""
        unpushed_work = self._work.unpushed_work
        doubted_paths = {path for item in self._doubted for path in unpushed_work.paths_of(item)}
        entries_by_path = {}
        for path in sorted(self._work.paths | doubted_paths):
            entries = [entry for entry in unpushed_work.everything.by_path.get(path, ()) if self._counts(*entry)]
            if entries:
                entries_by_path[path] = oldest_first(entries)
        return entries_by_path

    def _counts(self, item: ChangeOrCommit, delta: Delta) -> bool:
        return item in self._doubted or (item in self._work.claimed and delta.path in self._work.paths)

    def read(self) -> list[FileWork]:
        entries_by_path = self._entries()
        deltas = [delta for entries in entries_by_path.values() for _, delta in entries]
        self._history.load([*deltas, *map(self._saved_delta, (*entries_by_path, *self._work.withdrawn))])
        others_deleted_lines = self._others_deleted_lines(entries_by_path)
        files = [self._file(path, entries, others_deleted_lines) for path, entries in entries_by_path.items()]
        return [*files, *map(self._withdrawn_file, self._work.withdrawn)]

    def _withdrawn_file(self, path: str) -> FileWork:
        as_on_remote = Content(commit=None, blob=self._base.get(path, NO_BLOB), content_hash=0)
        return FileWork(path, sure=(), full=(as_on_remote,), is_withdrawn=True)

    def base_version(self, path: str) -> Version:
        return self._history.version(path, self._base.get(path, NO_BLOB))

    def _saved_delta(self, path: str) -> Delta:
        base = self._base.get(path, NO_BLOB)
        return Delta(path, (base,), self._saved.get(path, base))

    @cached_property
    def _written_lines(self) -> set[int]:
        """The lines that the session is recorded to have written into any file."""
        edits = (edit for edits in self._work.edits.values() for edit in edits if not edit.is_carried)
        return {line_hash for edit in edits for line_hash in edit.line_hashes if line_hash > EXECUTABLE}

    def _carried_lines(self, path: str) -> set[int]:
        edits = self._work.edits.get(path, [])
        return {line_hash for edit in edits if edit.is_carried for line_hash in edit.line_hashes}

    def _own_hashes(self, path: str, entries: list[Entry]) -> set[int]:
        """Returns the lines that the session added to the file and removed from it.

        Where a call was not recorded, all that its change or commit does to the file counts.
        """
        edits = self._work.edits.get(path, [])
        hashes = {line_hash for edit in edits if not edit.is_carried for line_hash in edit.line_hashes}
        hashes |= self._carried_lines(path) & self._written_lines
        deltas = [self._saved_delta(path)]
        for item, delta in entries:
            is_save = isinstance(item, Commit) and item.is_a_save
            if item in self._work.inferred or (is_save and not edits):
                deltas.append(delta)
        return hashes | self._history.line_hashes(deltas, DiffLevel.WORDS)

    def _others_deleted_lines(self, entries_by_path: dict[str, list[Entry]]) -> set[int]:
        """Returns the lines of deleted files that someone else wrote and that the remote does not have."""
        lines: set[int] = set()
        for path, entries in entries_by_path.items():
            deletions = [delta for _, delta in entries if not int(delta.new.mode)]
            if not deletions:
                continue
            own = self._own_hashes(path, entries)
            for delta in deletions:
                lines |= _lines_changed(self.base_version(path), self._history.version(path, delta.olds[0])) - own
        return {line_hash for line_hash in lines if line_hash > 0}

    def _whole(self, item: ChangeOrCommit, delta: Delta) -> Content:
        blob = delta.new
        if isinstance(item, Change) and item.untracked:
            blob = Blob(untracked_mode(self._work.unpushed_work.repository, delta.path))
        version = self._history.version(delta.path, delta.new)
        return Content(item.id if isinstance(item, Commit) else None, blob, version.whole)

    def _lines_of(self, entries: list[Entry], items: Set[ChangeOrCommit]) -> frozenset[int]:
        return self._history.line_hashes((delta for item, delta in entries if item in items), DiffLevel.WORDS)

    def _file(self, path: str, entries: list[Entry], others_deleted_lines: set[int]) -> FileWork:
        base = self.base_version(path)
        own_lines = self._own_hashes(path, entries)
        # The session did not write what it only stashed or committed, or what came along when it renamed a file.
        carried_lines = (self._lines_of(entries, self._work.stashed) | self._carried_lines(path)) - own_lines
        if base is ABSENT and len(own_lines & others_deleted_lines) * 2 >= len(own_lines - {EXISTS, EXECUTABLE}):
            carried_lines |= own_lines & others_deleted_lines
        sure_lines = own_lines - carried_lines
        all_lines = own_lines | carried_lines | self._lines_of(entries, self._doubted)
        sure = []
        full = []
        is_mixed = bool(carried_lines)
        for item, delta in entries:
            whole = self._whole(item, delta)
            version = self._history.version(path, delta.new)
            parts = _split(whole, base, version, all_lines)
            is_mixed |= parts.own != parts.with_mixed
            full.append(parts.with_mixed)
            sure_part = parts.own if sure_lines == all_lines else _split(whole, base, version, sure_lines).own
            if sure_part and item not in self._doubted:
                sure.append(sure_part)
        return FileWork(
            path=path,
            sure=tuple(sure),
            full=tuple(full),
            is_in_doubt=any(item in self._doubted for item, _ in entries),
            is_mixed=is_mixed,
            has_other_hunks=any(content.text is not None for content in full),
            is_inferred=any(item in self._work.inferred for item, _ in entries),
        )
