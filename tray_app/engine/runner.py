"""Runs actions side by side, and tells the result of each exactly once."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from tray_app.engine.jobs import Job
from tray_app.model.actions import AnyAction, Outcome, Result
from tray_app.model.text import msg

LAST_CHANCE = 3.0  # seconds that an action gets to wind up after a cancel


class _Running(NamedTuple):
    action: AnyAction
    done: Callable[[Result], object]


class Runner:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._under_way: dict[str, _Running] = {}

    def start(self, action: AnyAction, work: Callable[[], Result], done: Callable[[Result], object]) -> bool:
        """Runs `work`, which must not raise, and passes its result to `done`.

        Returns False, and runs nothing, if an action with the same key is already under way.
        """
        with self._changed:
            if action.key in self._under_way:
                return False
            entry = _Running(action, done)
            self._under_way[action.key] = entry
        Job(type(action).__name__, lambda: self._finish(entry, work()))
        return True

    def _finish(self, entry: _Running, result: Result) -> None:
        action, done = entry
        with self._changed:
            if self._under_way.get(action.key) is entry:
                del self._under_way[action.key]
                self._changed.notify_all()
                done(result)

    def wait(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._under_way, timeout)

    def abandon(self) -> None:
        """Reports every unfinished action as failed. It is for a program that must exit now."""
        with self._changed:
            for entry in list(self._under_way.values()):
                cause = msg("interrupted before the outcome was known")
                self._finish(entry, Result(Outcome.FAILED, cause, entry.action.target))
