"""The one owner of threads. A job can be walked away from, since a read on a hung mount never returns."""

import math
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar, overload

from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system import error_log

T = TypeVar("T")


class Job(Generic[T]):
    """Starts at once, and logs its failure whether or not anyone asks for the result.

    Unlike an executor's, its thread never keeps the program from exiting. `limit` binds only those who wait for it.
    """

    def __init__(
        self,
        name: str,
        work: Callable[[], T],
        limit: float = math.inf,
        then: Callable[[], object] | None = None,
        is_inline: bool = False,
    ) -> None:
        self.name, self.limit, self.began_at = name, limit, time.monotonic()
        self.error: Exception | None = None
        self._done = threading.Event()
        if is_inline:
            self._run(work, then)
        else:
            threading.Thread(target=self._run, args=(work, then), name=name, daemon=True).start()  # noqa: TID251

    def _run(self, work: Callable[[], T], then: Callable[[], object] | None) -> None:
        try:
            self._value = work()
        except Exception as error:
            self.error = error
            error_log.record(error, self.name)
        finally:
            self._done.set()
        try:
            if then:
                then()
        except Exception as error:
            error_log.record(error, self.name)

    @property
    def is_done(self) -> bool:
        return self._done.is_set()

    @property
    def age(self) -> float:
        return time.monotonic() - self.began_at

    def wait(self, seconds: float = math.inf) -> bool:
        return self._done.wait(None if seconds == math.inf else max(0, seconds))

    def finish(self) -> None:
        if not self.wait(self.limit - self.age):
            error = Unreadable(msg("no answer within {seconds} s", seconds=round(self.limit)))
            error_log.record(error, self.name)
            raise error

    def result(self) -> T:
        self.finish()
        if self.error:
            raise self.error.with_traceback(None)  # or it would grow with each reader
        return self._value


@overload
def attempt(read: Callable[[], T], fallback: None) -> T | None: ...
@overload
def attempt(read: Callable[[], T], fallback: object) -> T: ...
def attempt(read: Callable[[], T], fallback: object) -> object:
    """For a second use of a fact, whose failure its own check reports."""
    try:
        return read()
    except Exception as error:
        error_log.record(error, "attempt")
        return fallback
