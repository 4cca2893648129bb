"""A session log's bytes, as runs of whole lines, from any earlier stopping point.

A log is plain JSON lines or a run of Zstandard frames. Its end may be cut off, which is normal;
anything else that does not fit is damage.
"""

import contextlib
import io
import zlib
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any, BinaryIO

from msgspec import Struct

MAX_LINE = 64 << 20
MAX_FRAME = 64 << 20
# What a log may unpack to: bytes, and lines, each as an allowance and a multiple of the file's size.
MAX_UNPACKED = 128 << 20
MAX_RATIO = 100
MAX_LINES = 100_000
_USUAL_RATIO = 20  # up to here the lines are not worth counting
_PIECE = 1 << 16
_LONGEST_BLOCK = 129 << 10
_WINDOW = 32 << 10
_BUFFER = 1 << 18
_MARK = 256
_MAGIC = b"\x28\xb5\x2f\xfd"
_SKIPPABLE = b"\x2a\x4d\x18"


def _header_size(descriptor: int) -> int:
    single_segment = descriptor >> 5 & 1
    return 5 + (not single_segment) + (0, 1, 2, 4)[descriptor & 3] + (single_segment, 2, 4, 8)[descriptor >> 6]


_HEADER_SIZES = [_header_size(descriptor) for descriptor in range(256)]


class Damage(StrEnum):
    FRAME = "frame"
    LINE = "line"
    HEADER = "header"
    LONG_FRAME = "long-frame"
    LONG_LINE = "long-line"
    NESTING = "nesting"
    INFLATION = "inflation"


class Damaged(Exception):
    def __init__(self, kind: Damage) -> None:
        self.kind = kind


class Cursor(Struct):
    """The end of the last whole frame, with a fingerprint, since resuming a torn log rewrites its tail."""

    offset: int = 0
    fingerprint: int = 0
    torn: bool = False

    def still_fits(self, file: BinaryIO) -> bool:
        return _fingerprint(file, self.offset) == self.fingerprint


def _fingerprint(file: BinaryIO, offset: int) -> int:
    file.seek(max(0, offset - _MARK))
    return zlib.crc32(file.read(min(offset, _MARK)))


def _whole_frames(data: bytes, start: int = 0) -> int:
    """Where the last complete frame ends. Only headers are read."""
    size = len(data)
    header_sizes = _HEADER_SIZES
    is_frame = data.startswith
    try:
        while True:
            if is_frame(_MAGIC, start):
                descriptor = data[start + 4]
                at = start + header_sizes[descriptor]
                while True:
                    low = data[at]
                    at += 4 if low & 6 == 2 else 3 + (low >> 3 | data[at + 1] << 5 | data[at + 2] << 13)
                    if low & 1:
                        break
                at += descriptor & 4  # the checksum
            elif is_frame(_SKIPPABLE, start + 1) and data[start] >> 4 == 5:
                at = start + 8 + int.from_bytes(data[start + 4 : start + 8], "little")
            elif _MAGIC.startswith(data[start : start + 4]):
                return start
            else:
                raise Damaged(Damage.FRAME)
            if at > size:
                return start
            start = at
    except IndexError:
        return start


def _hides_a_frame(tail: bytes) -> bool:
    """A damaged length makes a frame look cut off, although whole ones follow it."""
    start = tail.find(_MAGIC, 1)
    return start > 0 and _whole_frames(tail, start) > start


def _late_frame(file: BinaryIO, after: int) -> int:
    """The start of a frame near the end. Before it the decoder finds any damage itself, so headers need no reading.

    Only within a block's length of the end can a damaged length pass for a log that was cut off.
    """
    start = file.seek(0, io.SEEK_END) - _LONGEST_BLOCK - _WINDOW
    if start <= after:
        return after
    file.seek(start)
    window = file.read(_WINDOW)
    with contextlib.suppress(Damaged):  # the magic number can also occur by chance
        found = window.find(_MAGIC)
        if 0 <= found < _whole_frames(window, found):
            return start + found
    return after


