"""Buttons, tick boxes and menus."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from PySide6.QtCore import QPoint, QPointF, QRect, QSize, Qt
from PySide6.QtGui import QColor, QKeySequence, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QCheckBox, QMenu, QPushButton, QSizePolicy, QWidget

from tray_app.model.actions import Tone
from tray_app.model.text import shortened
from tray_app.ui.kit import theme
from tray_app.ui.kit.text import without_mnemonic

_RING = 2  # the room around a button for its focus ring


class Choice(NamedTuple):
    """What a button or a menu entry says and does."""

    text: str
    act: Callable[[], object]
    key: str = ""  # the key of the action that it starts, if it starts one


class ButtonLook(Enum):
    NORMAL = auto()
    PRIMARY = auto()
    LINK = auto()


def _has_keyboard_focus(widget: QWidget) -> bool:
    """Whether the widget has the focus and the user has moved that with the keyboard."""
    return widget.hasFocus() and widget.window().testAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange)


class Button(QPushButton):
    """A button that the Enter key never presses. Without a text it is hidden."""

    def __init__(
        self, text: str = "", act: Callable[[], object] = lambda: None, look: ButtonLook = ButtonLook.NORMAL
    ) -> None:
        super().__init__()
        self._act = act
        self.setAutoDefault(False)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.clicked.connect(lambda: self._act())
        self.set_look(look)
        self.set_text(text)
        if not text:
            self.hide()

    def set_look(self, look: ButtonLook) -> None:
        self.look = look
        self.setFont(theme.font(bold=look is ButtonLook.PRIMARY))
        self.update()

    def set_text(self, text: str) -> None:
        self.setText(text)
        self.setAccessibleName(without_mnemonic(text))
        self.setToolTip(self.shortcut().toString(QKeySequence.SequenceFormat.NativeText))

    def offer(self, choice: Choice | None) -> None:
        """Makes this the button for the choice, or hides it if there is none."""
        if choice:
            self._act = choice.act
            self.set_text(choice.text)
        self.setVisible(choice is not None)

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        width = metrics.horizontalAdvance(without_mnemonic(self.text()))
        if self.look is ButtonLook.LINK:
            return QSize(width + 8, metrics.height() + 6)
        padding = 2 * _RING + metrics.height() * (1 if len(self.text()) == 1 else 3 / 2)
        return QSize(round(width + padding), metrics.height() * 2 + _RING)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def _colours(self) -> tuple[QColor | None, QColor | None, QColor]:
        """Returns the colours of the inside, the outline and the text."""
        if self.look is ButtonLook.LINK:
            return None, None, theme.ink(Tone.ACTIVE)
        if self.look is ButtonLook.PRIMARY:
            return theme.fill(Tone.ACTIVE), None, theme.on_fill(Tone.ACTIVE)
        return theme.surface(), theme.translucent(theme.text(), 0.22), theme.text()

    def paintEvent(self, event: QPaintEvent) -> None:
        inside, outline, ink = self._colours()
        face = self.rect() if self.look is ButtonLook.LINK else self.rect().adjusted(_RING, _RING, -_RING, -_RING)
        with QPainter(self) as painter:
            painter.setOpacity(1 if self.isEnabled() else 0.45)
            theme.draw_box(painter, face, inside, outline, radius=6)
            if self.isEnabled() and (self.underMouse() or self.isDown()):
                theme.draw_box(
                    painter, face, theme.translucent(theme.text(), 0.14 if self.isDown() else 0.06), radius=6
                )
            if _has_keyboard_focus(self):
                theme.draw_focus(painter, self.rect())
            painter.setPen(ink)
            painter.drawText(face, Qt.AlignmentFlag.AlignCenter, without_mnemonic(self.text()))


class MenuButton(Button):
    """A button that opens a menu. `entries` is called each time, so that the menu is up to date."""

    def __init__(
        self, text: str, entries: Callable[[], Iterable[Choice]], look: ButtonLook = ButtonLook.NORMAL
    ) -> None:
        super().__init__(text, lambda: show_menu(self, self.mapToGlobal(self.rect().bottomLeft()), entries()), look)


def draw_tick_box(painter: QPainter, face: QRect, is_ticked: bool) -> None:
    if not is_ticked:
        theme.draw_box(painter, face, theme.surface(), theme.ink(Tone.NEUTRAL), radius=4)
        return
    theme.draw_box(painter, face, theme.fill(Tone.ACTIVE), radius=4)
    corners = ((0.27, 0.53), (0.44, 0.69), (0.74, 0.34))
    points = [QPointF(face.x() + x * face.width(), face.y() + y * face.height()) for x, y in corners]
    painter.setPen(QPen(theme.on_fill(Tone.ACTIVE), 1.8, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
    painter.drawPolyline(points)


class TickBox(QCheckBox):
    """A tick box without a text. Qt's own text cannot wrap, and reads an ampersand as a shortcut key."""

    def __init__(self) -> None:
        super().__init__()
        side = self.fontMetrics().height() + 2 * _RING + 1
        self.setFixedSize(side, side)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def hitButton(self, position: QPoint) -> bool:
        return self.rect().contains(position)

    def paintEvent(self, event: QPaintEvent) -> None:
        face = self.rect().adjusted(_RING, _RING, -_RING, -_RING)
        with QPainter(self) as painter:
            painter.setOpacity(1 if self.isEnabled() else 0.45)
            draw_tick_box(painter, face, self.isChecked())
            if _has_keyboard_focus(self):
                theme.draw_focus(painter, self.rect())


def show_menu(parent: QWidget, at: QPoint, entries: Iterable[Choice]) -> None:
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for choice in entries:
        entry = menu.addAction(shortened(choice.text, 70).replace("&", "&&"))
        entry.triggered.connect(lambda _=False, act=choice.act: act())
    if menu.actions():
        menu.popup(at)
    else:
        menu.close()
