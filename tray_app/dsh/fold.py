"""Brings one log's digest up to date, here or in a helper process.

Threads would not do for a heavy store: the decompressor takes the interpreter's lock back after every frame.
"""

import os
from pathlib import Path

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
    stamp: tuple[int, ...]  # starts with the log's size
    cursor: Cursor
    damage: Damage | None
    digest: Raw


class DigestRequest(Struct):
    shape: str
    path: bytes
    stamp: tuple[int, ...]
    earlier: IndexEntry | None


def fold(request: DigestRequest) -> IndexEntry:
    shape = _SHAPES[request.shape]
    earlier = request.earlier
    cursor = Cursor()
    digest = shape()
    damage = None
    try:
        with open_shared(Path(os.fsdecode(request.path))) as file:
            # A log that changed without growing was rewritten somewhere.
            if (
                earlier
                and not earlier.damage
                and request.stamp[0] > earlier.stamp[0]
                and earlier.cursor.still_fits(file)
            ):
                cursor = msgspec.structs.replace(earlier.cursor)
                digest = msgspec.msgpack.decode(earlier.digest, type=shape)
            compressed = request.path.endswith(b".zstd")
            if not cursor.offset:
                file.seek(0)
                digest.header_shares_frame = bool(frames.first_frame(file, compressed).partition(b"\n")[2])
            for lines in frames.new_lines(file, cursor, compressed):
                if digest.header is None:  # by itself, so that the rest can be skimmed
                    end = bytes(lines[: 1 << 16]).find(b"\n") + 1 or len(lines)
                    digest.feed(lines[:end])
                    lines = lines[end:]
                digest.feed(digest.skim(lines) if compressed and lines else lines)
        if digest.header is None:
            raise Damaged(Damage.HEADER)
    except Damaged as error:
        digest = shape()
        damage = error.kind
    return IndexEntry(request.stamp, cursor, damage, Raw(msgspec.msgpack.encode(digest)))
