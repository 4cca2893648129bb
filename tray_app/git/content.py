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
from collections.abc import Iterable, Sequence
from enum import IntEnum
from pathlib import Path

from tray_app.model.paths import usable
from tray_app.system.files import open_shared

MAX_TEXT = 1 << 20
_MAX_HASHED = 32 << 20
EXISTS = 1
EXECUTABLE = 2
_HAS_A_WORD = re.compile(rb"[\w\x80-\xff]").search
LineHashes = frozenset[int]  # positive for what was added, negative for what was removed


class DiffLevel(IntEnum):
    """A change is known by the first of these that shows it, since the earlier ones outlast more."""

    WORDS = 0  # lines with a word in them, without their white space
    LINES = 1  # without their line ends
    ORDER = 2  # pairs of neighbouring lines
    BYTES = 3


def _hash(data: bytes, copy: int = 0) -> int:
    return max(3, zlib.crc32(b"%d %s" % (copy, data)) >> 1)


def _numbered(lines: Iterable[bytes]) -> set[int]:
    return {_hash(line, copy) for line, count in Counter(lines).items() for copy in range(count)}


class Version:
    """One state of a file. Its bytes stay in memory; what is not text is known only by `whole`."""

    def __init__(self, mode: str, data: bytes | None = None, whole: str = "") -> None:
        self._marks = {EXISTS, EXECUTABLE} if mode == "100755" else {EXISTS} if int(mode) else set()
        self.whole = _hash(whole.encode() if data is None else data) if self._marks else 0
        self.text = data if data is not None and b"\0" not in data else None
        self.is_unread = bool(self._marks) and data is None  # too large, or not in this clone
        self._hashes: dict[DiffLevel, set[int]] = {}

    def hashes(self, level: DiffLevel) -> set[int]:
        if level not in self._hashes:
            self._hashes[level] = self._marks and self._marks | self._content(level)
        return self._hashes[level]

    def _content(self, level: DiffLevel) -> set[int]:
        if self.text is None or level is DiffLevel.BYTES:
            return {self.whole}
        lines = self.text.removeprefix(codecs.BOM_UTF8).splitlines()
        if level is DiffLevel.WORDS:
            return _numbered(b"".join(line.split()) for line in filter(_HAS_A_WORD, lines))
        return _numbered(lines if level is DiffLevel.LINES else map(b"\n".join, itertools.pairwise(lines)))


ABSENT = Version("000000")


def difference(olds: Sequence[Version], new: Version, level: DiffLevel) -> LineHashes:
    """Of a merge, only what none of its parents had."""
    now = new.hashes(level)
    each = [(now - (old := version.hashes(level))) | {-line_hash for line_hash in old - now} for version in olds]
    return frozenset(set.intersection(*each))


def read_file(path: Path, mode: str) -> Version:
    path = Path(usable(path))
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
        return Version(mode, whole=hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest())  # as git names it
    return Version(mode, data)
