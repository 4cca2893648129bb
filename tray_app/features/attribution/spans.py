"""The periods of time in which tool calls ran."""

import itertools
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Set

from tray_app.dsh.activity import Marks

SLACK_MS = 50  # File times come from a coarser clock than the times in the log.


class Spans:
    """A set of time spans, one for each call.

    The starts and the ends are sorted separately. That is quick, and it is enough to count the spans that contain a
    moment.
    """

    def __init__(self, marks: Iterable[Marks], without: Set[int] = frozenset()) -> None:
        """Builds the spans from packed marks, leaving out the calls whose numbers are in `without`."""
        # Each mark is three doubles: start, end and call number. Slices keep the loop over them in C.
        values = array("d", b"".join(marks))
        columns: list[Iterable[float]] = [values[0::3], values[1::3]]
        if without:
            kept = [number not in without for number in values[2::3]]
            columns = [itertools.compress(column, kept) for column in columns]
        self.starts, self.ends = map(sorted, columns)

    def __bool__(self) -> bool:
        return bool(self.starts)

    @property
    def first(self) -> float:
        return self.starts[0] - SLACK_MS

    @property
    def last(self) -> float:
        return self.ends[-1] + SLACK_MS

    def overlaps(self, start: float, end: float) -> bool:
        """Whether any span overlaps the period from `start` to `end`."""
        return bisect_right(self.starts, end + SLACK_MS) > bisect_left(self.ends, start - SLACK_MS)

    def covers(self, start: float, end: float) -> bool:
        """Whether more spans have begun by `start` than have ended before `end`, so that one lasts the whole period."""
        return self.overlaps(end, start)

    def contains(self, time: float) -> bool:
        return self.overlaps(time, time)
