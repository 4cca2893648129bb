"""When the next refresh is due."""

import math
import threading
import time

# These times are in seconds. With them, the badge shows a change on disk within a second.
DEBOUNCE = 0.1
PACE = 0.7  # between refreshes while requests keep coming


class Schedule:
    """Paces the refreshes. It uses the monotonic clock, so a jump of the user's clock does not matter."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_requested = False
        self._is_urgent = False
        self.is_stopped = False
        self._answered_at = -math.inf

    def request(self, urgent: bool = False) -> None:
        with self._changed:
            if urgent or not self._is_requested:
                self._changed.notify()
            self._is_requested = True
            self._is_urgent |= urgent

    def stop(self) -> None:
        with self._changed:
            self.is_stopped = True
            self._changed.notify()

    def wait(self, at_most: float) -> bool:
        """Waits until a refresh is due. Returns False if the schedule was stopped."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_requested or self.is_stopped, at_most)
            if self._is_requested:
                pause = max(DEBOUNCE, self._answered_at + PACE - time.monotonic())
                self._changed.wait_for(lambda: self._is_urgent or self.is_stopped, pause)
                if not self._is_urgent:
                    self._answered_at = time.monotonic()
            self._is_requested = False
            self._is_urgent = False
            return not self.is_stopped
