"""Small widgets that treat whatever they are given as plain text."""

import html
import re
import sys
from collections.abc import Callable, Iterable
from typing import TypeVar

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence, QPainter, QPaintEvent, QPalette, QShortcut
from PySide6.QtWidgets import QHBoxLayout, QLabel, QMenu, QPushButton, QVBoxLayout, QWidget

from tray_app.model.actions import AnyAction
from tray_app.model.text import shortened
from tray_app.model.views import Offer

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


class Label(QLabel):
    """A label that wraps and never reads its text as HTML."""

    def __init__(self, text: object = "", *, bold: bool = False, scale: float = 1, faint: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        if bold or scale != 1:
            font = self.font()
            font.setBold(bold)
            font.setPointSizeF(font.pointSizeF() * scale)
            self.setFont(font)
        if faint:
            palette = QPalette()
            colour = self.palette().color(QPalette.ColorRole.WindowText)
            colour.setAlphaF(0.72)
            palette.setColor(QPalette.ColorRole.WindowText, colour)
            palette.setColor(QPalette.ColorRole.Text, colour)
            self.setPalette(palette)
        self.setText(breakable(str(text)))

    def show_text(self, text: object) -> None:
        """Sets the text, and hides the label if the text is empty."""
        self.setText(breakable(str(text)))
        self.setVisible(bool(self.text()))


class NameLabel(Label):
    """A label that, with word wrap off, stays on one line and ends in an ellipsis if the text does not fit."""

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumWidth(1)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.wordWrap():
            super().paintEvent(event)
            return
        with QPainter(self) as painter:
            fitting = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
            painter.drawText(self.rect(), self.alignment(), fitting)


def button(text: str, clicked: Callable[[], object]) -> QPushButton:
    """Makes a button that the Enter key never presses."""
    push_button = QPushButton(text)
    push_button.setAutoDefault(False)
    push_button.setAccessibleName(_without_mnemonic(text))
    push_button.clicked.connect(lambda: clicked())
    return push_button


class OfferButton(QPushButton):
    """A button for an action. If the action would be refused, the button is disabled and its tooltip says why."""

    def __init__(self, text: str, chosen: Callable[[AnyAction], object]) -> None:
        super().__init__(text)
        self.setAutoDefault(False)
        self.setAccessibleName(_without_mnemonic(text))

        def choose() -> None:
            if self.offer.action:
                chosen(self.offer.action)

        self.clicked.connect(choose)
        self.present(Offer())

    def present(self, offer: Offer) -> None:
        self.offer = offer
        enable(self, offer.action is not None, offer.why_not)


def enable(widget: QWidget, is_enabled: bool, why_not: object = None) -> None:
    """Enables or disables the widget. A disabled one gives `why_not` as its tooltip and to screen readers."""
    why = "" if is_enabled else str(why_not or "")
    widget.setEnabled(is_enabled)
    widget.setAccessibleDescription(why)
    widget.setToolTip(as_tooltip(why))


def as_tooltip(text: object) -> str:
    """Escapes the text, because a tooltip renders anything that looks like HTML."""
    return f"<p>{html.escape(str(text))}</p>" if str(text) else ""


def _without_mnemonic(text: str) -> str:
    return re.sub(r"\(&\w\)|&", "", text)


def row(*widgets: QWidget | None) -> QHBoxLayout:
    """Lays the widgets out from left to right. None stands for a space that stretches."""
    layout = QHBoxLayout()
    for widget in widgets:
        if widget is None:
            layout.addStretch()
        else:
            layout.addWidget(widget)
    return layout


_open_windows: set[QWidget] = set()


def present(window: QWidget) -> None:
    """Shows the window in front and gives it the focus, even if it was minimised."""
    window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
    window.show()
    window.raise_()
    window.activateWindow()


def show_menu(parent: QWidget, at: QPoint, entries: Iterable[tuple[object, Callable[[], object] | None]]) -> None:
    """Shows a menu of pairs of a text and a function. An entry without a function is disabled."""
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for text, act in entries:
        entry = menu.addAction(shortened(text, 70).replace("&", "&&"))
        entry.setEnabled(act is not None)
        entry.triggered.connect(lambda _=False, act=act: act())
    if menu.actions():
        menu.popup(at)
    else:
        menu.close()


def label_of(action: AnyAction) -> str:
    return _without_mnemonic(str(action.label))


def _keep_until_closed(window: QWidget) -> None:
    """Keeps a reference to the window, because Python's garbage collector could destroy it on any thread."""
    window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    _open_windows.add(window)
    window.destroyed.connect(lambda: _open_windows.discard(window))


class Window(QWidget):
    """A window that closes on Esc. Unless it is `reusable`, closing destroys it.

    `width` and `height` are in lines of text, so that they follow the user's font.
    """

    def __init__(self, title: str, width: int, height: int, reusable: bool = False) -> None:
        super().__init__()
        self.setWindowTitle(title)
        self.setAccessibleName(title)
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(16, 14, 16, 14)
        self.column.setSpacing(9)
        unit = self.fontMetrics().height()
        self.resize(width * unit, height * unit)
        self.move(self.screen().availableGeometry().center() - self.rect().center())
        QShortcut(QKeySequence(Qt.Key.Key_Escape), self).activated.connect(self.close)
        if not reusable:
            _keep_until_closed(self)


def named(widget: W, name: object) -> W:
    """Gives the widget a name for screen readers, and returns it."""
    widget.setAccessibleName(str(name))
    return widget
