"""Facts: each is read on first use, with a time limit, and read again only when it may have changed.

A fact names its files and its greatest age where it is defined. The other facts that it uses are noted as it is read.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable
from enum import IntEnum
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, overload

from msgspec import Struct

from tray_app.engine.jobs import Job, attempt

T = TypeVar("T")
F = TypeVar("F", bound="Facts")

# These ages are in seconds.
LIVE = 0.0  # for what changes without a file event, such as processes
SAFETY_NET = 180.0  # file events can be lost
TICK = 8.0  # the time between two reads of what is live
_FAILURE_AGE = TICK  # A read that failed is tried again at the next tick.

_FAILED = object()


class Files(Struct, frozen=True):
    """The files in one folder whose changes make a fact stale."""

    folder: Path
    names: tuple[str, ...] = ()  # the entries that matter; if it is empty, all do
    recursive: bool = False
    is_home: bool = False  # It is a program's own folder, for which one watch is enough on Windows and macOS.


class Fact(Generic[F, T]):
    """A value that is read on demand and cached.

    A fact that is defined in a `Facts` class is used as an attribute. One that is defined elsewhere is called with the
    facts.
    """

    def __init__(
        self,
        read: Callable[[F], T],
        limit: float,
        files: Callable[[Any], Iterable[Files]] | None,
        max_age: float | Callable[[Any], float],
        on_invalidate: Callable[[Any, str | None], object] | None,
    ) -> None:
        self.name: str = read.__name__
        self.read = read
        self.limit = limit
        self.files = files
        self.max_age = max_age
        self.on_invalidate = on_invalidate

    def __call__(self, facts: F) -> T:
        return facts.value_of(self)

    @overload
    def __get__(self, facts: None, owner: type) -> Self: ...
    @overload
    def __get__(self, facts: F, owner: type) -> T: ...
    def __get__(self, facts: F | None, owner: type) -> Self | T:
        return self if facts is None else facts.value_of(self)


AnyFact = Fact[Any, Any]


def fact(
    limit: float = 20,
    files: Callable[[Any], Iterable[Files]] | None = None,
    max_age: float | Callable[[Any], float] = SAFETY_NET,
    on_invalidate: Callable[[Any, str | None], object] | None = None,
) -> Callable[[Callable[[F], T]], Fact[F, T]]:
    """Makes a function into a fact that may take `limit` seconds to read.

    `files` is given the facts, and returns the files to watch. `max_age` is in seconds, or is a function of the value.
    `on_invalidate` is called with the facts and the changed path whenever the fact is invalidated.
    """
    return lambda read: Fact(read, limit, files, max_age, on_invalidate)


class _Staleness(IntEnum):
    NONE = 0
    MAYBE = 1  # a fact that it used is stale, and may well come out the same
    CERTAIN = 2


class _Slot:
    """One fact's present answer, and what is known about it."""

    def __init__(self) -> None:
        self.job: Job[Any] | None = None
        self.value: Any = _FAILED  # the value of the last read that ended
        self.read_at = 0.0
        self.inputs: dict[AnyFact, Any] = {}
        self.dependents: set[_Slot] = set()
        self.files: tuple[Files, ...] = ()
        self.staleness = _Staleness.CERTAIN  # how stale it has become since the job began

    def invalidate(self, staleness: _Staleness = _Staleness.CERTAIN) -> None:
        self.staleness = max(self.staleness, staleness)
        dependents = self.dependents
        self.dependents = set()
        for dependent in dependents:
            dependent.invalidate(_Staleness.MAYBE)


