"""When calls ran."""

import itertools
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Set

from tray_app.dsh.activity import Marks

SLACK_MS = 50  # file times come from a coarser clock than the log's


class Spans:
    """Starts and ends are sorted apart, which is quick, and enough to count the spans that hold a moment."""

    def __init__(self, marks: Iterable[Marks], without: Set[int] = frozenset()) -> None:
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

    def touch(self, start: float, end: float) -> bool:
        return bisect_right(self.starts, end + SLACK_MS) > bisect_left(self.ends, start - SLACK_MS)

    def cover(self, start: float, end: float) -> bool:
        return self.touch(end, start)

    def hold(self, time: float) -> bool:
        return self.touch(time, time)
