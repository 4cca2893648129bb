"""Small widgets that treat whatever they are given as plain text."""

import re
import sys
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QPalette, QShortcut
from PySide6.QtWidgets import QHBoxLayout, QLabel, QMessageBox, QPushButton, QVBoxLayout, QWidget

from tray_app.model.text import shortened, tr

_LONG_WORD = re.compile(r"[!-~]{28,}")
# Linux panels and notification daemons read these as markup or as a mnemonic, and differ in how to escape them.
_LOOK_ALIKES = str.maketrans("&<>", "＆‹›")


def breakable(text: str) -> str:
    """A label only wraps between words, so a long path would widen the window."""

    def with_breaks(word: re.Match[str]) -> str:
        return re.sub(r"[/\\]|[^/\\]{24}", "\\g<0>\u200b", word[0])

    return _LONG_WORD.sub(with_breaks, text)


def for_menu(text: object) -> str:
    if sys.platform == "linux":
        return shortened(text, 70).replace("&", "＆").replace("_", "＿")
    return shortened(text, 70).replace("&", "&&")


def for_notification(text: str) -> str:
    return text.translate(_LOOK_ALIKES) if sys.platform == "linux" else text


class Label(QLabel):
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
            palette, colour = QPalette(), self.palette().color(QPalette.ColorRole.WindowText)
            colour.setAlphaF(0.72)
            palette.setColor(QPalette.ColorRole.WindowText, colour)
            palette.setColor(QPalette.ColorRole.Text, colour)
            self.setPalette(palette)
        self.setText(breakable(str(text)))

    def show_text(self, text: object) -> None:
        """Hides itself when there is none."""
        self.setText(breakable(str(text)))
        self.setVisible(bool(self.text()))


def button(text: str, clicked: Callable[[], object]) -> QPushButton:
    """Enter never presses it."""
    made = QPushButton(text)
    made.setAutoDefault(False)
    made.setAccessibleName(re.sub(r"\(&\w\)|&", "", text))
    made.clicked.connect(lambda: clicked())
    return made


def row(*widgets: QWidget | None) -> QHBoxLayout:
    """None stands for the space that stretches."""
    layout = QHBoxLayout()
    for widget in widgets:
        if widget is None:
            layout.addStretch()
        else:
            layout.addWidget(widget)
    return layout


_open: set[QWidget] = set()


def present(window: QWidget) -> None:
    window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
    window.show()
    window.raise_()
    window.activateWindow()


def _keep_until_closed(window: QWidget) -> None:
    """Left to Python's collector, a window could be destroyed on any thread."""
    window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    _open.add(window)
    window.destroyed.connect(lambda: _open.discard(window))


class Window(QWidget):
    """Closes on Esc."""

    def __init__(self, title: str, width: int, height: int, reusable: bool = False) -> None:
        super().__init__()
        self.setWindowTitle(title)
        self.setAccessibleName(title)
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(16, 14, 16, 14)
        self.column.setSpacing(9)
        unit = self.fontMetrics().height()  # sizes are in lines of text, so that they follow the user's font
        self.resize(width * unit, height * unit)
        self.move(self.screen().availableGeometry().center() - self.rect().center())
        QShortcut(QKeySequence(Qt.Key.Key_Escape), self).activated.connect(self.close)
        if not reusable:
            _keep_until_closed(self)

    def refresh(self) -> None:
        """Called whenever it is opened or raised."""


def tell(text: object) -> None:
    box = QMessageBox(QMessageBox.Icon.Information, "Closeout", breakable(str(text)))
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint)  # or it would open behind the popup
    box.setModal(False)  # a held quit must be able to come to the front
    box.setEscapeButton(box.addButton(tr("&Close"), QMessageBox.ButtonRole.RejectRole))
    _keep_until_closed(box)
    present(box)
