"""Crossing between the UI thread and the threads that do I/O."""

from collections.abc import Callable
from typing import TypeVar

import shiboken6
from PySide6.QtCore import QObject, Qt, Signal

from tray_app.model.text import Message
from tray_app.service import in_job

T = TypeVar("T")


class _Bridge(QObject):
    """Runs the functions that are sent through `call` on the UI thread, where this object was made."""

    call = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.call.connect(self._run, Qt.ConnectionType.QueuedConnection)

    def _run(self, function: Callable[[], object]) -> None:
        function()


_bridge = _Bridge()


def on_ui_thread(function: Callable[[], object], owner: QObject | None = None) -> None:
    """Queues the function for the UI thread. It is skipped if `owner` has been destroyed by then."""

    def call_if_owner_exists() -> None:
        if owner is None or shiboken6.isValid(owner):
            function()

    _bridge.call.emit(call_if_owner_exists)


def in_background(
    work: Callable[[], T],
    done: Callable[[T], object],
    failed: Callable[[Message], object],
    owner: QObject | None = None,
) -> None:
    """Runs `work` in a background job, then calls `done` or `failed` on the UI thread."""
    in_job(
        "ui",
        work,
        lambda value: on_ui_thread(lambda: done(value), owner),
        lambda cause: on_ui_thread(lambda: failed(cause), owner),
    )
