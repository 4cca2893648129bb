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
# A log may unpack to a limited number of bytes and lines. Each limit is a fixed part plus a multiple of its size.
MAX_UNPACKED = 128 << 20
MAX_RATIO = 100
MAX_LINES = 100_000
_USUAL_RATIO = 20  # Lines are only counted once a log has unpacked to this many times its size.
_PIECE = 1 << 16
_LONGEST_BLOCK = 129 << 10
_WINDOW = 32 << 10
_BUFFER = 1 << 18
_FINGERPRINT_SIZE = 256
_MAGIC = b"\x28\xb5\x2f\xfd"
_SKIPPABLE = b"\x2a\x4d\x18"


def _header_size(descriptor: int) -> int:
    """Returns the size of a Zstandard frame header that has this descriptor byte (RFC 8878)."""
    is_single_segment = descriptor >> 5 & 1
    magic_and_descriptor = 5
    window_descriptor = 0 if is_single_segment else 1
    dictionary_id = (0, 1, 2, 4)[descriptor & 3]
    content_size = (1 if is_single_segment else 0, 2, 4, 8)[descriptor >> 6]
    return magic_and_descriptor + window_descriptor + dictionary_id + content_size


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
    """The position after the last whole frame that was read.

    It has a fingerprint of the bytes before it, because DSH rewrites the end of a cut-off log when it resumes the
    session.
    """

    offset: int = 0
    fingerprint: int = 0

    def still_fits(self, file: BinaryIO) -> bool:
        """Whether the bytes just before the cursor are unchanged."""
        return _fingerprint(file, self.offset) == self.fingerprint


def _fingerprint(file: BinaryIO, offset: int) -> int:
    file.seek(max(0, offset - _FINGERPRINT_SIZE))
    return zlib.crc32(file.read(min(offset, _FINGERPRINT_SIZE)))


def _end_of_whole_frames(data: bytes, start: int = 0) -> int:
    """Returns the offset at which the last complete frame ends. Only headers are read.

    This runs for every frame, so the bit operations are written inline.
    """
    size = len(data)
    header_sizes = _HEADER_SIZES
    starts_with = data.startswith
    try:
        while True:
            if starts_with(_MAGIC, start):
                descriptor = data[start + 4]
                position = start + header_sizes[descriptor]
                while True:
                    # A block header has 3 bytes. Bit 0 marks the last block, bits 1 and 2 are its type, and the
                    # rest is its size. A run-length block (type 1) holds one byte, whatever its size says.
                    low_byte = data[position]
                    position += (
                        4
                        if low_byte & 6 == 2
                        else 3 + (low_byte >> 3 | data[position + 1] << 5 | data[position + 2] << 13)
                    )
                    if low_byte & 1:
                        break
                position += descriptor & 4  # the checksum
            elif starts_with(_SKIPPABLE, start + 1) and data[start] >> 4 == 5:
                position = start + 8 + int.from_bytes(data[start + 4 : start + 8], "little")
            elif _MAGIC.startswith(data[start : start + 4]):
                return start
            else:
                raise Damaged(Damage.FRAME)
            if position > size:
                return start
            start = position
    except IndexError:
        return start


def _hides_a_frame(tail: bytes) -> bool:
    """Whether a whole frame lies inside a tail that looks cut off. That means that a length is damaged."""
    start = tail.find(_MAGIC, 1)
    return start > 0 and _end_of_whole_frames(tail, start) > start


def _frame_near_end(file: BinaryIO, after: int) -> int:
    """Returns the start of a frame near the end of the file, or `after` if there is none.

    Headers need to be read only from there on. Earlier, the decoder finds any damage itself: only within a block's
    length of the end can a damaged length look like a log that was cut off.
    """
    start = file.seek(0, io.SEEK_END) - _LONGEST_BLOCK - _WINDOW
    if start <= after:
        return after
    file.seek(start)
    window = file.read(_WINDOW)
    with contextlib.suppress(Damaged):  # The magic number can also occur by chance.
        offset = window.find(_MAGIC)
        if 0 <= offset < _end_of_whole_frames(window, offset):
            return start + offset
    return after


class _UntornReader:
    """Reads like a file that ends after the last whole frame, or line, and keeps the cursor at that point."""

    def __init__(self, file: BinaryIO, cursor: Cursor, compressed: bool) -> None:
        self._file = file
        self._cursor = cursor
        self._compressed = compressed
        self._ready = memoryview(b"")
        self.tail = b""
        self._check_headers_from = _frame_near_end(file, cursor.offset) if compressed else 0
        file.seek(cursor.offset)

    def read(self, size: int) -> bytes | memoryview:
        if self._cursor.offset < self._check_headers_from:
            data = self._file.read(min(size, self._check_headers_from - self._cursor.offset))
            self._cursor.offset += len(data)
            return data
        limit = MAX_FRAME if self._compressed else MAX_LINE
        while not self._ready:
            more = self._file.read(max(_PIECE, min(len(self.tail), limit - len(self.tail))))
            if not more:
                break
            data = self.tail + more
            end = _end_of_whole_frames(data) if self._compressed else data.rfind(b"\n") + 1
            self._cursor.offset += end
            self._ready = memoryview(data)[:end]
            self.tail = data[end:]
            if len(self.tail) >= limit:
                raise Damaged(Damage.LONG_FRAME if self._compressed else Damage.LONG_LINE)
        piece = self._ready[:size]
        self._ready = self._ready[size:]
        return piece

    def readinto(self, buffer: memoryview) -> int:
        piece = self.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)


def first_frame(file: BinaryIO, compressed: bool) -> bytes:
    """Returns up to 64 KB of the first frame, unpacked. For a plain log it returns the first line."""
    import zstandard

    if not compressed:
        line, newline, _ = file.read(1 << 16).partition(b"\n")
        return line + newline
    try:
        return zstandard.ZstdDecompressor().stream_reader(file, read_size=4096).read(1 << 16)
    except zstandard.ZstdError:
        raise Damaged(Damage.FRAME) from None


def _in_whole_lines(read_into: Callable[[memoryview], int]) -> Iterator[memoryview]:
    """Yields the data in runs of whole lines. Each run is valid only until the next one is read.

    All runs share one buffer, which saves a page fault for every 4 KB.
    """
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
    """Passes the runs on, and raises Damaged if the log unpacks to too much for its size."""
    unpacked = 0
    lines = 0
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
    whole = _UntornReader(file, cursor, compressed)
    source: Any = whole
    try:
        if compressed:
            source = zstandard.ZstdDecompressor().stream_reader(source, _PIECE, read_across_frames=True, closefd=False)
        yield from _within_limits(_in_whole_lines(source.readinto), file_size)
    except zstandard.ZstdError:
        raise Damaged(Damage.FRAME) from None
    if compressed and _hides_a_frame(whole.tail):
        raise Damaged(Damage.FRAME)
    cursor.fingerprint = _fingerprint(file, cursor.offset)
