"""Crossing between the UI thread and the threads that do I/O."""

from collections.abc import Callable
from typing import TypeVar

import shiboken6
from PySide6.QtCore import QObject, Qt, Signal

from tray_app.background import Task
from tray_app.system import error_log
from tray_app.text import Message

T = TypeVar("T")


class _Bridge(QObject):
    call = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.call.connect(self._run, Qt.ConnectionType.QueuedConnection)

    def _run(self, function: Callable[[], object]) -> None:
        function()


_bridge = _Bridge()


def on_ui_thread(function: Callable[[], object], owner: QObject | None = None) -> None:
    """Skipped if the owner has been closed by then."""
    _bridge.call.emit(lambda: (owner is None or shiboken6.isValid(owner)) and function())


def in_background(
    work: Callable[[], T],
    done: Callable[[T], object],
    failed: Callable[[Message], object],
    owner: QObject | None = None,
) -> None:
    def run() -> None:
        try:
            value = work()
        except Exception as error:
            cause = error_log.explain(error)
            on_ui_thread(lambda: failed(cause), owner)
        else:
            on_ui_thread(lambda: done(value), owner)

    Task(run, limit=0)