class Facts:
    """A cache of facts that is safe on any thread. No reader gets an answer whose read began before it went stale."""

    def __init__(self) -> None:
        self.is_watched = False  # A monitor keeps these facts current, so each must note the files that it depends on.
        self.is_inline = False  # Its jobs run on the thread that asks for them, and the caller enforces a time limit.
        self._lock = threading.RLock()  # An inline read holds it throughout, so only one thread may use such facts.
        self._slots: dict[AnyFact, _Slot] = {}
        self._reading = threading.local()

    def job(self, name: str, work: Callable[[], T], limit: float = math.inf) -> Job[T]:
        return Job(name, work, limit, is_inline=self.is_inline)

    def start(self, *facts: Fact[Any, Any]) -> None:
        """Starts reading these facts in parallel, without waiting for them."""
        for wanted in facts:
            self._begin(wanted)

    def _begin(self, wanted: AnyFact, dependent: _Slot | None = None) -> tuple[Job[Any], bool]:
        """Starts reading a fact if needed. Returns its job, and whether that job's answer will be current.

        A job that hangs is not started again, since such jobs would pile up.
        """
        with self._lock:
            slot = self._slots.get(wanted) or self._slots.setdefault(wanted, _Slot())
            if slot.job is None or (slot.staleness and slot.job.is_done):
                staleness = slot.staleness
                slot.staleness = _Staleness.NONE
                slot.job = self.job(
                    wanted.name, lambda: self._read_noting_inputs(wanted, slot, staleness), wanted.limit
                )
            if dependent:
                slot.dependents.add(dependent)
            return slot.job, not slot.staleness

    def value_of(self, wanted: Fact[Any, T]) -> T:
        """Returns a fact's current value, and notes it as an input of the fact that this thread is reading."""
        dependent: _Slot | None = getattr(self._reading, "slot", None)
        value: Any = _FAILED
        try:
            job, is_current = self._begin(wanted, dependent)
            if not is_current:
                job.finish()
                job, is_current = self._begin(wanted, dependent)
                if dependent and not is_current:  # The read began after this call, but is already stale for the next.
                    with self._lock:
                        dependent.invalidate(_Staleness.MAYBE)
            answer: T = job.result()
            value = answer
            return answer
        finally:
            if dependent:
                dependent.inputs.setdefault(wanted, value)

    def _read_noting_inputs(self, wanted: AnyFact, slot: _Slot, staleness: _Staleness) -> Any:
        outer = getattr(self._reading, "slot", None)
        self._reading.slot = slot
        try:
            return self._read(wanted, slot, staleness)
        finally:
            self._reading.slot = outer  # The thread will be reused for other work.

    def _read(self, wanted: AnyFact, slot: _Slot, staleness: _Staleness) -> Any:
        """Reads a fact, unless it was only possibly stale and none of its inputs has changed."""
        began = time.monotonic()
        inputs = slot.inputs
        slot.inputs = {}
        if staleness is _Staleness.MAYBE and slot.value is not _FAILED and self._are_unchanged(inputs):
            return slot.value
        slot.inputs = {}
        value = _FAILED
        try:
            value = wanted.read(self)
            if value == slot.value:  # Keeping the same object tells its dependents that they need not be read again.
                value = slot.value
            return value
        finally:
            slot.value = value
            slot.read_at = began
            files = wanted.files
            if self.is_watched and files:
                slot.files = attempt(lambda: tuple(files(self)), slot.files)

    def _are_unchanged(self, inputs: dict[AnyFact, Any]) -> bool:
        def is_unchanged(used: AnyFact) -> bool:
            return inputs[used] is not _FAILED and attempt(lambda: self.value_of(used), _FAILED) is inputs[used]

        return all(map(is_unchanged, inputs))

    def peek(self, wanted: Fact[Any, T]) -> T | None:
        """Returns the last answer without reading or waiting, or None after a failure. Never base a decision on it."""
        slot = self._slots.get(wanted)
        return None if slot is None or slot.value is _FAILED else slot.value

    def invalidate(self, wanted: AnyFact, path: str | None = None) -> None:
        if wanted.on_invalidate:
            wanted.on_invalidate(self, path)
        with self._lock:
            slot = self._slots.get(wanted)
            if slot:
                slot.invalidate()

    def invalidate_all(self) -> None:
        for known in list(self._slots):
            self.invalidate(known)

    def _time_left(self, known: AnyFact, slot: _Slot) -> float:
        """Returns the seconds until a fact expires. That is sooner if it, or one of its inputs, has failed."""
        if slot.job is None or not slot.job.is_done:
            return math.inf
        max_age = _FAILURE_AGE if slot.value is _FAILED else known.max_age
        max_age = max_age(slot.value) if callable(max_age) else max_age
        if slot.value is _FAILED or any(value is _FAILED for value in list(slot.inputs.values())):
            max_age = LIVE if known.max_age == LIVE else min(TICK, max_age)
        return slot.read_at + max_age - time.monotonic()

    def expire(self) -> None:
        """Invalidates what has reached its greatest age."""
        for known, slot in list(self._slots.items()):
            if self._time_left(known, slot) <= 0:
                self.invalidate(known)

    def next_expiry(self) -> float:
        """Returns the seconds until a fact that has a period of its own reaches its greatest age.

        What is live, and what only the safety net renews, can wait for the next tick.
        """
        soonest = math.inf
        for known, slot in list(self._slots.items()):
            if known.max_age not in (LIVE, SAFETY_NET) and not slot.staleness:
                soonest = min(soonest, self._time_left(known, slot))
        return soonest

    def watched_files(self) -> list[tuple[AnyFact, Files]]:
        """Returns the files that the facts read so far depend on, each with its fact."""
        return [(known, files) for known, slot in list(self._slots.items()) for files in slot.files]

    def release(self) -> None:
        """Drops all answers now. They refer back to these facts, and collecting many such cycles would stall the UI."""
        with self._lock:
            self._slots = {}
