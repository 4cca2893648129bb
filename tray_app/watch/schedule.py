"""When the next refresh is due, and for which topics."""

import math
import threading
import time
from collections.abc import Mapping

# Seconds. With the observer's batches they keep a change on disk within a second of the badge.
DEBOUNCE = 0.1
PACE = 0.7  # between refreshes while requests keep coming


class Schedule:
    """On the monotonic clock, so that it does not matter when the user's clock jumps."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._pending: set[str] = set()
        self._is_urgent = self.is_stopped = False
        self._began_at, self._answered_at = time.monotonic(), -math.inf
        self._done_at: dict[str, float] = {}

    def request(self, topic: str, urgent: bool = False) -> None:
        with self._changed:
            if urgent or not self._pending:
                self._changed.notify()
            self._pending.add(topic)
            self._is_urgent |= urgent

    def stop(self) -> None:
        with self._changed:
            self.is_stopped = True
            self._changed.notify()

    def note_done(self, topic: str) -> None:
        self._done_at[topic] = time.monotonic()

    def wait(self, periods: Mapping[str, float]) -> set[str]:
        """The topics that were requested, and those whose period has run out."""
        due_at = {topic: self._done_at.get(topic, self._began_at) + period for topic, period in periods.items()}
        with self._changed:
            self._changed.wait_for(lambda: self._pending or self.is_stopped, min(due_at.values()) - time.monotonic())
            if self._pending:
                pause = max(DEBOUNCE, self._answered_at + PACE - time.monotonic())
                self._changed.wait_for(lambda: self._is_urgent or self.is_stopped, pause)
                self._answered_at = self._answered_at if self._is_urgent else time.monotonic()
            now = time.monotonic()
            due = self._pending | {topic for topic, moment in due_at.items() if now >= moment}
            self._pending, self._is_urgent = set(), False
        self._done_at |= dict.fromkeys(due, now)
        return due
