"""What a window may ask of the controller."""

from collections.abc import Callable
from typing import Protocol

import shiboken6
from PySide6.QtWidgets import QProgressBar

from tray_app.model.actions import AnyAction, Progress, Result
from tray_app.model.pages import Page
from tray_app.model.text import tr
from tray_app.service import TrayService
from tray_app.ui.performer import Performer
from tray_app.ui.report_view import Commands
from tray_app.ui.threads import on_ui_thread
from tray_app.ui.widgets import Label, Window


class Desk(Commands, Protocol):
    service: TrayService
    performer: Performer

    def open(self, page: Page) -> object: ...


class Activity:
    """A window's one action at a time, with its status line and progress bar."""

    def __init__(self, window: Window, desk: Desk, changed: Callable[[], object]) -> None:
        self._window, self._desk, self._changed = window, desk, changed
        self._progress: Progress | None = None
        self.status, self.bar = Label(), QProgressBar(textVisible=False, maximum=0)
        self.bar.setAccessibleName(tr("Working…"))
        self.status.hide()
        self.bar.hide()

    @property
    def is_busy(self) -> bool:
        return self._progress is not None

    def perform(self, action: AnyAction | None) -> None:
        def end(result: Result | None = None) -> None:
            if shiboken6.isValid(self._window):
                self.status.show_text("\n".join(map(str, [result.text, *result.lines])) if result else "")
                self._set(None)
                self._window.refresh()

        if action and not self.is_busy:
            self.status.show_text("")
            self._set(Progress(lambda step: on_ui_thread(lambda: self.status.show_text(step), self._window)))
            self._desk.performer.perform(action, end, self._progress, end)

    def cancel(self) -> None:
        if self._progress:
            self._progress.cancel.set()

    def _set(self, progress: Progress | None) -> None:
        self._progress = progress
        self.bar.setVisible(self.is_busy)
        self._changed()
