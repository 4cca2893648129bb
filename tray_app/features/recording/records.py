"""The stored record of a session's work. It holds hashes and paths, and never the contents of files."""

import struct
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tray_app.engine import stored
from tray_app.git.content import DiffLevel, LineHashes
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg

MAX_SIZE = 2 << 20  # bytes of hashes and paths, past which calls are no longer recorded
_EDIT_OVERHEAD = 60  # bytes that are counted for the other fields of an edit


def packed(numbers: Iterable[int]) -> bytes:
    numbers = list(numbers)
    return struct.pack(f"<{len(numbers)}i", *numbers)


def unpacked(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(data) // 4}i", data)


class Edit(Struct, frozen=True, array_like=True, omit_defaults=True):
    """The lines that calls added to one file or removed from it, as hashes."""

    file: bytes  # its path in the repository, which need not be valid Unicode
    base: str | None  # HEAD at the time
    tips: int  # a hash of all branches and stashes at the time
    level: DiffLevel
    is_doubtful: bool  # Another session's call ran meanwhile, and saw the same change.
    hashes: bytes
    is_carried: bool = False  # The lines were there before. The call only committed them, or moved their file.

    @property
    def path(self) -> str:
        return self.file.decode(errors="surrogateescape")

    @property
    def line_hashes(self) -> LineHashes:
        return frozenset(unpacked(self.hashes))

    def with_line_hashes(self, line_hashes: Set[int]) -> "Edit":
        return replace(self, hashes=packed(sorted(line_hashes, key=abs)))


class RepositoryWork(Struct):
    """A session's recorded work in one repository, from all of its worktrees."""

    edits: list[Edit] = []
    commits: list[str] = []  # the stashes that the session made, and its commits that change no file

    def add(self, new: Iterable[Edit], undone: Iterable[Edit]) -> None:
        """Removes the undone lines from the stored edits, and merges the new edits into them."""

        def key(edit: Edit) -> tuple[object, ...]:
            return msgspec.structs.astuple(replace(edit, hashes=b""))

        edits = {key(edit): edit for edit in self.edits}
        for edit in undone:
            earlier = edits.get(key(edit))
            if earlier:
                edits[key(edit)] = earlier.with_line_hashes(earlier.line_hashes - edit.line_hashes)
        for edit in new:
            earlier = edits.get(key(edit))
            edits[key(edit)] = edit.with_line_hashes(edit.line_hashes | earlier.line_hashes) if earlier else edit
        self.edits = [edit for edit in edits.values() if edit.hashes]


class Coverage(Struct):
    """The numbers of the calls before and after which these worktrees were compared."""

    worktrees: list[str]
    calls: bytes = b""  # the calls that were recorded up to their result
    jobs: bytes = b""  # the calls that were recorded until all their processes had ended


def _checksum(work: dict[str, RepositoryWork], coverage: list[Coverage]) -> int:
    return zlib.crc32(msgspec.msgpack.encode((work, coverage)))


def _with_checksum(content: stored.Content) -> stored.Content:
    """Migrates a record from version 1, which had no checksum.

    That version kept only a sample of a long edit. If the record has such an edit, its calls are marked as not
    recorded, so that they are inferred as well.
    """
    sample_size = 5000
    work = msgspec.convert(content.get("work"), dict[str, RepositoryWork])
    coverage = msgspec.convert(content.get("coverage"), list[Coverage])
    edits = (edit for repository_work in work.values() for edit in repository_work.edits)
    if any(len(edit.line_hashes) >= sample_size for edit in edits):
        coverage = [Coverage(part.worktrees) for part in coverage]
    return {"checksum": _checksum(work, coverage), **content, "coverage": msgspec.to_builtins(coverage)}


class WorkRecord(stored.Versioned, frozen=True, kw_only=True):
    migrations = (_with_checksum,)
    version: int = 2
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
        work = {new_place(common): repository_work for common, repository_work in self.work.items()}
        coverage = [replace(part, worktrees=list(map(new_place, part.worktrees))) for part in self.coverage]
        return replace(self, work=work, coverage=coverage)

    @property
    def is_full(self) -> bool:
        size = sum(len(part.calls) for part in self.coverage)
        for work in self.work.values():
            size += sum(len(edit.hashes) + len(edit.file) + _EDIT_OVERHEAD for edit in work.edits)
        return size > MAX_SIZE

    @property
    def worktrees(self) -> set[str]:
        return {worktree for part in self.coverage for worktree in part.worktrees}

    def cover(self, worktrees: list[str], number: int, as_job: bool) -> None:
        """Marks the call with this number as recorded in these worktrees."""
        part = next((part for part in self.coverage if part.worktrees == worktrees), None)
        if part is None:
            part = Coverage(worktrees)
            self.coverage.append(part)
        if as_job:
            part.jobs += packed([number])
        else:
            part.calls += packed([number])

    def covered(self, worktree: str | None, logged: Sequence[int], as_job: bool) -> set[int]:
        """Returns the numbers of the calls that were recorded in `worktree`, or anywhere if that is None.

        Some models reuse call ids, so a number counts only if it was recorded as often as it was logged.
        """
        parts = [part for part in self.coverage if worktree is None or worktree in part.worktrees]
        packed_numbers = b"".join(part.jobs if as_job else part.calls for part in parts)
        recorded = Counter(unpacked(packed_numbers))
        if not recorded:
            return set()
        missed = Counter(logged) - recorded
        return recorded.keys() - missed.keys()
