"""Where an action shows its progress and its outcome: at the foot of the window in which it was clicked."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QProgressBar

from tray_app.model.actions import AnyAction, Progress
from tray_app.model.text import tr
from tray_app.ui.widgets import Label, button, row

_SHOWN = 4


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
        self.undo = button(tr("&Undo"), self._take_back)
        layout = row(self.text, self.bar, self.cancel, self.undo)
        self.setLayout(layout)
        layout.setStretch(0, 1)
        layout.setContentsMargins(10, 6, 6, 6)
        self._draw()

    def _draw(self) -> None:
        more = [tr("… and {count} more", count=len(self.lines) - _SHOWN)] * (len(self.lines) > _SHOWN)
        self.text.show_text(
            "\n".join([*self.lines[-_SHOWN:], *more, *[self._step or tr("Working…")] * bool(self.running)])
        )
        self.bar.setVisible(bool(self.running))
        self.cancel.setVisible(bool(self.running))
        self.undo.setVisible(self._undo is not None and not self.running)
        self.setVisible(bool(self.lines or self.running))

    def clear(self) -> None:
        self.lines = []
        self._undo = None
        self._draw()

    def begin(self, key: str, progress: Progress) -> None:
        if not self.running:
            self.lines = []
            self._step = ""
            self._undo = None
        self.running[key] = progress
        self._draw()

    def say(self, step: object) -> None:
        self._step = str(step)
        self._draw()

    def tell(self, text: object) -> None:
        self.lines.append(str(text))
        self._draw()

    def end(self, key: str, undo: AnyAction | None = None) -> None:
        self.running.pop(key, None)
        self._undo = undo or self._undo
        self._draw()

    def cancel_all(self) -> None:
        for progress in self.running.values():
            progress.cancel.set()

    def _take_back(self) -> None:
        self.undo_chosen.emit(self._undo)
