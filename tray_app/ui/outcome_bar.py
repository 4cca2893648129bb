"""Where an action shows its progress and its outcome: above the buttons of the window in which it was clicked."""

from functools import partial

from msgspec import Struct
from PySide6.QtCore import Qt, QTimer, Signal

from tray_app.model.actions import AnyAction, Progress, Tone
from tray_app.model.text import tr
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice
from tray_app.ui.kit.cards import Tinted
from tray_app.ui.kit.text import Label, as_tooltip
from tray_app.ui.kit.windows import row

_MAX_LINES = 4
_SUCCESS_SHOWN_MS = 8000


class _Notice(Struct, eq=False):
    text: str
    tone: Tone
    expires: bool


class OutcomeBar(Tinted):
    """A success goes after a moment, since it may soon be no longer true. Everything else stays until it is closed."""

    finished = Signal()
    resized = Signal()
    undo_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.running: dict[str, Progress] = {}
        self._notices: list[_Notice] = []
        self._step = ""
        self._is_muted = False
        self._undo: AnyAction | None = None
        self.text = Label()
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.button = Button()
        self._close = Button("×", self.clear, ButtonLook.LINK)
        self._close.setAccessibleName(tr("Close this message"))
        self.setLayout(row(self.text, self.button, self._close, stretch=self.text, spacing=4))
        self.setContentsMargins(12, 6, 6, 6)
        self._draw()

    @property
    def lines(self) -> list[str]:
        return [notice.text for notice in self._notices]

    @property
    def has_failure(self) -> bool:
        return any(notice.tone is Tone.DANGER for notice in self._notices)

    def set_muted(self, is_muted: bool) -> None:
        """Hides the bar while its window shows the progress in another way."""
        if is_muted != self._is_muted:
            self._is_muted = is_muted
            self._draw()

    def _choice(self) -> Choice | None:
        if self.running:
            return Choice(tr("Cancel"), self.cancel_all)
        return Choice(tr("&Undo"), partial(self.undo_chosen.emit, self._undo)) if self._undo else None

    def _draw(self) -> None:
        gravest_first = sorted(self._notices, key=lambda notice: -notice.tone.value)
        lines = [notice.text for notice in gravest_first[:_MAX_LINES]]
        if len(gravest_first) > _MAX_LINES:
            lines.append(tr("… and {count} more", count=len(gravest_first) - _MAX_LINES))
        tone = gravest_first[0].tone if gravest_first else Tone.GOOD
        if self.running:
            lines.append(self._step or tr("Working…"))
        self.set_tone(Tone.ACTIVE if self.running and tone is not Tone.DANGER else tone)
        self.text.show_text("\n".join(lines))
        self.text.setToolTip(as_tooltip("\n".join(self.lines)) if len(gravest_first) > _MAX_LINES else "")
        self.button.offer(self._choice())
        self._close.setVisible(not self.running)
        self.setVisible(bool(lines) and not self._is_muted)
        self.resized.emit()

    def clear(self) -> None:
        self._notices = []
        self._undo = None
        self._draw()

    def begin(self, key: str, progress: Progress) -> None:
        """Shows that an action is running. Earlier outcomes are cleared unless another action is still running."""
        if not self.running:
            self._step = ""
            self._notices = []
            self._undo = None
        self.running[key] = progress
        self._draw()

    def say(self, step: object) -> None:
        """Shows the current step of the running action, in place of the previous step."""
        self._step = str(step)
        self._draw()

    def tell(self, text: object, tone: Tone = Tone.GOOD, stays: bool = False) -> None:
        notice = _Notice(str(text), tone, expires=tone is Tone.GOOD and not stays)
        self._notices.append(notice)
        if notice.expires:
            QTimer.singleShot(_SUCCESS_SHOWN_MS, self, partial(self._expire, notice))
        self._draw()

    def fail(self, cause: object) -> None:
        self.tell(cause, Tone.DANGER)

    def drop_plain_successes(self) -> None:
        self._notices = [notice for notice in self._notices if not notice.expires]

    def _expire(self, notice: _Notice) -> None:
        if notice in self._notices and not self._undo:
            self._notices.remove(notice)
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
