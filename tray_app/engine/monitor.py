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

# These times are in seconds.
PATIENCE = 2.5  # how long a check may take before it is reported as still being read
REFRESH_LIMIT = 30.0
POLL = 2.0
CALM_POLL = 5.0  # for a window that has been open for a while with nothing happening
CALM_AFTER = 20.0

REFRESH_UNCHECKED = unchecked("refresh", msg("What has changed since the last check"))


class Look(Struct, frozen=True):
    """The findings of one refresh."""

    findings: tuple[Finding, ...]
    is_whole: bool  # no check is still being read
    has_failed: bool = False  # the whole refresh failed; this may arrive while another look is being delivered


def _not_current(earlier: Sequence[Finding], fault: Finding) -> list[Finding]:
    """Returns what to show when a check has no new answer: its last warnings and the fault, but nothing as fine."""
    warnings = [finding for finding in earlier if finding.group is not Group.FINE and finding.key != fault.key]
    return [*warnings, fault]


class _WatchedCheck(Generic[F]):
    """One check, which may outlast the refresh that began it."""

    def __init__(self, check: Check[F], facts: F, arrived: Callable[[], None]) -> None:
        self._check = check
        self._facts = facts
        self._arrived = arrived
        self._job: Job[list[Finding]] | None = None
        self._last: list[Finding] = []
        self.is_late = False

    def begin(self, not_before: float) -> None:
        """Starts the check, unless it is still running or has a recent answer that was not used yet.

        A late answer is used once, so that a source which is always slow still shows.
        """
        job = self._job
        if job is None or (job.is_done and (job.began_at < not_before or job.age > TICK)):
            self.is_late = False
            self._job = Job(self._check.unchecked.id, lambda: self._check.run(self._facts), then=self._announce_if_late)

    def _announce_if_late(self) -> None:
        if self.is_late:
            self._arrived()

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
        self._checks = [_WatchedCheck(check, facts, self.request) for check in checks]
        self._schedule = Schedule()
        self.watcher = FileWatcher[AnyFact](self._file_changed)
        self._refreshing = threading.Lock()
        self._changes: set[tuple[AnyFact, str | None]] = set()
        self._last: tuple[Finding, ...] = ()
        self._not_before = 0.0
        self._active_at = 0.0  # when something last changed or was asked for
        self._polled_at = 0.0
        self._poll_cost = 0.0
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
        self._active_at = time.monotonic()
        self._schedule.request(urgent)

    def _file_changed(self, fact: AnyFact, path: str | None) -> None:
        """Notes a change for the next refresh.

        If a fact went stale at once with each append to a log, it would be read again for each of its users.
        """
        self._changes.add((fact, path))
        self.request()

    def refresh_all(self) -> None:
        """Asks for everything to be read again, and returns without waiting for that."""
        self.facts.invalidate_all()
        self.request(urgent=True)

    def check_now(self) -> None:
        """Delivers a look in which nothing is older than this call. It takes at most twice PATIENCE."""
        self.facts.invalidate_all()
        self._not_before = time.monotonic()
        self.refresh()

    def _run(self) -> None:
        while self._schedule.wait(self._pause()):
            refresh = Job("refresh", self._refresh_and_watch, REFRESH_LIMIT)
            try:
                refresh.result()
            except Exception as error:
                Job("refresh", partial(self.deliver_failure, error_log.explain(error, "refresh")))
                refresh.wait()

    def deliver_failure(self, cause: Message) -> None:
        findings = _not_current(self._last, REFRESH_UNCHECKED.failed(cause))
        self._deliver(Look(tuple(findings), is_whole=False, has_failed=True))

    def _pause(self) -> float:
        is_polling = self.is_on_screen or self.watcher.misses_changes
        is_calm = not self.watcher.misses_changes and time.monotonic() - self._active_at > CALM_AFTER
        poll = CALM_POLL if is_calm else POLL
        return min(poll if is_polling else TICK, max(self.facts.next_expiry(), 1))

    def _refresh_and_watch(self) -> None:
        """Refreshes and updates the watches. If file events may be missed, it also rereads the files now and then."""
        began = time.process_time()
        poll_interval = min(self._poll_cost * 100, 30)  # This keeps polling at about 1% of a processor.
        is_poll = self.watcher.misses_changes and time.monotonic() - self._polled_at >= poll_interval
        if is_poll:
            for fact in {fact for fact, _ in self.facts.watched_files()}:
                self.facts.invalidate(fact)
        self.refresh()
        self.watcher.watch(self.facts.watched_files())
        if is_poll:
            self._polled_at = time.monotonic()
            self._poll_cost = time.process_time() - began

    def refresh(self) -> None:
        with self._refreshing:
            not_before = self._not_before
            for _ in range(len(self._changes)):
                self.facts.invalidate(*self._changes.pop())
            self.facts.expire()
            for check in self._checks:
                check.begin(not_before)
            earlier_keys = [finding.key for finding in self._last]
            self._last = in_order([check.findings(not_before) for check in self._checks])
            if [finding.key for finding in self._last] != earlier_keys:
                self._active_at = time.monotonic()
            self._deliver(Look(self._last, is_whole=not any(check.is_late for check in self._checks)))
