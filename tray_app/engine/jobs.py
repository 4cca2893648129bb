"""Runs work on threads; no other module starts one. A job can be abandoned, since a read on a hung mount never ends."""

import collections
import math
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar, overload

from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system import error_log

T = TypeVar("T")
_Task = tuple[str, Callable[[], None]]  # with its name
_AHEAD = 4
LINGER = 20.0  # seconds that a thread waits for more work; longer than the pause between two refreshes


class _Threads:
    """A pool in which work never queues: it gets an idle thread or a new one.

    Threads are reused because starting them would take two thirds of a refresh.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[queue.SimpleQueue[_Task]] = []

    def start(self, task: _Task) -> None:
        with self._lock:
            if self._idle:
                self._idle.pop().put(task)  # Using the most recent thread lets the spare ones time out.
                return
        inbox = queue.SimpleQueue[_Task]()
        inbox.put(task)
        threading.Thread(target=self._serve, args=(inbox,), daemon=True).start()  # noqa: TID251

    def _serve(self, inbox: queue.SimpleQueue[_Task]) -> None:
        while True:
            try:
                name, work = inbox.get(timeout=LINGER)
            except queue.Empty:
                with self._lock:
                    if inbox.empty():
                        self._idle.remove(inbox)
                        return
            else:
                threading.current_thread().name = name
                work()
                del work  # An idle thread must not keep the work's data alive.
                with self._lock:
                    self._idle.append(inbox)


_threads = _Threads()


class Job(Generic[T]):
    """Work on a thread. It starts at once, and logs its failure whether or not anyone asks for the result.

    Unlike an executor's, its thread never keeps the program from exiting. `limit` is how many seconds callers wait for
    it; the work itself is not stopped. `then` is called when it has ended.
    """

    def __init__(
        self,
        name: str,
        work: Callable[[], T],
        limit: float = math.inf,
        then: Callable[[], object] | None = None,
        is_inline: bool = False,
    ) -> None:
        self.name = name
        self.limit = limit
        self.began_at = time.monotonic()
        self.error: Exception | None = None
        self._done = threading.Event()
        if is_inline:
            self._run(work, then)
        else:
            _threads.start((name, lambda: self._run(work, then)))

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
        """Waits until the work has ended. Raises Unreadable once the time limit has passed."""
        if not self.wait(self.limit - self.age):
            error = Unreadable(msg("no answer within {seconds} s", seconds=round(self.limit)))
            error_log.record(error, self.name)
            raise error

    def result(self) -> T:
        self.finish()
        if self.error:
            raise self.error.with_traceback(None)  # Otherwise the traceback would grow with each reader.
        return self._value


def in_parallel(name: str, works: Iterable[Callable[[], T]], limit: float = math.inf) -> Iterator[Job[T]]:
    """Yields a job for each work, in order. A few more run ahead of the one that the caller waits for."""
    started = collections.deque[Job[T]]()
    for work in works:
        started.append(Job(name, work, limit))
        if len(started) > _AHEAD:
            yield started.popleft()
    yield from started


@overload
def attempt(read: Callable[[], T], fallback: None) -> T | None: ...
@overload
def attempt(read: Callable[[], T], fallback: object) -> T: ...
def attempt(read: Callable[[], T], fallback: object) -> object:
    """Returns what `read` gives, or logs its error and returns `fallback`.

    Use it for a fact whose failure another check already reports.
    """
    try:
        return read()
    except Exception as error:
        error_log.record(error, "attempt")
        return fallback
