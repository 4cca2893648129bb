"""The stored record of a session's work. It holds paths and content ids, and never the contents of files."""

import struct
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tray_app.engine import stored
from tray_app.git.blobs import Blob
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg

MAX_EDITS = 20_000  # past which calls are no longer recorded


class Author(IntEnum):
    """How sure it is that the agent made a change."""

    AGENT = 0
    LONG_COMMAND = 1  # The command did not name the file, and the user may have been typing meanwhile.
    DOUBT = 2  # Only a background job ran.


class Edit(Struct, frozen=True, array_like=True):
    """What one call did to one file. A record from before version 3 has only the file and the author."""

    file: bytes  # its path in the repository, which need not be valid Unicode
    author: Author
    worktree: str = ""
    began_at: int = 0
    ended_at: int = 0
    before: tuple[Blob, ...] = ()  # the contents that the new one may have grown from
    after: Blob | None = None

    @property
    def path(self) -> str:
        return self.file.decode(errors="surrogateescape")


class RepositoryWork(Struct):
    """A session's recorded work in one repository, from all of its worktrees."""

    edits: list[Edit] = []
    commits: list[str] = []  # the stashes that the session made, and its commits that change no file
    dropped_stashes: list[str] = []


class Coverage(Struct):
    """The numbers of the calls before and after which these worktrees were compared, as packed integers."""

    worktrees: list[str]
    calls: bytes = b""  # the calls that were recorded up to their result
    jobs: bytes = b""  # the calls that were recorded until all their processes had ended


def _checksum(work: object, coverage: list[Coverage]) -> int:
    return zlib.crc32(msgspec.msgpack.encode((work, coverage)))


class _LineEdit(Struct, array_like=True, omit_defaults=True):
    """An edit up to version 2, which held hashes of lines."""

    file: bytes
    base: str | None
    tips: int
    level: int
    is_doubtful: bool
    hashes: bytes
    is_carried: bool = False


class _LineWork(Struct):
    edits: list[_LineEdit] = []
    commits: list[str] = []


def _without_lines(content: stored.Content) -> stored.Content:
    """Migrates a record from version 2. A damaged one stays damaged. Version 1 had no checksum."""
    old_work = msgspec.convert(content.get("work"), dict[str, _LineWork])
    coverage = msgspec.convert(content.get("coverage"), list[Coverage])
    work = {}
    for common, old in old_work.items():
        edits = (Edit(edit.file, Author.DOUBT if edit.is_doubtful else Author.AGENT) for edit in old.edits)
        work[common] = RepositoryWork(list(dict.fromkeys(edits)), old.commits)
    is_sound = content.get("version") == 1 or content.get("checksum") == _checksum(old_work, coverage)
    checksum = _checksum(work, coverage) if is_sound else None
    migrated: dict[str, Any] = msgspec.json.decode(msgspec.json.encode({"work": work, "checksum": checksum}))
    return content | migrated


class WorkRecord(stored.Versioned, frozen=True, kw_only=True):
    migrations = (dict, _without_lines)

    version: int = 3
    work: dict[str, RepositoryWork] = {}  # by git folder
    coverage: list[Coverage] = []
    checksum: int | None = None

    @classmethod
    def load(cls, path: Path) -> "WorkRecord":
        """Loads a record, or returns an empty one if there is none.

        Raises Unreadable for a damaged record, since it could say that calls were recorded but have lost what they did.
        """
        record = stored.load(path, cls)
        if record is None:
            return cls()
        if record.checksum != _checksum(record.work, record.coverage):
            raise Unreadable(msg("{path} is damaged", path=path))
        return record

    def save(self, path: Path) -> None:
        stored.save(path, replace(self, checksum=_checksum(self.work, self.coverage)))

    def relocated(self, new_place: Callable[[str], str]) -> "WorkRecord":
        """Returns the record with the paths that its repositories have now."""
        work = {}
        for common, old in self.work.items():
            edits = [replace(edit, worktree=edit.worktree and new_place(edit.worktree)) for edit in old.edits]
            work[new_place(common)] = replace(old, edits=edits)
        coverage = [replace(part, worktrees=list(map(new_place, part.worktrees))) for part in self.coverage]
        return replace(self, work=work, coverage=coverage)

    @property
    def is_full(self) -> bool:
        return sum(len(work.edits) for work in self.work.values()) > MAX_EDITS

    @property
    def worktrees(self) -> set[str]:
        return {worktree for part in self.coverage for worktree in part.worktrees}

    def add(self, common: str, new: RepositoryWork) -> None:
        if new != RepositoryWork():
            work = self.work.setdefault(common, RepositoryWork())
            work.edits += new.edits
            work.commits += new.commits
            work.dropped_stashes += new.dropped_stashes

    def cover(self, worktrees: list[str], number: int, as_job: bool) -> None:
        """Marks the call with this number as recorded in these worktrees."""
        part = next((part for part in self.coverage if part.worktrees == worktrees), None)
        if part is None:
            part = Coverage(worktrees)
            self.coverage.append(part)
        if as_job:
            part.jobs += struct.pack("<i", number)
        else:
            part.calls += struct.pack("<i", number)

    def covered(self, worktree: str | None, logged: Sequence[int], as_job: bool) -> set[int]:
        """Returns the numbers of the calls that were recorded in `worktree`, or anywhere if that is None.

        Some models reuse call ids, so a number counts only if it was recorded as often as it was logged.
        """
        parts = [part for part in self.coverage if worktree is None or worktree in part.worktrees]
        packed = b"".join(part.jobs if as_job else part.calls for part in parts)
        recorded = Counter(struct.unpack_from(f"<{len(packed) // 4}i", packed))
        return recorded.keys() - (Counter(logged) - recorded).keys() if recorded else set()
