"""Work on a thread that can be walked away from, since a read on a hung mount never returns."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from tray_app.problems import Unreadable
from tray_app.text import msg

T = TypeVar("T")


class Task(Generic[T]):
    """Starts at once. Unlike an executor's, its thread never keeps the program from exiting."""

    def __init__(self, work: Callable[[], T], limit: float, then: Callable[[], None] | None = None) -> None:
        self.done = threading.Event()
        self._limit = limit
        self._deadline = time.monotonic() + limit
        self._error: Exception | None = None
        threading.Thread(target=self._run, args=(work, then), daemon=True).start()

    def _run(self, work: Callable[[], T], then: Callable[[], None] | None) -> None:
        try:
            self._value = work()
        except Exception as error:
            self._error = error
        self.done.set()
        if then:
            then()

    @property
    def overdue(self) -> bool:
        return time.monotonic() > self._deadline

    def result(self) -> T:
        if not self.done.wait(max(0, self._deadline - time.monotonic())):
            raise Unreadable(msg("no answer within {seconds} s", seconds=round(self._limit)))
        if self._error:
            raise self._error.with_traceback(None) if isinstance(self._error, Unreadable) else self._error
        return self._value
