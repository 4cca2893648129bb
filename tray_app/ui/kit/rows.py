"""One row of a card."""

from typing import Protocol

from msgspec import Struct
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QFocusEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QWidget

from tray_app.model.actions import LineCounts, Result, Tag, Tone
from tray_app.model.text import tr
from tray_app.ui.kit import icons, theme
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice, MenuButton, TickBox, show_menu
from tray_app.ui.kit.cards import marks
from tray_app.ui.kit.text import Label, NameLabel, named, note_label, without_mnemonic
from tray_app.ui.kit.windows import column, row


class Line(Struct, frozen=True, kw_only=True):
    """What a row shows."""

    key: str
    title: str
    note: str = ""
    icon: str
    tone: Tone = Tone.NEUTRAL
    has_name: bool = True  # Its title only names it, and so may be cut short.
    tags: tuple[Tag, ...] = ()
    line_counts: LineCounts | None = None
    diff: str = ""  # shown below the card while the row is selected
    button: Choice | None = None
    menu: tuple[Choice, ...] = ()
    has_menu_button: bool = False  # Otherwise only a right click or the menu key opens the menu.


class ActionStates(Protocol):
    """Tells how the actions are going, by their keys."""

    under_way: set[str]
    results: dict[str, Result]


class Row(QWidget):
    """An icon, a title with a note, and a button for the next step."""

    selected = Signal()

    def __init__(self, line: Line) -> None:
        super().__init__()
        self.line = line
        self.is_selected = False
        self._shown_marks: object = ((), None)
        self._icon = QLabel()
        self.title = NameLabel()
        self.note = note_label()
        self.button = Button()
        self.more = MenuButton("•••", lambda: self.line.menu, ButtonLook.LINK)
        self.more.setFont(theme.font(0.7))
        self.button.setMinimumWidth(self.fontMetrics().height() * 4)
        self._marks = row(spacing=6)
        texts = column(None, self.title, self.note, None, spacing=0)
        self.setLayout(row(self._icon, texts, self._marks, self.more, self.button, stretch=texts, spacing=10))
        self.setContentsMargins(12, 7, 9, 7)

    def _show_marks(self, line: Line) -> None:
        if (line.tags, line.line_counts) == self._shown_marks:
            return
        self._shown_marks = (line.tags, line.line_counts)
        while item := self._marks.takeAt(0):
            widget = item.widget()
            assert widget
            widget.hide()
            widget.deleteLater()
        for mark in marks(line.tags, line.line_counts):
            self._marks.addWidget(mark)

    def display(self, line: Line, activity: ActionStates) -> None:
        self.line = line
        self.setEnabled(True)
        size = self.fontMetrics().height() + 3
        self._icon.setPixmap(icons.picture(line.icon, theme.ink(line.tone), size, self.devicePixelRatio()))
        self.title.show_name(line.title, line.has_name)
        name = self.title.text().replace("\u200b", "")
        self.setAccessibleName(name)
        needs_focus = bool(line.diff or (line.menu and not (line.button or line.has_menu_button)))
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus if needs_focus else Qt.FocusPolicy.NoFocus)
        self._show_marks(line)
        self.button.offer(line.button)
        self.button.setAccessibleName(f"{without_mnemonic(self.button.text())}: {name}")
        self.more.setVisible(line.has_menu_button and bool(line.menu))
        self.more.setAccessibleName(f"{tr('More')}: {name}")
        self.show_activity(activity)

    def show_activity(self, activity: ActionStates) -> None:
        """Shows in the note that the button's action is running, or how it has ended."""
        key = self.line.button.key if self.line.button else ""
        result = activity.results.get(key)
        if key in activity.under_way:
            note, tone = tr("Working…"), Tone.ACTIVE
        elif result:
            note, tone = str(result.detail), Tone.GOOD if result.outcome.succeeded else Tone.DANGER
        else:
            note, tone = self.line.note, Tone.NEUTRAL
        self.note.show_text(note)
        self.note.set_tone(tone)
        self.button.setEnabled(tone in (Tone.NEUTRAL, Tone.DANGER))

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.selected.emit()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        own_button = [self.line.button] if self.line.button else []
        show_menu(self, event.globalPos(), [*own_button, *self.line.menu])

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.is_selected or self.hasFocus():
            with QPainter(self) as painter:
                theme.draw_box(painter, self.rect().adjusted(3, 3, -3, -2), theme.tint(Tone.ACTIVE), radius=5)


class TickRow(QWidget):
    """A tick box with a title and a note. A click anywhere on the row toggles it."""

    def __init__(self, title: object, note: object = "", *trailing: QWidget) -> None:
        super().__init__()
        self.box = named(TickBox(), title)
        self.box.setAccessibleDescription(str(note))
        title_label = Label(title)
        title_label.setMinimumHeight(self.box.height())
        texts = column(row(title_label, *trailing, stretch=title_label, spacing=6), spacing=0)
        if str(note):
            texts.addWidget(note_label(note))
        self.setLayout(row(column(self.box, None, spacing=0), texts, stretch=texts))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.box.click()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Takes the press, so that the release comes here too."""
