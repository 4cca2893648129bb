"""Where the results of the popup's and the menu's actions appear."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from tray_app.model.actions import Result

# Some systems show one notification at a time, so results that arrive close together share one.
_GATHER_MS = 3000


class Outcomes(QObject):
    def __init__(
        self, show: Callable[[Result], bool], notify: Callable[[list[str]], None], are_more_due: Callable[[], bool]
    ) -> None:
        """`show` says whether the user has the result before their eyes; if not, it goes to `notify`."""
        super().__init__()
        self._show, self._notify, self._are_more_due = show, notify, are_more_due
        self._untold: list[str] = []
        self._shown_early: list[str] = []  # in the popup, while other actions are still under way
        self._gathering = QTimer(self, singleShot=True, interval=_GATHER_MS)
        self._gathering.timeout.connect(self._tell)

    def add(self, result: Result) -> None:
        if not result.parts:  # which have come singly
            (self._shown_early if self._show(result) else self._untold).append(str(result.text))
        if not self._are_more_due():
            self._shown_early.clear()
            self._tell()
        elif not self._gathering.isActive():
            self._gathering.start()

    def repeat_unread(self) -> None:
        """Closing the popup half-way through takes its results with it, so the notification has them all."""
        self._untold += self._shown_early
        self._shown_early = []

    def _tell(self) -> None:
        self._gathering.stop()
        if self._untold:
            lines, self._untold = self._untold, []
            self._notify(lines)
