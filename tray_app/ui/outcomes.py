"""No outcome is lost: one whose window is closed comes as a notification, and all are listed on the Running page."""

import time
from collections import deque
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from tray_app.model.actions import Result
from tray_app.model.views import RecentEvent
from tray_app.ui.outcome_bar import OutcomeBar

# Some systems show one notification at a time, so results that arrive close together share one.
_GATHER_MS = 3000


class Outcomes(QObject):
    def __init__(self, notify: Callable[[list[str]], None]) -> None:
        super().__init__()
        self._notify = notify
        self.past: deque[RecentEvent] = deque(maxlen=100)
        self._untold: list[str] = []
        self._shown_early: list[str] = []  # while other actions are still under way
        self._gathering = QTimer(self, singleShot=True, interval=_GATHER_MS)
        self._gathering.timeout.connect(self._tell)

    def add(self, result: Result, bar: OutcomeBar) -> None:
        text = "\n".join(map(str, [result.text, *result.lines]))
        self.past.append(RecentEvent(time.time() * 1000, result.text))
        bar.tell(text)
        (self._shown_early if bar.isVisible() else self._untold).append(text)
        if not self._gathering.isActive():
            self._gathering.start()

    def all_done(self) -> None:
        self._shown_early.clear()
        self._tell()

    def repeat_unread(self) -> None:
        """Closing a window half-way through takes its results with it, so the notification has them all."""
        self._untold += self._shown_early
        self._shown_early = []

    def _tell(self) -> None:
        self._gathering.stop()
        if self._untold:
            lines = self._untold
            self._untold = []
            self._notify(lines)
