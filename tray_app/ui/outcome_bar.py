"""Where an action shows its progress and its outcome: at the foot of the window in which it was clicked."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QProgressBar

from tray_app.model.actions import AnyAction, Progress
from tray_app.model.text import tr
from tray_app.ui.widgets import Label, button, row

_MAX_LINES = 4


class OutcomeBar(QFrame):
    finished = Signal()
    undo_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.lines: list[str] = []
        self.running: dict[str, Progress] = {}
        self._step = ""
        self._undo: AnyAction | None = None
        self.text = Label()
        self.bar = QProgressBar(textVisible=False, maximum=0)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.bar.setAccessibleName(tr("Working…"))
        self.bar.setFixedSize(self.fontMetrics().height() * 4, 8)
        self.cancel = button(tr("Ca&ncel that"), self.cancel_all)
        self.undo = button(tr("&Undo"), self._request_undo)
        layout = row(self.text, self.bar, self.cancel, self.undo)
        self.setLayout(layout)
        layout.setStretch(0, 1)
        layout.setContentsMargins(10, 6, 6, 6)
        self._draw()

    def _draw(self) -> None:
        lines = self.lines[-_MAX_LINES:]
        if len(self.lines) > _MAX_LINES:
            lines.append(tr("… and {count} more", count=len(self.lines) - _MAX_LINES))
        if self.running:
            lines.append(self._step or tr("Working…"))
        self.text.show_text("\n".join(lines))
        self.bar.setVisible(bool(self.running))
        self.cancel.setVisible(bool(self.running))
        self.undo.setVisible(self._undo is not None and not self.running)
        self.setVisible(bool(self.lines or self.running))

    def clear(self) -> None:
        self.lines = []
        self._undo = None
        self._draw()

    def begin(self, key: str, progress: Progress) -> None:
        """Shows that an action is running. Earlier outcomes are cleared unless another action is still running."""
        if not self.running:
            self.lines = []
            self._step = ""
            self._undo = None
        self.running[key] = progress
        self._draw()

    def say(self, step: object) -> None:
        """Shows the current step of the running action, in place of the previous step."""
        self._step = str(step)
        self._draw()

    def tell(self, text: object) -> None:
        """Adds a line that stays after the action has ended."""
        self.lines.append(str(text))
        self._draw()

    def end(self, key: str, undo: AnyAction | None = None) -> None:
        """Shows that an action has ended, and offers its undo if it has one."""
        self.running.pop(key, None)
        if undo:
            self._undo = undo
        self._draw()

    def cancel_all(self) -> None:
        for progress in self.running.values():
            progress.cancel.set()

    def _request_undo(self) -> None:
        self.undo_chosen.emit(self._undo)
