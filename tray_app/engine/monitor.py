"""Keeps the findings of some checks current. File events refresh what they touch; a slow tick covers the rest."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from msgspec import Struct

from tray_app.engine.checks import Check, in_order
from tray_app.engine.facts import TICK, AnyFact, Facts
from tray_app.engine.file_watcher import FileWatcher
from tray_app.engine.jobs import Job
from tray_app.engine.schedule import Schedule
from tray_app.model.findings import Finding, Group, unchecked
from tray_app.model.text import Message, msg
from tray_app.system import error_log

F = TypeVar("F", bound=Facts)

# Seconds.
PATIENCE = 2.5  # with a check, before it is reported as still being read
REFRESH_LIMIT = 30.0
POLL = 2.0

REFRESH_UNCHECKED = unchecked("refresh", msg("What has changed since the last check"))


class Look(Struct, frozen=True):
    findings: tuple[Finding, ...]
    is_whole: bool  # no check is still being read
    has_failed: bool = False  # as a whole; such a look may arrive while another is being delivered


def _not_current(earlier: Sequence[Finding], fault: Finding) -> list[Finding]:
    """The last warnings still stand, but not what was found fine."""
    return [*(found for found in earlier if found.group is not Group.FINE and found.key != fault.key), fault]


class _Watched(Generic[F]):
    """One check, which may outlast the refresh that began it."""

    def __init__(self, check: Check[F], facts: F, arrived: Callable[[], None]) -> None:
        self._check = check
        self._facts = facts
        self._arrived = arrived
        self._job: Job[list[Finding]] | None = None
        self._last: list[Finding] = []
        self.is_late = False

    def begin(self, not_before: float) -> None:
        """A late answer is used once, if it is recent enough, so that a source that is always slow still shows."""
        job = self._job
        if job is None or (job.is_done and (job.began_at < not_before or job.age > TICK)):
            self.is_late = False
            self._job = self._check.start(self._facts, lambda: self.is_late and self._arrived())

    def findings(self, not_before: float) -> list[Finding]:
        assert self._job
        if not self._job.wait(PATIENCE - self._job.age):
            self.is_late = True
        if self._job.is_done and self._job.began_at >= not_before:
            self._last = self._job.result()
            self._job = None
            self.is_late = False
            return self._last
        return _not_current(self._last, self._check.unchecked.failed(msg("it is still being read")))


class Monitor(Generic[F]):
    def __init__(self, facts: F, checks: Sequence[Check[F]], deliver: Callable[[Look], None]) -> None:
        self.facts = facts
        self._deliver = deliver
        facts.is_watched = True
        self.is_on_screen = False
        self._checks = [_Watched(check, facts, self.request) for check in checks]
        self._schedule = Schedule()
        self.watcher = FileWatcher[AnyFact](self._file_changed)
        self._refreshing = threading.Lock()
        self._changes: set[tuple[AnyFact, str | None]] = set()
        self._last: tuple[Finding, ...] = ()
        self._not_before = self._polled_at = self._cost = 0.0
        self._loop: Job[None] | None = None

    def start(self) -> None:
        self.request(urgent=True)
        self._loop = Job("monitor", self._run)

    def stop(self) -> None:
        self._schedule.stop()
        self.watcher.stop()
        if self._loop:
            self._loop.wait(1)

    def request(self, urgent: bool = False) -> None:
        self._schedule.request(urgent)

    def _file_changed(self, fact: AnyFact, path: str | None) -> None:
        """Noted for the next refresh: a fact that went stale with each append would be read for each of its users."""
        self._changes.add((fact, path))
        self.request()

    def refresh_all(self) -> None:
        """Returns at once."""
        self.facts.invalidate_all()
        self.request(urgent=True)

    def look_now(self) -> None:
        """Delivers a look in which nothing is older than this call. It takes at most twice the patience."""
        self.facts.invalidate_all()
        self._not_before = time.monotonic()
        self.refresh()

    def _run(self) -> None:
        while self._schedule.wait(self._pause()):
            refresh = Job("refresh", self._keep_up, REFRESH_LIMIT)
            try:
                refresh.result()
            except Exception as error:
                Job("refresh", partial(self.deliver_failure, error_log.explain(error, "refresh")))
                refresh.wait()

    def deliver_failure(self, cause: Message) -> None:
        self._deliver(Look(tuple(_not_current(self._last, REFRESH_UNCHECKED.failed(cause))), False, True))

    def _pause(self) -> float:
        is_polling = self.is_on_screen or self.watcher.misses_changes
        return min(POLL if is_polling else TICK, max(self.facts.next_expiry(), 1))

    def _keep_up(self) -> None:
        began = time.process_time()
        is_poll = self.watcher.misses_changes and time.monotonic() - self._polled_at >= min(self._cost * 100, 30)
        if is_poll:
            for fact in {fact for fact, _ in self.facts.files()}:
                self.facts.invalidate(fact)
        self.refresh()
        self.watcher.watch(self.facts.files())
        if is_poll:
            self._polled_at = time.monotonic()
            self._cost = time.process_time() - began

    def refresh(self) -> None:
        with self._refreshing:
            not_before = self._not_before
            for _ in range(len(self._changes)):
                self.facts.invalidate(*self._changes.pop())
            self.facts.expire()
            for check in self._checks:
                check.begin(not_before)
            self._last = in_order([check.findings(not_before) for check in self._checks])
            self._deliver(Look(self._last, not any(check.is_late for check in self._checks)))
