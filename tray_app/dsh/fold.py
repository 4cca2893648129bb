"""Brings one log's digest up to date, here or in a helper process.

Threads would not do for a heavy store: the decompressor takes the interpreter's lock back after every frame.
"""

import contextlib
import gc
import os
import sys
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Raw, Struct

from tray_app.dsh import frames
from tray_app.dsh.activity import Activity
from tray_app.dsh.events import Digest
from tray_app.dsh.frames import Cursor, Damage, Damaged
from tray_app.dsh.summary import Summary
from tray_app.system.files import open_shared

HELPER_FLAG = "--index-helper"
_SHAPES: dict[str, type[Digest]] = {"Summary": Summary, "Activity": Activity}


class Entry(Struct):
    stamp: tuple[int, ...]  # starts with the log's size
    cursor: Cursor
    damage: Damage | None
    digest: Raw


class Request(Struct):
    shape: str
    path: bytes
    stamp: tuple[int, ...]
    earlier: Entry | None


def fold(request: Request) -> Entry:
    shape, earlier = _SHAPES[request.shape], request.earlier
    cursor, digest, damage = Cursor(), shape(), None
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
        digest, damage = shape(), error.kind
    return Entry(request.stamp, cursor, damage, Raw(msgspec.msgpack.encode(digest)))


def _send(pipe: IO[bytes], value: object) -> None:
    body = msgspec.msgpack.encode(value)
    pipe.write(len(body).to_bytes(4) + body)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    return pipe.read(int.from_bytes(pipe.read(4)))


class Helper:
    """Whatever goes wrong in it, the request is simply done here instead."""

    def __init__(self) -> None:
        from tray_app.system import programs

        command = [sys.executable, "-P", "-m", __name__]
        if getattr(sys, "frozen", False):
            command = [str(Path(sys.executable).with_stem("closeout")), HELPER_FLAG]
        self._child = programs.start_helper(command)

    def fold(self, request: Request) -> Entry:
        assert self._child.stdin and self._child.stdout
        with contextlib.suppress(OSError, ValueError):
            _send(self._child.stdin, request)
            return msgspec.msgpack.decode(_receive(self._child.stdout), type=Entry)
        return fold(request)

    def close(self) -> None:
        with contextlib.suppress(OSError), self._child:
            self._child.kill()


def serve() -> None:
    while body := _receive(sys.stdin.buffer):
        try:
            _send(sys.stdout.buffer, fold(msgspec.msgpack.decode(body, type=Request)))
        except OSError:
            _send(sys.stdout.buffer, None)


if __name__ == "__main__":
    gc.disable()
    serve()
