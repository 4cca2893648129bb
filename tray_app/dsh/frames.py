"""A session log's bytes, as runs of whole lines, from any earlier stopping point.

A log is plain JSON lines or a run of Zstandard frames. Its end may be cut off, which is normal;
anything else that does not fit is damage.
"""

import zlib
from collections.abc import Iterator
from enum import StrEnum
from typing import BinaryIO

from msgspec import Struct

MAX_LINE = 64 << 20
MAX_FRAME = 64 << 20
_PIECE = 1 << 20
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
    size, header_sizes, is_frame = len(data), _HEADER_SIZES, data.startswith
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


def _decompressed(frames: memoryview) -> Iterator[bytes]:
    import zstandard

    try:
        reader = zstandard.ZstdDecompressor().stream_reader(frames, read_size=_PIECE, read_across_frames=True)
        while piece := reader.read(_PIECE):
            yield piece
    except zstandard.ZstdError:
        raise Damaged(Damage.FRAME) from None


def _hides_a_frame(tail: bytes) -> bool:
    """A damaged length makes a frame look cut off, although whole ones follow it."""
    start = tail.find(_MAGIC, 1)
    return start > 0 and _whole_frames(tail, start) > start


def _pieces(file: BinaryIO, cursor: Cursor, compressed: bool) -> Iterator[bytes]:
    file.seek(cursor.offset)
    tail = b""
    while more := file.read(max(_PIECE, len(tail))):
        data = tail + more
        if compressed:
            end = _whole_frames(data)
            yield from _decompressed(memoryview(data)[:end])
        else:
            end = data.rfind(b"\n") + 1
            yield data[:end]
        cursor.offset += end
        tail = data[end:]
        if len(tail) >= (MAX_FRAME if compressed else MAX_LINE):
            raise Damaged(Damage.LONG_FRAME if compressed else Damage.LONG_LINE)
    if compressed and _hides_a_frame(tail):
        raise Damaged(Damage.FRAME)
    cursor.torn = bool(tail)
    cursor.fingerprint = _fingerprint(file, cursor.offset)


def first_line(file: BinaryIO, compressed: bool) -> bytes:
    import zstandard

    try:
        start = zstandard.ZstdDecompressor().stream_reader(file, read_size=4096) if compressed else file
        return start.read(1 << 16).partition(b"\n")[0]
    except zstandard.ZstdError:
        raise Damaged(Damage.FRAME) from None


def new_lines(file: BinaryIO, cursor: Cursor, compressed: bool) -> Iterator[bytes | memoryview]:
    """Yield what follows the cursor in runs of whole lines, and move the cursor past it."""
    partial: list[bytes] = []
    for piece in _pieces(file, cursor, compressed):
        first, last = piece.find(b"\n") + 1, piece.rfind(b"\n") + 1
        if sum(map(len, partial)) + (first or len(piece)) > MAX_LINE:
            raise Damaged(Damage.LONG_LINE)
        if not first:
            partial.append(piece)
            continue
        yield b"".join([*partial, piece[:first]])
        yield memoryview(piece)[first:last]
        partial = [piece[last:]]
    if any(partial):
        yield b"".join(partial)
