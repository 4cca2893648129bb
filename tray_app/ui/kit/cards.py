"""The parts that show a status: a header, a banner, a card, and the pills at the end of a row."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QVBoxLayout, QWidget

from tray_app.model.actions import LineCounts, Tag, Tone
from tray_app.ui.kit import icons, theme
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice
from tray_app.ui.kit.text import Label, note_label
from tray_app.ui.kit.windows import column, row

_SIGNS = {
    Tone.NEUTRAL: "dash",
    Tone.ACTIVE: "play",
    Tone.GOOD: "tick",
    Tone.WARNING: "exclamation",
    Tone.DANGER: "exclamation",
}


class _Disc(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.tone = Tone.NEUTRAL
        side = self.fontMetrics().height() * 5 // 2
        self.setFixedSize(side, side)

    def paintEvent(self, event: QPaintEvent) -> None:
        side = self.width()
        sign = icons.picture(_SIGNS[self.tone], theme.on_fill(self.tone), side, self.devicePixelRatio())
        with QPainter(self) as painter:
            theme.draw_box(painter, self.rect(), theme.fill(self.tone), radius=side / 2)
            painter.drawPixmap(0, 0, sign)


class StatusHeader(QWidget):
    """A verdict in large type beside a coloured sign, with a quieter line below."""

    def __init__(self) -> None:
        super().__init__()
        self._disc = _Disc()
        self.title = Label(bold=True, scale=1.2)
        self.about = note_label()
        texts = column(None, self.title, self.about, None, spacing=1)
        self.setLayout(row(column(self._disc, None, spacing=0), texts, stretch=texts, spacing=12))

    def display(self, tone: Tone, title: object, about: object = "") -> None:
        self._disc.tone = tone
        self._disc.update()
        self.title.show_text(title)
        self.about.show_text(about)


class Tinted(QWidget):
    """A box with a pale background in the colour of its tone."""

    tone = Tone.NEUTRAL

    def set_tone(self, tone: Tone) -> None:
        self.tone = tone
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            theme.draw_box(painter, self.rect(), theme.tint(self.tone))


class Banner(Tinted):
    """One important statement, perhaps with the button that deals with it. Without a title it is hidden."""

    def __init__(self) -> None:
        super().__init__()
        self.title = Label(bold=True)
        self.text = Label()
        self.button = Button(look=ButtonLook.PRIMARY)
        texts = column(None, self.title, self.text, None, spacing=1)
        self.setLayout(row(texts, self.button, stretch=texts))
        self.setContentsMargins(12, 9, 9, 9)
        self.hide()

    def display(self, tone: Tone, title: object, text: object = "", choice: Choice | None = None) -> None:
        self.set_tone(tone)
        self.title.show_text(title)
        self.text.show_text(text)
        self.button.offer(choice)
        self.setVisible(bool(self.title.text()))


class Card(QWidget):
    """A column of rows on a raised surface, with a line between each two."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = QVBoxLayout(self)
        self.rows.setContentsMargins(0, 0, 0, 0)
        self.rows.setSpacing(0)

    def paintEvent(self, event: QPaintEvent) -> None:
        items = (self.rows.itemAt(position) for position in range(self.rows.count()))
        tops = [item.geometry().top() for item in items if item and not item.isEmpty()]
        with QPainter(self) as painter:
            theme.draw_box(painter, self.rect(), theme.surface(), theme.border())
            for top in tops[1:]:
                painter.fillRect(1, top, self.width() - 2, 1, theme.border())


def pill_size(text: str) -> QSize:
    metrics = QFontMetrics(theme.font(theme.SMALL))
    return QSize(metrics.horizontalAdvance(text) + 16, metrics.height() + 5)


def draw_pill(painter: QPainter, rect: QRect, tag: Tag) -> None:
    theme.draw_box(painter, rect, theme.tint(tag.tone), radius=rect.height() / 2)
    painter.setFont(theme.font(theme.SMALL))
    painter.setPen(theme.ink(tag.tone))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, str(tag.text))


class _Pill(QLabel):
    def __init__(self, tag: Tag) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self._tag = tag
        self.setText(str(tag.text))
        self.setFixedSize(pill_size(self.text()))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_pill(painter, self.rect(), self._tag)


def _count_label(text: str, tone: Tone) -> Label:
    label = Label(text, tone=tone)
    label.setFont(theme.code_font())
    label.setWordWrap(False)
    return label


def marks(tags: Sequence[Tag], line_counts: LineCounts | None) -> list[QWidget]:
    """Returns the widgets that stand at the end of a row: its pills, and the lines that it adds and removes."""
    widgets: list[QWidget] = [_Pill(tag) for tag in tags]
    if line_counts and line_counts.added:
        widgets.append(_count_label(f"+{line_counts.added}", Tone.GOOD))
    if line_counts and line_counts.removed:
        widgets.append(_count_label(f"−{line_counts.removed}", Tone.DANGER))
    return widgets
