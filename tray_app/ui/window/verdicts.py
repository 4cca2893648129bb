"""Fills in the sessions' verdicts in the background, those in sight first."""

import queue
from collections.abc import Callable, Iterator, Sequence

from PySide6.QtCore import QObject, QTimer, Signal

from tray_app.model.text import Message
from tray_app.model.views import Judgement
from tray_app.service import TrayService
from tray_app.ui.threads import in_background


class Verdicts(QObject):
    arrived = Signal(list)

    def __init__(self, service: TrayService, failed: Callable[[Message], object]) -> None:
        super().__init__()
        self._service = service
        self._failed = failed
        self._round = 0
        self.in_sight: list[str] = []
        self._found: queue.SimpleQueue[tuple[int, Judgement]] = queue.SimpleQueue()
        self._handing_over = QTimer(self, interval=80)
        self._handing_over.timeout.connect(self._hand_over)

    def stop(self) -> None:
        self._round += 1
        self._handing_over.stop()

    def start(self, ids: Sequence[str]) -> None:
        def in_order() -> Iterator[str]:
            waiting = dict.fromkeys(reversed(ids))
            while waiting and number == self._round:
                name = next((name for name in self.in_sight if name in waiting), None) or next(reversed(waiting))
                del waiting[name]
                yield name

        def work() -> None:
            for judgement in self._service.judge_sessions(in_order()):
                self._found.put((number, judgement))

        def finished(_: None) -> None:
            self._hand_over()
            if number == self._round:
                self._handing_over.stop()

        number = self._round = self._round + 1
        self._handing_over.start()
        in_background(work, finished, self._failed, self)

    def _hand_over(self) -> None:
        found = [self._found.get() for _ in range(self._found.qsize())]
        current = [judgement for number, judgement in found if number == self._round]
        if current:
            self.arrived.emit(current)
