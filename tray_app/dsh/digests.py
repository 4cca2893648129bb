"""Keeps digests of logs current, reading only what was appended since the last time."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from tray_app.dsh import frames, index
from tray_app.dsh.events import Digest
from tray_app.dsh.fold import DigestRequest, IndexEntry, fold
from tray_app.dsh.frames import Damage
from tray_app.dsh.logs import LogFile
from tray_app.engine.jobs import Job
from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import Message, msg

D = TypeVar("D", bound=Digest)
_SAVE_EVERY = 30  # seconds; a busy log changes five times a second
HEAVY = 24 << 20  # Above this many unread bytes, a helper process saves more time than its start costs.
_CORES = min(4, os.cpu_count() or 1)


def describe_damage(damage: Damage) -> Message:
    return {
        Damage.FRAME: msg("its compressed data is damaged"),
        Damage.LINE: msg("it has a line that is not a valid event"),
        Damage.HEADER: msg("it has no valid header"),
        Damage.LONG_FRAME: msg("it has a frame over the limit of {size} MB", size=frames.MAX_FRAME >> 20),
        Damage.LONG_LINE: msg("it has a line over the limit of {size} MB", size=frames.MAX_LINE >> 20),
        Damage.NESTING: msg("it has an event that is nested too deeply"),
        Damage.INFLATION: msg("it unpacks to more than the limit for a file of its size"),
    }[damage]


class Digests(Generic[D]):
    """The digests of one type, for all logs. A digest that was handed out never changes: updates use a copy."""

    leaves_heavy_work_to_helpers = False  # set by the tray, whose UI thread must not compete with it

    def __init__(self, shape: type[D]) -> None:
        self._kind = shape.__name__
        self._decode = msgspec.msgpack.Decoder(shape).decode
        self._lock = threading.Lock()
        self._known: dict[str, tuple[IndexEntry, D]] = {}
        self._unsaved: set[str] = set()
        self._readers = 0
        self._saved_at = -float("inf")

    def read(self, logs: Sequence[LogFile]) -> list[D | Unreadable]:
        """Returns the current digest of each log, or the reason why it could not be read."""
        with self._lock:
            self._readers += 1
        try:
            return self._read(logs)
        finally:
            with self._lock:
                self._readers -= 1

    def _read(self, logs: Sequence[LogFile]) -> list[D | Unreadable]:
        self._load([log.path for log in logs if log.path not in self._known])
        stale = [log for log in logs if self._is_stale(log)]
        failures = self._update(sorted(stale, key=lambda log: -log.size))
        if len(self._unsaved) > 10 or time.monotonic() - self._saved_at > _SAVE_EVERY:
            self.save()
        return [failures.get(log.path) or self._digest_or_damage(log) for log in logs]

    def _digest_or_damage(self, log: LogFile) -> D | Unreadable:
        entry, digest = self._known[log.path]
        if entry.damage:
            return Unreadable(msg("{path}: {reason}", path=Path(log.path), reason=describe_damage(entry.damage)))
        return digest

    def _is_stale(self, log: LogFile) -> bool:
        entry = self._known_entry(log)
        return entry is None or entry.stamp != log.stamp

    def _load(self, paths: list[str]) -> None:
        if not paths:
            return
        for path, body in index.load(self._kind, paths).items():
            with contextlib.suppress(msgspec.DecodeError):
                entry = msgspec.msgpack.decode(body, type=IndexEntry)
                self._known.setdefault(path, (entry, self._decode(entry.digest)))

    def save(self) -> None:
        with self._lock:
            unsaved = {path: self._known[path][0] for path in self._unsaved}
            self._unsaved = set()
        if unsaved:
            self._saved_at = time.monotonic()
            index.save(self._kind, {path: msgspec.msgpack.encode(entry) for path, entry in unsaved.items()})

    def release(self) -> None:
        """Saves the digests and frees them one by one. Freeing all at once would block every other thread."""
        self.save()
        with self._lock:
            if self._readers:  # Another thread still needs them.
                return
            released, self._known = self._known, {}
            self._unsaved = set()
        while released:
            released.popitem()

    def _known_entry(self, log: LogFile) -> IndexEntry | None:
        return self._known[log.path][0] if log.path in self._known else None

    def _digest_all(
        self, queue: Iterator[LogFile], work: Callable[[DigestRequest], IndexEntry], failures: dict[str, Unreadable]
    ) -> None:
        for log in queue:
            try:
                entry = work(DigestRequest(self._kind, os.fsencode(log.path), log.stamp, self._known_entry(log)))
            except OSError as error:
                failures[log.path] = Unreadable(cause_of(error))
                continue
            with self._lock:
                self._known[log.path] = entry, self._decode(entry.digest)
                self._unsaved.add(log.path)

    def _unread_bytes(self, log: LogFile) -> int:
        entry = self._known_entry(log)
        size_when_read = entry.stamp[0] if entry else 0
        return log.size - size_when_read

    def _helpers_needed(self, stale: list[LogFile]) -> int:
        if sum(map(self._unread_bytes, stale)) <= HEAVY:
            return 0
        workers = min(_CORES, len(stale))
        if self.leaves_heavy_work_to_helpers:
            return workers
        return workers - 1  # This process is one of the workers.

    def _digest_in_helper(self, queue: Iterator[LogFile], failures: dict[str, Unreadable]) -> None:
        from tray_app.engine.helper import Helper, HelperFailed

        def fold_in_helper(request: DigestRequest) -> IndexEntry:
            try:
                return helper.call(fold, request)
            except HelperFailed:
                return fold(request)

        with contextlib.suppress(HelperFailed), Helper() as helper:
            self._digest_all(queue, fold_in_helper, failures)

    def _update(self, stale: list[LogFile]) -> dict[str, Unreadable]:
        """Brings these logs' digests up to date. Returns the failures by path."""
        queue = iter(stale)  # All workers take from this one queue.
        failures: dict[str, Unreadable] = {}
        helpers = [
            Job("index-helper", lambda: self._digest_in_helper(queue, failures), limit=3600)
            for _ in range(self._helpers_needed(stale))
        ]
        if not self.leaves_heavy_work_to_helpers:
            self._digest_all(queue, fold, failures)
        for helper in helpers:
            helper.result()
        self._digest_all(queue, fold, failures)  # Logs are left over if no helper was started.
        return failures
