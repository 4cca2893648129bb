"""Fills in the sessions' verdicts in the background, those in sight first."""

import queue
from collections.abc import Callable, Iterator, Sequence

from PySide6.QtCore import QObject, QTimer, Signal

from tray_app.model.text import Message
from tray_app.model.views import Judgement
from tray_app.service import TrayService
from tray_app.ui.threads import in_background


class Verdicts(QObject):
    """Judges sessions in a background job, and emits the verdicts in batches.

    Each `start` or `stop` begins a new round. Verdicts from an earlier round are dropped.
    """

    arrived = Signal(list)

    def __init__(self, service: TrayService, failed: Callable[[Message], object]) -> None:
        super().__init__()
        self._service = service
        self._failed = failed
        self._round = 0
        self.in_sight: list[str] = []
        self._results: queue.SimpleQueue[tuple[int, Judgement]] = queue.SimpleQueue()
        self._emit_timer = QTimer(self, interval=80)
        self._emit_timer.timeout.connect(self._emit_results)

    def stop(self) -> None:
        self._round += 1
        self._emit_timer.stop()

    def start(self, ids: Sequence[str]) -> None:
        def in_order() -> Iterator[str]:
            waiting = dict.fromkeys(reversed(ids))
            while waiting and round_number == self._round:
                session_id = self._next_to_judge(waiting)
                del waiting[session_id]
                yield session_id

        def work() -> None:
            for judgement in self._service.judge_sessions(in_order()):
                self._results.put((round_number, judgement))

        def finished(_: None) -> None:
            self._emit_results()
            if round_number == self._round:
                self._emit_timer.stop()

        self._round += 1
        round_number = self._round
        self._emit_timer.start()
        in_background(work, finished, self._failed, self)

    def _next_to_judge(self, waiting: dict[str, None]) -> str:
        """Returns a waiting session that is in sight, or else the next one. `waiting` is in reverse order."""
        for session_id in self.in_sight:
            if session_id in waiting:
                return session_id
        return next(reversed(waiting))

    def _emit_results(self) -> None:
        results = [self._results.get() for _ in range(self._results.qsize())]
        current = [judgement for round_number, judgement in results if round_number == self._round]
        if current:
            self.arrived.emit(current)
