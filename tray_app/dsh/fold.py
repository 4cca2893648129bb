"""Brings one log's digest up to date, here or in a helper process.

Threads would not do for a heavy store: the decompressor takes the interpreter's lock back after every frame.
"""

import os
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Raw, Struct

from tray_app.dsh import frames
from tray_app.dsh.activity import Activity
from tray_app.dsh.events import Digest
from tray_app.dsh.frames import Cursor, Damage, Damaged
from tray_app.dsh.summary import Summary
from tray_app.system.files import open_shared

_SHAPES: dict[str, type[Digest]] = {"Summary": Summary, "Activity": Activity}


class IndexEntry(Struct):
    """A log's encoded digest, with the position at which reading can continue."""

    stamp: tuple[int, ...]  # starts with the log's size
    cursor: Cursor
    damage: Damage | None
    digest: Raw


class DigestRequest(Struct):
    shape: str
    path: bytes
    stamp: tuple[int, ...]
    earlier: IndexEntry | None


def _can_resume(earlier: IndexEntry, size: int, file: BinaryIO) -> bool:
    """Whether the log was only appended to. A log that changed without growing was rewritten somewhere."""
    earlier_size = earlier.stamp[0]
    return not earlier.damage and size > earlier_size and earlier.cursor.still_fits(file)


def _read_into(digest: Digest, file: BinaryIO, cursor: Cursor, compressed: bool) -> None:
    """Feeds the digest everything that follows the cursor. Raises Damaged."""
    if not cursor.offset:
        file.seek(0)
        _, _, after_header = frames.first_frame(file, compressed).partition(b"\n")
        digest.header_shares_frame = bool(after_header)
    for lines in frames.new_lines(file, cursor, compressed):
        if digest.header is None:  # The header is fed by itself, so that the rest can be skimmed.
            newline = bytes(lines[: 1 << 16]).find(b"\n")
            header_end = newline + 1 if newline >= 0 else len(lines)
            digest.feed(lines[:header_end])
            lines = lines[header_end:]
        digest.observe(lines)
        digest.feed(digest.skim(lines) if compressed and lines else lines)
    if digest.header is None:
        raise Damaged(Damage.HEADER)


def fold(request: DigestRequest) -> IndexEntry:
    """Reads what is new in a log, or all of it if it was rewritten. A damaged log gets an empty digest."""
    shape = _SHAPES[request.shape]
    earlier = request.earlier
    cursor = Cursor()
    digest = shape()
    damage = None
    try:
        with open_shared(Path(os.fsdecode(request.path))) as file:
            if earlier and _can_resume(earlier, request.stamp[0], file):
                cursor = msgspec.structs.replace(earlier.cursor)
                digest = msgspec.msgpack.decode(earlier.digest, type=shape)
            _read_into(digest, file, cursor, compressed=request.path.endswith(b".zstd"))
    except Damaged as error:
        digest = shape()
        damage = error.kind
    encoded = Raw(msgspec.msgpack.encode(digest))
    return IndexEntry(stamp=request.stamp, cursor=cursor, damage=damage, digest=encoded)
