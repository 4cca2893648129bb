"""Windows and layouts."""

from PySide6.QtCore import QCoreApplication, QEvent, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QBoxLayout, QFrame, QHBoxLayout, QLayout, QScrollArea, QVBoxLayout, QWidget

MARGIN = 16
_LAYOUT_DEPTH = 5  # row, card, group, body and scroll area
_open_windows: set[QWidget] = set()


def _fill(layout: QBoxLayout, parts: tuple[QWidget | QLayout | None, ...], stretch: QWidget | QLayout | None) -> None:
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part, int(part is stretch))
        else:
            layout.addWidget(part, int(part is stretch))


def row(*parts: QWidget | QLayout | None, stretch: QWidget | QLayout | None = None, spacing: int = 8) -> QHBoxLayout:
    """Lays the parts out from left to right. `stretch` takes the spare room, and so does None in place of a part."""
    layout = QHBoxLayout()
    layout.setSpacing(spacing)
    _fill(layout, parts, stretch)
    return layout


def column(*parts: QWidget | QLayout | None, stretch: QWidget | QLayout | None = None, spacing: int = 8) -> QVBoxLayout:
    """Lays the parts out from top to bottom, in the same way as `row`."""
    layout = QVBoxLayout()
    layout.setSpacing(spacing)
    _fill(layout, parts, stretch)
    return layout


class Scroller(QScrollArea):
    """A column that scrolls if it is too long."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.body = QWidget()
        self.column = column(spacing=12)
        self._outer = column(self.column, None, spacing=0)
        self.body.setLayout(self._outer)
        self.setWidget(self.body)
        self.verticalScrollBar().rangeChanged.connect(self._leave_room_for_scroll_bar)

    def _leave_room_for_scroll_bar(self, _: int, overflow: int) -> None:
        self.column.setContentsMargins(0, 0, 6 if overflow else 0, 0)

    def settle(self) -> None:
        """Lays out new widgets at once. Qt does that level by level, and would paint squeezed rows in between."""
        self._outer.invalidate()
        for _ in range(_LAYOUT_DEPTH):
            QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)

    def wanted_height(self, width: int) -> int:
        self.settle()
        return self.body.heightForWidth(width) if self.body.hasHeightForWidth() else self.body.sizeHint().height()


def present(window: QWidget) -> None:
    """Shows the window in front and gives it the focus, even if it was minimised."""
    window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
    window.show()
    window.raise_()
    window.activateWindow()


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
        self.column.setContentsMargins(MARGIN, MARGIN, MARGIN, MARGIN)
        self.column.setSpacing(12)
        unit = self.fontMetrics().height()
        available = self.screen().availableGeometry()
        self.resize(min(width * unit, available.width()), min(height * unit, self.tallest))
        self.move(available.center() - self.rect().center())
        QShortcut(QKeySequence(Qt.Key.Key_Escape), self).activated.connect(self.close)
        if not reusable:
            _keep_until_closed(self)

    @property
    def tallest(self) -> int:
        """The greatest height that leaves room on the screen for a title bar."""
        return self.screen().availableGeometry().height() - 44