class _WholeUnits:
    """Reads like a file that ends after the last whole frame, or line, and keeps the cursor at that point."""

    def __init__(self, file: BinaryIO, cursor: Cursor, compressed: bool) -> None:
        self._file = file
        self._cursor = cursor
        self._compressed = compressed
        self._ready = memoryview(b"")
        self.tail = b""
        self._unwalked = _late_frame(file, cursor.offset) if compressed else 0
        file.seek(cursor.offset)

    def read(self, size: int) -> bytes | memoryview:
        if self._cursor.offset < self._unwalked:
            data = self._file.read(min(size, self._unwalked - self._cursor.offset))
            self._cursor.offset += len(data)
            return data
        while not self._ready and (more := self._file.read(max(_PIECE, len(self.tail)))):
            data = self.tail + more
            end = _whole_frames(data) if self._compressed else data.rfind(b"\n") + 1
            self._cursor.offset += end
            self._ready = memoryview(data)[:end]
            self.tail = data[end:]
            if len(self.tail) >= (MAX_FRAME if self._compressed else MAX_LINE):
                raise Damaged(Damage.LONG_FRAME if self._compressed else Damage.LONG_LINE)
        piece = self._ready[:size]
        self._ready = self._ready[size:]
        return piece

    def readinto(self, buffer: memoryview) -> int:
        piece = self.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)


def first_frame(file: BinaryIO, compressed: bool) -> bytes:
    """Its start, unpacked; of a plain log, the first line."""
    import zstandard

    try:
        start = zstandard.ZstdDecompressor().stream_reader(file, read_size=4096) if compressed else file
        return start.read(1 << 16) if compressed else b"".join(start.read(1 << 16).partition(b"\n")[:2])
    except zstandard.ZstdError:
        raise Damaged(Damage.FRAME) from None


def _in_whole_lines(read_into: Callable[[memoryview], int]) -> Iterator[memoryview]:
    """All through one buffer, which spares a page fault for every 4 KB. So each run lasts only until the next."""
    buffer = bytearray(_BUFFER)
    filled = 0
    while count := read_into(memoryview(buffer)[filled : filled + _BUFFER]):
        end = buffer.rfind(b"\n", filled, filled + count) + 1
        filled += count
        if end:
            yield memoryview(buffer)[:end]
            buffer[: filled - end] = buffer[end:filled]
            filled -= end
        elif filled >= MAX_LINE:
            raise Damaged(Damage.LONG_LINE)
        elif filled == len(buffer):
            buffer = buffer * 2
    if filled:
        yield memoryview(buffer)[:filled]


def _within_limits(runs: Iterator[memoryview], file_size: int) -> Iterator[memoryview]:
    unpacked = lines = 0
    for run in runs:
        unpacked += len(run)
        if unpacked > _USUAL_RATIO * file_size:
            lines += bytes(run).count(b"\n")
        if unpacked > MAX_UNPACKED + MAX_RATIO * file_size or lines > MAX_LINES + file_size:
            raise Damaged(Damage.INFLATION)
        yield run


def new_lines(file: BinaryIO, cursor: Cursor, compressed: bool) -> Iterator[memoryview]:
    """Yield what follows the cursor in runs of whole lines, and move the cursor past it."""
    import zstandard

    file_size = file.seek(0, io.SEEK_END)
    whole = _WholeUnits(file, cursor, compressed)
    source: Any = whole
    try:
        if compressed:
            source = zstandard.ZstdDecompressor().stream_reader(source, _PIECE, read_across_frames=True, closefd=False)
        yield from _within_limits(_in_whole_lines(source.readinto), file_size)
    except zstandard.ZstdError:
        raise Damaged(Damage.FRAME) from None
    if compressed and _hides_a_frame(whole.tail):
        raise Damaged(Damage.FRAME)
    cursor.torn = bool(whole.tail)
    cursor.fingerprint = _fingerprint(file, cursor.offset)
