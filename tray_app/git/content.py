"""A file's content as hashes, and a change as the hashes that it adds and removes.

Such a change can be recognised wherever it goes: a stash, a rebase or a squash moves lines, and keeps them.
"""

import codecs
import hashlib
import itertools
import os
import re
import stat
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from enum import Enum, IntEnum, auto
from pathlib import Path

from tray_app.model.actions import LineCounts
from tray_app.model.paths import for_system_call
from tray_app.system.files import open_shared

MAX_TEXT = 1 << 20
_MAX_HASHED = 32 << 20
EXISTS = 1
EXECUTABLE = 2
_HAS_A_WORD = re.compile(rb"[\w\x80-\xff]").search
LineHashes = frozenset[int]  # positive for what was added, negative for what was removed


class DiffLevel(IntEnum):
    """How finely content is compared. A change uses the first level that shows it, which survives the most edits."""

    WORDS = 0  # lines with a word in them, without their white space
    LINES = 1  # without their line ends
    ORDER = 2  # pairs of neighbouring lines
    BYTES = 3


def _hash(data: bytes, copy: int = 0) -> int:
    """Returns a positive hash that is never 0, EXISTS or EXECUTABLE."""
    return max(3, zlib.crc32(b"%d %s" % (copy, data)) >> 1)


def _hash_lines(lines: Iterable[bytes]) -> set[int]:
    """Hashes each line together with its number among equal lines, so that repeated lines count separately."""
    hashes = set()
    for line, count in Counter(lines).items():
        for copy in range(count):
            hashes.add(_hash(line, copy))
    return hashes


def _words_of_lines(text: bytes) -> Iterator[bytes]:
    """Yields each line that has a word in it, without its white space."""
    lines = text.removeprefix(codecs.BOM_UTF8).splitlines()
    return (b"".join(line.split()) for line in filter(_HAS_A_WORD, lines))


def _mode_marks(mode: str) -> set[int]:
    """Returns the values that stand for a git file mode among a file's hashes. An absent file has none."""
    if mode == "100755":
        return {EXISTS, EXECUTABLE}
    return {EXISTS} if int(mode) else set()


class Version:
    """One state of a file. Text stays in memory. Other content is known only by `whole`, the hash of all of it."""

    def __init__(self, mode: str, data: bytes | None = None, whole: str = "") -> None:
        self._marks = _mode_marks(mode)
        content = whole.encode() if data is None else data
        self.whole = _hash(content) if self._marks else 0
        self.text = data if data is not None and b"\0" not in data else None
        self.is_unread = bool(self._marks) and data is None  # too large, or not in this clone
        self._hashes: dict[DiffLevel, set[int]] = {}

    def hashes(self, level: DiffLevel) -> set[int]:
        if level not in self._hashes:
            self._hashes[level] = (self._marks | self._content_hashes(level)) if self._marks else set()
        return self._hashes[level]

    def _content_hashes(self, level: DiffLevel) -> set[int]:
        if self.text is None or level is DiffLevel.BYTES:
            return {self.whole}
        if level is DiffLevel.WORDS:
            return _hash_lines(_words_of_lines(self.text))
        lines = self.text.removeprefix(codecs.BOM_UTF8).splitlines()
        if level is DiffLevel.LINES:
            return _hash_lines(lines)
        return _hash_lines(map(b"\n".join, itertools.pairwise(lines)))


ABSENT = Version("000000")


def without_marks(line_hashes: LineHashes) -> set[int]:
    """Leaves out the marks for a file's existence and its mode, so that only lines remain."""
    return {line_hash for line_hash in line_hashes if abs(line_hash) > EXECUTABLE}


def difference(olds: Sequence[Version], new: Version, level: DiffLevel) -> LineHashes:
    """Returns the hashes that a change adds, and negated, those that it removes.

    A merge has several old versions. Only what differs from all of them counts.
    """
    new_hashes = new.hashes(level)
    changes = []
    for old in olds:
        old_hashes = old.hashes(level)
        added = new_hashes - old_hashes
        removed = {-line_hash for line_hash in old_hashes - new_hashes}
        changes.append(added | removed)
    return frozenset(set.intersection(*changes))


def count_changed_lines(old: bytes | None, new: bytes | None) -> LineCounts:
    """Counts the added and the removed lines, in linear time. A line that only moved is neither."""
    old_lines = Counter((old or b"").splitlines())
    new_lines = Counter((new or b"").splitlines())
    return LineCounts(added=(new_lines - old_lines).total(), removed=(old_lines - new_lines).total())


class Owner(Enum):
    AUTHOR = auto()
    SOMEONE_ELSE = auto()


class LineOwners:
    """Tells whether the lines that differ between two texts belong to one author, whose change is known by hashes."""

    def __init__(self, old: bytes, new: bytes, authors_hashes: Set[int]) -> None:
        self._counts = {1: Counter(_words_of_lines(new)), -1: Counter(_words_of_lines(old))}
        self._authors_hashes = authors_hashes
        self._authors_counts: dict[tuple[bytes, int], int] = {}

    def of(self, line: bytes, is_added: bool) -> set[Owner]:
        """Returns who added or removed the line. If both changed lines that are equal, both are its owners.

        The set is empty for a line that has no word in it, or that was only moved or indented.
        """
        sign = 1 if is_added else -1
        words = b"".join(line.removeprefix(codecs.BOM_UTF8).split())
        count = self._counts[sign][words]
        changed = count - self._counts[-sign][words]
        if changed <= 0:
            return set()
        authors = self._count_authors(words, sign, count)
        if authors >= changed:
            return {Owner.AUTHOR}
        return set(Owner) if authors else {Owner.SOMEONE_ELSE}

    def _count_authors(self, words: bytes, sign: int, count: int) -> int:
        if (words, sign) not in self._authors_counts:
            hashes = (sign * _hash(words, copy) for copy in range(count))
            self._authors_counts[words, sign] = sum(line_hash in self._authors_hashes for line_hash in hashes)
        return self._authors_counts[words, sign]


def read_file(path: Path, mode: str) -> Version:
    path = Path(for_system_call(path))
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            return Version(mode, os.fsencode(os.readlink(path)))
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_HASHED:
            return Version(mode, whole=f"{status.st_size} {status.st_mtime_ns}")
        with open_shared(path) as file:
            data = file.read()
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    if len(data) > MAX_TEXT:
        git_blob_id = hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
        return Version(mode, whole=git_blob_id)
    return Version(mode, data)
