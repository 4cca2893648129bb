"""Works out, for each file of a session's work, which content a save would commit."""

from collections.abc import Iterable, Set

from msgspec import Struct
from msgspec.structs import replace

from tray_app.features.attribution import ChangeOrCommit, SessionWork
from tray_app.git.content import ABSENT, EXECUTABLE, EXISTS, DiffLevel, Version, difference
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
    is_in_doubt: bool
    is_mixed: bool
    has_other_hunks: bool  # Someone else's hunks are in the file, and are never saved.
    is_inferred: bool


def _is_divisible(version: Version) -> bool:
    if version is ABSENT:
        return True
    return version.text is not None and not version.text.startswith(_LFS_POINTER)


def _oldest_first(entries: Iterable[Entry]) -> list[Entry]:
    """Sorts the entries of a file: commits and stashes by their time, then the index, then the working tree."""
    entries = list(entries)
    commits = [(item, delta) for item, delta in reversed(entries) if isinstance(item, Commit)]
    commits.sort(key=lambda entry: entry[0].made_at)
    return [*commits, *((item, delta) for item, delta in entries if isinstance(item, Change))]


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
                entries_by_path[path] = _oldest_first(entries)
        return entries_by_path

    def _counts(self, item: ChangeOrCommit, delta: Delta) -> bool:
        return item in self._doubted or (item in self._work.claimed and delta.path in self._work.paths)

    def read(self) -> list[FileWork]:
        entries_by_path = self._entries()
        deltas = [delta for entries in entries_by_path.values() for _, delta in entries]
        self._history.load([*deltas, *map(self._saved_delta, entries_by_path)])
        files = (self._file(path, entries) for path, entries in entries_by_path.items())
        return [file for file in files if file.full]

    def base_version(self, path: str) -> Version:
        return self._history.version(path, self._base.get(path, NO_BLOB))

    def _saved_delta(self, path: str) -> Delta:
        base = self._base.get(path, NO_BLOB)
        return Delta(path, (base,), self._saved.get(path, base))

    def _own_hashes(self, path: str, entries: list[Entry]) -> set[int]:
        """Returns the lines that the session added to the file and removed from it.

        Where a call was not recorded, all that its change or commit does to the file counts.
        """
        edits = self._work.edits.get(path, [])
        hashes = {line_hash for edit in edits for line_hash in edit.line_hashes}
        deltas = [self._saved_delta(path)]
        for item, delta in entries:
            is_save = isinstance(item, Commit) and item.is_a_save
            if item in self._work.inferred or (is_save and not edits):
                deltas.append(delta)
        return hashes | self._history.line_hashes(deltas, DiffLevel.WORDS)

    def _file(self, path: str, entries: list[Entry]) -> FileWork:
        own = self._own_hashes(path, entries)
        doubted = [delta for item, delta in entries if item in self._doubted]
        with_doubt = own | self._history.line_hashes(doubted, DiffLevel.WORDS)
        stashed = [delta for item, delta in entries if item in self._work.stashed]
        with_stashed = with_doubt | self._history.line_hashes(stashed, DiffLevel.WORDS)
        sure: list[Content | None] = []
        full = []
        is_mixed = with_stashed != with_doubt
        for item, delta in entries:
            own_part, with_mixed = self._parts(item, delta, with_stashed)
            is_mixed |= own_part != with_mixed
            if with_stashed != own:
                own_part = None if item in self._doubted else self._parts(item, delta, own)[0]
            sure.append(own_part)
            full.append(with_mixed)
        return FileWork(
            path=path,
            sure=tuple(filter(None, sure)),
            full=tuple(full),
            is_in_doubt=bool(doubted),
            is_mixed=is_mixed,
            has_other_hunks=any(content.text is not None for content in full),
            is_inferred=any(item in self._work.inferred for item, _ in entries),
        )

    def _parts(self, item: ChangeOrCommit, delta: Delta, own: Set[int]) -> tuple[Content | None, Content]:
        """Returns a version with only the session's hunks, if it has any, and one with the mixed hunks too."""
        base = self.base_version(delta.path)
        version = self._history.version(delta.path, delta.new)
        blob = delta.new
        if isinstance(item, Change) and item.untracked:
            blob = Blob(untracked_mode(self._work.unpushed_work.repository, delta.path))
        whole = Content(item.id if isinstance(item, Commit) else None, blob, version.whole)
        if version is ABSENT:
            return (whole if -EXISTS in own or base is ABSENT else None), whole
        changed_lines = difference([base], version, DiffLevel.WORDS)
        others = {line_hash for line_hash in changed_lines - own if abs(line_hash) > EXECUTABLE}
        if delta.new.id and not _is_divisible(version):
            # Git may have filtered what it stored, so this cannot be compared with what was recorded.
            return (whole if own else None), whole
        if not (_is_divisible(base) and _is_divisible(version)):
            has_others_content = any(line_hash > 0 for line_hash in others)
            return (None if has_others_content else whole), whole
        if not others:
            return whole, whole
        split = split_by_author(base.text or b"", version.text or b"", own)
        own_part = replace(whole, text=split.own)
        with_mixed = whole if split.with_mixed == version.text else replace(whole, text=split.with_mixed)
        if split.with_mixed == (base.text or b""):  # Its part cannot be found, as when it only changed white space.
            with_mixed = whole
        return (None if split.own == (base.text or b"") else own_part), with_mixed
