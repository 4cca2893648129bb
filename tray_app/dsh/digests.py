"""Keeps digests of logs current, reading only what was appended since the last time."""

import contextlib
import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from tray_app.background import in_parallel
from tray_app.dsh import frames, index
from tray_app.dsh.events import Digest
from tray_app.dsh.frames import Cursor, Damage, Damaged
from tray_app.dsh.logs import LogFile
from tray_app.problems import Unreadable, cause_of
from tray_app.system.files import open_shared
from tray_app.text import Message, msg

D = TypeVar("D", bound=Digest)
_SAVE_EVERY = 30  # seconds; a busy log changes five times a second
# Decompression runs outside the interpreter's lock, so a spare thread keeps every core busy.
_THREADS = min(4, (os.cpu_count() or 1) + 1)


class _Entry(Struct):
    stamp: tuple[int, ...]
    cursor: Cursor
    damage: Damage | None
    digest: Raw


def _describe(damage: Damage) -> Message:
    return {
        Damage.FRAME: msg("its compressed data is damaged"),
        Damage.LINE: msg("it has a line that is not a valid event"),
        Damage.HEADER: msg("it has no valid header"),
        Damage.LONG_FRAME: msg("it has a frame over the limit of {size} MB", size=frames.MAX_FRAME >> 20),
        Damage.LONG_LINE: msg("it has a line over the limit of {size} MB", size=frames.MAX_LINE >> 20),
        Damage.NESTING: msg("it has an event that is nested too deeply"),
    }[damage]


class Digests(Generic[D]):
    """A digest that was handed out never changes: an update works on a copy."""

    def __init__(self, shape: type[D]) -> None:
        self._shape = shape
        self._decode = msgspec.msgpack.Decoder(shape).decode
        self._lock = threading.Lock()
        self._known: dict[str, tuple[_Entry, D]] = {}
        self._unsaved: set[str] = set()
        self._saved_at = -float("inf")

    def read(self, logs: Sequence[LogFile]) -> list[D | Unreadable]:
        self._load([log.path for log in logs if log.path not in self._known])
        stale = [log for log in logs if log.path not in self._known or self._known[log.path][0].stamp != log.stamp]
        stale.sort(key=lambda log: -log.size)
        failures = dict(zip((log.path for log in stale), in_parallel(self._update, stale, _THREADS), strict=True))
        if len(self._unsaved) > 10 or time.monotonic() - self._saved_at > _SAVE_EVERY:
            self.save()
        return [failures.get(log.path) or self._outcome(log) for log in logs]

    def _outcome(self, log: LogFile) -> D | Unreadable:
        entry, digest = self._known[log.path]
        if entry.damage:
            return Unreadable(msg("{path}: {reason}", path=Path(log.path), reason=_describe(entry.damage)))
        return digest

    def _load(self, paths: list[str]) -> None:
        for path, body in index.load(self._shape.__name__, paths).items() if paths else ():
            with contextlib.suppress(msgspec.DecodeError):
                entry = msgspec.msgpack.decode(body, type=_Entry)
                self._known.setdefault(path, (entry, self._decode(entry.digest)))

    def save(self) -> None:
        with self._lock:
            unsaved, self._unsaved = self._unsaved, set()
        if unsaved:
            self._saved_at = time.monotonic()
            index.save(self._shape.__name__, {path: msgspec.msgpack.encode(self._known[path][0]) for path in unsaved})

    def _update(self, log: LogFile) -> Unreadable | None:
        cursor, digest, damage = Cursor(), self._shape(), None
        try:
            with open_shared(Path(log.path)) as file:
                entry = self._known[log.path][0] if log.path in self._known else None
                # A log that changed without growing was rewritten somewhere.
                if entry and not entry.damage and log.size > entry.stamp[0] and entry.cursor.still_fits(file):
                    cursor, digest = msgspec.structs.replace(entry.cursor), self._decode(entry.digest)
                for lines in frames.new_lines(file, cursor, log.path.endswith(".zstd")):
                    digest.feed(lines)
            if digest.header is None:
                raise Damaged(Damage.HEADER)
        except Damaged as error:
            digest, damage = self._shape(), error.kind
        except OSError as error:
            return Unreadable(cause_of(error))
        with self._lock:
            self._known[log.path] = _Entry(log.stamp, cursor, damage, Raw(msgspec.msgpack.encode(digest))), digest
            self._unsaved.add(log.path)
        return None

    def is_torn(self, log: LogFile) -> bool:
        return self._known[log.path][0].cursor.torn
