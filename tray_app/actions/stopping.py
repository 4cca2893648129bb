"""Stops several things at once and tells the outcome of each exactly once.

Outcomes go to the stopper's one listener, not to whoever asked, so a window may be closed meanwhile.
"""

import threading
from collections.abc import Callable, Hashable, Iterable
from enum import StrEnum

from msgspec import Struct

from tray_app.system import error_log
from tray_app.text import Message, msg


class Outcome(StrEnum):
    STOPPED = "stopped"
    KILLED = "killed"
    GONE = "gone"
    REFUSED = "refused"
    FAILED = "failed"

    @property
    def succeeded(self) -> bool:
        return self not in (Outcome.REFUSED, Outcome.FAILED)


Ending = tuple[Outcome, Message]


class Stop(Struct, frozen=True):
    key: Hashable  # the target's identity
    id: str | int
    label: Message
    carry_out: Callable[[], Ending]


class Result(Struct, frozen=True):
    stop: Stop
    outcome: Outcome
    detail: Message

    @property
    def text(self) -> Message:
        return msg("{what}: {cause}", what=self.stop.label, cause=self.detail)


class Stopper:
    def __init__(self, deliver: Callable[[Result], None]) -> None:
        self._deliver = deliver
        self._changed = threading.Condition()
        self._under_way: dict[Hashable, Stop] = {}

    def stop(self, stops: Iterable[Stop]) -> None:
        """A target that is already being stopped is left to that stop."""
        with self._changed:
            for stop in stops:
                if stop.key not in self._under_way:
                    self._under_way[stop.key] = stop
                    threading.Thread(target=self._carry_out, args=(stop,), daemon=True).start()

    def _carry_out(self, stop: Stop) -> None:
        try:
            ending = stop.carry_out()
        except Exception as error:
            ending = Outcome.FAILED, error_log.explain(error)
        self._finish(stop, ending)

    def _finish(self, stop: Stop, ending: Ending) -> None:
        with self._changed:
            if self._under_way.get(stop.key) is stop:
                del self._under_way[stop.key]
                self._deliver(Result(stop, *ending))
                self._changed.notify_all()

    def wait(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._under_way, timeout)

    def abandon(self) -> None:
        """For a program that must exit now: what is still under way gets its outcome too."""
        with self._changed:
            for stop in list(self._under_way.values()):
                self._finish(stop, (Outcome.FAILED, msg("interrupted before the outcome was known")))
