"""Facts that are read on first use, once, each with a time limit; and the loop that runs checks over them."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar, overload

from tray_app.background import Task
from tray_app.report import Finding, Group, Weight
from tray_app.system import error_log
from tray_app.text import Message, msg

T = TypeVar("T")
F = TypeVar("F", bound="Facts")


class Facts:
    def __init__(self) -> None:
        # With patience, a slow source gives its previous answer for now, and `on_late` tells of the new one.
        self.patience: float | None = None
        self.on_late: Callable[[], None] = lambda: None
        self._lock = threading.Lock()
        self._tasks: dict[str, Task[Any]] = {}
        self._previous: dict[str, Task[Any]] = {}
        self._stale: set[str] = set()
        self._late: set[str] = set()
        self._leaned_on: set[str] = set()
        self._reading = threading.local()

    def forget(self, *names: str) -> None:
        """Have these sources, or all, read again when next used."""
        with self._lock:
            self._stale.update(names or self._tasks)

    def release(self) -> None:
        """Answers refer back to these facts. Left to the cycle collector, many at once would stall the UI thread."""
        with self._lock:
            self._tasks, self._previous = {}, {}

    def start(self, *names: str) -> None:
        for name in names:
            self._task(name)

    def _task(self, name: str) -> Task[Any]:
        with self._lock:
            task = self._tasks.get(name)
            # A read that hangs is not started again, or threads would pile up behind it.
            if task is None or (name in self._stale and task.done.is_set()):
                self._stale.discard(name)
                if task:
                    self._previous[name] = task
                source = next(vars(kind)[name] for kind in type(self).__mro__ if name in vars(kind))
                task = self._tasks[name] = Task(lambda: self._read(source), source.limit, lambda: self._arrived(name))
            return task

    def _read(self, source: "Source[Any]") -> Any:
        self._reading.active = True
        return source.read(self)

    def _arrived(self, name: str) -> None:
        self._leaned_on.discard(name)
        if name in self._late:
            self._late.discard(name)
            self.on_late()

    def value(self, name: str) -> Any:
        task = self._task(name)
        if self.patience is not None and not getattr(self._reading, "active", False) and not task.done.is_set():
            already_late = name in self._late
            if already_late or not task.done.wait(self.patience):
                self._late.add(name)
                if task.done.is_set():
                    self._late.discard(name)
                elif name in self._previous and not task.overdue:
                    self._leaned_on.add(name)
                    return self._previous[name].result()
        if task.done.is_set() or task.overdue:
            self._leaned_on.discard(name)
        return task.result()

    @property
    def leans_on_old_answers(self) -> bool:
        """Then they must be asked for again, to learn when the new ones are overdue."""
        return bool(self._leaned_on)

    def is_current(self, *names: str) -> bool:
        return self._late.isdisjoint(names)

    def latest(self, name: str) -> Any:
        """The last answer, without reading or waiting; None if there is none, or it was a failure."""
        task = self._tasks.get(name)
        task = task if task and task.done.is_set() else self._previous.get(name)
        return attempt(task.result, None) if task else None


class Source(Generic[T]):
    def __init__(self, read: Callable[[Any], T], limit: float) -> None:
        self.read, self.limit = read, limit

    def __get__(self, facts: Facts, _: type) -> T:
        value: T = facts.value(self.read.__name__)
        return value


def source(limit: float = 20) -> Callable[[Callable[[Any], T]], Source[T]]:
    return lambda read: Source(read, limit)


@overload
def attempt(read: Callable[[], T], fallback: None) -> T | None: ...
@overload
def attempt(read: Callable[[], T], fallback: object) -> T: ...
def attempt(read: Callable[[], T], fallback: object) -> object:
    """For a second use of a source, whose failure its own check reports."""
    try:
        return read()
    except Exception:
        return fallback


def not_checked(kind: str, what: Message, cause: Message, subject: str = "") -> Finding:
    text = msg("{what}: {cause}", what=what, cause=cause)
    return Finding(f"{kind}-unchecked", Group.SKIPPED, text, weight=Weight.FAULT, subject=subject, state=cause.template)


def guarded(kind: str, what: Message, findings: Iterable[Finding], subject: str = "") -> Iterator[Finding]:
    """The one place where a failure or a time-out becomes a `skipped` finding."""
    try:
        yield from findings
    except Exception as error:
        yield not_checked(kind, what, error_log.explain(error), subject)


def run(checks: Sequence[tuple[str, Message, Callable[[F], Iterator[Finding]]]], facts: F) -> tuple[Finding, ...]:
    order = list(Group)
    findings = [finding for kind, what, check in checks for finding in guarded(kind, what, check(facts))]
    return tuple(sorted(findings, key=lambda finding: order.index(finding.group)))
