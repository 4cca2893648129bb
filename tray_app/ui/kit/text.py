"""Labels, and ways to keep Qt and the desktop from reading a user's text as markup."""

import html
import re
import sys
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QLabel, QWidget

from tray_app.model.actions import Tone
from tray_app.model.text import shortened
from tray_app.ui.kit import theme

W = TypeVar("W", bound=QWidget)
_LONG_WORD = re.compile(r"[!-~]{28,}")
# Linux panels and notification daemons read these as markup or as a mnemonic, and differ in how to escape them.
_LOOK_ALIKES = str.maketrans("&<>", "＆‹›")


def breakable(text: str) -> str:
    """Adds invisible break points to long words.

    A label only wraps between words, so a long path would widen the window.
    """

    def with_breaks(word: re.Match[str]) -> str:
        return re.sub(r"[/\\]|[^/\\]{24}", "\\g<0>\u200b", word[0])

    return _LONG_WORD.sub(with_breaks, text)


def for_menu(text: object) -> str:
    """Shortens the text, and keeps a menu from reading any of its characters as a shortcut key."""
    if sys.platform == "linux":
        return shortened(text, 90).replace("&", "＆").replace("_", "＿")
    return shortened(text, 90).replace("&", "&&")


def for_notification(text: str) -> str:
    return text.translate(_LOOK_ALIKES) if sys.platform == "linux" else text


def as_tooltip(text: object) -> str:
    """Escapes the text, because a tooltip renders anything that looks like HTML."""
    return f"<p>{html.escape(str(text))}</p>" if str(text) else ""


def without_mnemonic(text: object) -> str:
    return re.sub(r"\(&\w\)|&", "", str(text))


def without_quotes(text: str) -> str:
    """A session's name is quoted for use in a sentence. Where it stands alone, the quotes only add noise."""
    match = re.fullmatch("“([^“”]*)”", text)
    return match[1] if match else text


def named(widget: W, name: object) -> W:
    """Gives the widget a name for screen readers, and returns it."""
    widget.setAccessibleName(str(name))
    return widget


class Label(QLabel):
    """A label that wraps and never reads its text as HTML."""

    def __init__(self, text: object = "", *, bold: bool = False, scale: float = 1, tone: Tone | None = None) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        if bold or scale != 1:
            self.setFont(theme.font(scale, bold))
        if tone:
            self.set_tone(tone)
        self.setText(breakable(str(text)))

    def set_tone(self, tone: Tone) -> None:
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.WindowText, theme.ink(tone))
        palette.setColor(QPalette.ColorRole.Text, theme.ink(tone))
        self.setPalette(palette)

    def show_text(self, text: object) -> None:
        """Sets the text, and hides the label if the text is empty."""
        self.setText(breakable(str(text)))
        self.setVisible(bool(self.text()))


def note_label(text: object = "") -> Label:
    return Label(text, scale=theme.SMALL, tone=Tone.NEUTRAL)


def heading_label(text: object = "") -> Label:
    return Label(text, bold=True, scale=theme.SMALL, tone=Tone.NEUTRAL)


class NameLabel(Label):
    """A label that, with word wrap off, stays on one line and ends in an ellipsis if the text does not fit."""

    def __init__(self, *, bold: bool = False, scale: float = 1) -> None:
        super().__init__(bold=bold, scale=scale)
        self.setMinimumWidth(1)

    def show_name(self, text: str, is_name: bool = True) -> None:
        """Shows a name on one line and without its quotes, or else a sentence in full."""
        text = without_quotes(text)
        self.setWordWrap(not is_name)
        self.setToolTip(as_tooltip(text) if is_name else "")
        self.show_text(text)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.wordWrap():
            super().paintEvent(event)
            return
        with QPainter(self) as painter:
            fitting = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
            painter.drawText(self.rect(), self.alignment(), fitting)
