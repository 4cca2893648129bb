"""Facts: each is read on first use, with a time limit, and read again only when it may have changed.

A fact names its files and its greatest age where it is defined. The other facts that it uses are noted as it is read.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable
from enum import IntEnum
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, cast, overload

from msgspec import Struct

from tray_app.engine.jobs import Job, attempt

T = TypeVar("T")
F = TypeVar("F", bound="Facts")

# Ages, in seconds.
LIVE = 0.0  # for what changes without a file event, such as processes
SAFETY_NET = 180.0  # file events can be lost
TICK = 8.0  # of a failure, and between two looks at what is live

_FAILED = object()


class Files(Struct, frozen=True):
    folder: Path
    names: tuple[str, ...] = ()  # of the entries that matter; all, if empty
    recursive: bool = False
    is_home: bool = False


class Fact(Generic[F, T]):
    """Used as an attribute of the facts where it is defined in their class, and called with them elsewhere."""

    def __init__(
        self,
        read: Callable[[F], T],
        limit: float,
        files: Callable[[Any], Iterable[Files]] | None,
        max_age: float | Callable[[Any], float],
        touched: Callable[[Any, str | None], object] | None,
    ) -> None:
        self.name: str = read.__name__
        self.read = read
        self.limit = limit
        self.files = files
        self.max_age = max_age
        self.touched = touched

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
    touched: Callable[[Any, str | None], object] | None = None,
) -> Callable[[Callable[[F], T]], Fact[F, T]]:
    """`files` and `touched` are given the facts, and `max_age` the value. `touched` also learns the changed path."""
    return lambda read: Fact(read, limit, files, max_age, touched)


class _Staleness(IntEnum):
    NONE = 0
    MAYBE = 1  # a fact that it used is stale, and may well come out the same
    CERTAIN = 2


class _Slot:
    """One fact's present answer, and what is known about it."""

    def __init__(self) -> None:
        self.job: Job[Any] | None = None
        self.value: Any = _FAILED  # of the last read that ended
        self.read_at = 0.0
        self.inputs: dict[AnyFact, Any] = {}
        self.users: set[_Slot] = set()
        self.files: tuple[Files, ...] = ()
        self.staleness = _Staleness.CERTAIN  # since the job began

    def invalidate(self, staleness: _Staleness = _Staleness.CERTAIN) -> None:
        self.staleness = max(self.staleness, staleness)
        users = self.users
        self.users = set()
        for user in users:
            user.invalidate(_Staleness.MAYBE)


class Facts:
    """No reader is ever given an answer that was begun before the fact went stale. Safe on any thread."""

    def __init__(self) -> None:
        self.is_watched = False
        self.is_inline = False  # then each is read once, on the thread that asks, and the caller keeps the time
        self._inline: dict[AnyFact, Job[Any]] = {}
        self._lock = threading.Lock()
        self._slots: dict[AnyFact, _Slot] = {}
        self._reading = threading.local()

    def start(self, *facts: Fact[Any, Any]) -> None:
        """Has them read side by side."""
        for wanted in () if self.is_inline else facts:
            self._begin(wanted)

    def _begin(self, wanted: AnyFact, user: _Slot | None = None) -> tuple[Job[Any], bool]:
        """The fact's job, and whether its answer will do. One that hangs is not begun again, or they would pile up."""
        with self._lock:
            slot = self._slots.get(wanted) or self._slots.setdefault(wanted, _Slot())
            if slot.job is None or (slot.staleness and slot.job.is_done):
                staleness = slot.staleness
                slot.staleness = _Staleness.NONE
                slot.job = Job(wanted.name, lambda: self._read_noting_inputs(wanted, slot, staleness), wanted.limit)
            if user:
                slot.users.add(user)
            return slot.job, not slot.staleness

    def value_of(self, wanted: Fact[Any, T]) -> T:
        if self.is_inline:
            if wanted not in self._inline:
                self._inline[wanted] = Job(wanted.name, lambda: wanted.read(self), is_inline=True)
            return cast(T, self._inline[wanted].result())
        user: _Slot | None = getattr(self._reading, "slot", None)
        value: Any = _FAILED
        try:
            job, will_do = self._begin(wanted, user)
            if not will_do:
                job.finish()
                job, will_do = self._begin(wanted, user)
                if user and not will_do:  # begun after this call, but already outdated for the next
                    with self._lock:
                        user.invalidate(_Staleness.MAYBE)
            answer: T = job.result()
            value = answer
            return answer
        finally:
            if user:
                user.inputs.setdefault(wanted, value)

    def _read_noting_inputs(self, wanted: AnyFact, slot: _Slot, staleness: _Staleness) -> Any:
        self._reading.slot = slot
        try:
            return self._read(wanted, slot, staleness)
        finally:
            self._reading.slot = None  # the thread goes on to other work

    def _read(self, wanted: AnyFact, slot: _Slot, staleness: _Staleness) -> Any:
        began = time.monotonic()
        inputs = slot.inputs
        slot.inputs = {}
        if staleness is _Staleness.MAYBE and slot.value is not _FAILED and self._are_unchanged(inputs):
            return slot.value
        slot.inputs = {}
        value = _FAILED
        try:
            value = wanted.read(self)
            if value == slot.value:  # the same object, so that its users need not be read again
                value = slot.value
            return value
        finally:
            slot.value = value
            slot.read_at = began
            if self.is_watched and (files := wanted.files):
                slot.files = attempt(lambda: tuple(files(self)), slot.files)

    def _are_unchanged(self, inputs: dict[AnyFact, Any]) -> bool:
        def is_unchanged(used: AnyFact) -> bool:
            return inputs[used] is not _FAILED and attempt(lambda: self.value_of(used), _FAILED) is inputs[used]

        return all(map(is_unchanged, inputs))

    def peek(self, wanted: Fact[Any, T]) -> T | None:
        """The last answer, without reading or waiting; None if it was a failure. Never for deciding anything."""
        slot = self._slots.get(wanted)
        return None if slot is None or slot.value is _FAILED else slot.value

    def invalidate(self, wanted: AnyFact, path: str | None = None) -> None:
        if wanted.touched:
            wanted.touched(self, path)
        with self._lock:
            slot = self._slots.get(wanted)
            if slot:
                slot.invalidate()

    def invalidate_all(self) -> None:
        for known in list(self._slots):
            self.invalidate(known)

    def _time_left(self, known: AnyFact, slot: _Slot) -> float:
        if slot.job is None or not slot.job.is_done:
            return math.inf
        max_age = TICK if slot.value is _FAILED else known.max_age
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
        """Seconds until a fact that is not live reaches its greatest age."""
        timed = ((known, slot) for known, slot in list(self._slots.items()) if known.max_age != LIVE)
        return min((self._time_left(known, slot) for known, slot in timed if not slot.staleness), default=math.inf)

    def files(self) -> list[tuple[AnyFact, Files]]:
        return [(known, files) for known, slot in list(self._slots.items()) for files in slot.files]

    def release(self) -> None:
        """Answers refer back to these facts. Left to the cycle collector, many at once would stall the UI thread."""
        with self._lock:
            self._slots = {}
            self._inline = {}
