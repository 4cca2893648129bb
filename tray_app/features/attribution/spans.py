"""The periods of time in which tool calls ran, and what changed in them. All times are in milliseconds."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Set
from operator import itemgetter
from typing import Generic, TypeVar

from tray_app.dsh.activity import Marks

SLACK_MS = 50  # File times come from a coarser clock than the times in the log.

T = TypeVar("T")


class Spans:
    """A set of time spans, one for each call.

    The starts and the ends are sorted separately. That is quick, and they still cover the same moments.
    """

    def __init__(self, marks: Iterable[Marks], without: Set[int] = frozenset(), longest: float = math.inf) -> None:
        """Builds the spans from packed marks, leaving out the calls whose numbers are in `without`."""
        # Each mark is three doubles: start, end and call number. Slices keep the loop over them in C.
        values = array("d", b"".join(marks))
        starts: Iterable[float] = values[0::3]
        ends: Iterable[float] = values[1::3]
        if without or longest < math.inf:
            calls = zip(starts, ends, values[2::3], strict=True)
            kept = [(start, end) for start, end, number in calls if number not in without and end - start <= longest]
            starts = [start for start, _ in kept]
            ends = [end for _, end in kept]
        self.starts = sorted(starts)
        self.ends = sorted(ends)

    def __bool__(self) -> bool:
        return bool(self.starts)

    @property
    def first(self) -> float:
        return self.starts[0] - SLACK_MS

    @property
    def last(self) -> float:
        return self.ends[-1] + SLACK_MS

    def contains(self, time: float, precision: float = 0) -> bool:
        """Whether a span holds a moment that lies at most `precision` after `time`."""
        return bisect_right(self.starts, time + precision + SLACK_MS) > bisect_left(self.ends, time - SLACK_MS)


class Timeline(Generic[T]):
    """Things by when they changed. Many sessions can ask it about their own periods, without each reading all."""

    def __init__(self, timed: Iterable[tuple[float, T]]) -> None:
        self._timed = sorted(timed, key=itemgetter(0))
        self._times = [time for time, _ in self._timed]

    def since(self, time: float) -> list[T]:
        return [thing for _, thing in self._timed[bisect_left(self._times, time) :]]

    def during(self, spans: Spans, precision: float = 0) -> Iterator[tuple[float, T]]:
        position = 0
        for start, end in zip(spans.starts, spans.ends, strict=True):
            first = bisect_left(self._times, start - SLACK_MS - precision, position)
            position = bisect_right(self._times, end + SLACK_MS, first)
            yield from self._timed[first:position]
