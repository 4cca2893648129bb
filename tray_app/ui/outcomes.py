"""Makes sure that the user sees the outcome of every action. If its window is closed, it comes as a notification."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from tray_app.model.actions import Result, Tone
from tray_app.ui.outcome_bar import OutcomeBar

# Some systems show one notification at a time, so results that arrive close together share one.
_GATHER_MS = 3000


class Outcomes(QObject):
    def __init__(self, notify: Callable[[list[str]], None]) -> None:
        super().__init__()
        self._notify = notify
        self._to_notify: list[str] = []
        self._shown_in_window: list[str] = []  # while other actions are still under way
        self._gathering = QTimer(self, singleShot=True, interval=_GATHER_MS)
        self._gathering.timeout.connect(self._send_notification)

    def add(self, result: Result, bar: OutcomeBar) -> None:
        text = "\n".join(map(str, [result.text, *result.lines]))
        bar.tell(text, Tone.GOOD if result.outcome.succeeded else Tone.DANGER, stays=bool(result.lines))
        if bar.isVisible():
            self._shown_in_window.append(text)
        else:
            self._to_notify.append(text)
        if not self._gathering.isActive():
            self._gathering.start()

    def all_done(self) -> None:
        """Sends any waiting notification at once, because the last running action has ended."""
        self._shown_in_window.clear()
        self._send_notification()

    def repeat_unread(self) -> None:
        """Adds the results that a window has shown so far to the next notification.

        A window that is closed while actions are running takes its results with it, perhaps before they were read.
        """
        self._to_notify += self._shown_in_window
        self._shown_in_window = []

    def _send_notification(self) -> None:
        self._gathering.stop()
        if self._to_notify:
            lines = self._to_notify
            self._to_notify = []
            self._notify(lines)
