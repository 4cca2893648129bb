"""The lists of the main window, on Qt's model and view. An item has a title, and perhaps an icon, a note and a pill."""

from collections.abc import Callable, Iterable

from msgspec import Struct
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor, QContextMenuEvent, QFont, QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QFrame, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeView, QWidget

from tray_app.model.actions import Tag, Tone
from tray_app.ui.kit import icons, theme
from tray_app.ui.kit.buttons import Choice, draw_tick_box, show_menu
from tray_app.ui.kit.cards import draw_pill, pill_size

Index = QModelIndex | QPersistentModelIndex
_PADDING = 9


class Item(Struct, frozen=True):
    title: str
    note: str = ""
    tag: Tag | None = None
    icon: str = ""
    is_heading: bool = False
    is_ticked: bool | None = None  # None where it has no tick box


def _draw_text(painter: QPainter, rect: QRect, text: str, font: QFont, colour: QColor) -> None:
    painter.setFont(font)
    painter.setPen(colour)
    fitting = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
    painter.drawText(rect, Qt.AlignmentFlag.AlignVCenter, fitting)


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: "ItemView") -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        lines = 3 if self._view.describe(index).note else 2
        return QSize(1, option.fontMetrics.height() * lines + 3)

    def _draw_background(self, painter: QPainter, option: QStyleOptionViewItem, rect: QRect) -> None:
        if option.state & QStyle.StateFlag.State_Selected:
            theme.draw_box(painter, rect, theme.tint(Tone.ACTIVE), radius=6)
        is_by_keyboard = self._view.window().testAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange)
        if option.state & QStyle.StateFlag.State_HasFocus and is_by_keyboard:
            theme.draw_focus(painter, rect)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        item = self._view.describe(index)
        unit = option.fontMetrics.height()
        painter.save()
        self._draw_background(painter, option, option.rect.adjusted(0, 1, 0, -1))
        area = option.rect.adjusted(_PADDING, 0, -_PADDING, 0)
        if item.is_ticked is not None:
            draw_tick_box(
                painter, QRect(area.left(), area.center().y() - unit // 2, unit + 1, unit + 1), item.is_ticked
            )
            area.setLeft(area.left() + unit + 10)
        if item.icon:
            size = unit + 3
            # Where there is no room for a title or a pill, the icon takes the pill's colour.
            colour = theme.ink(item.tag.tone if item.tag and not item.title else Tone.NEUTRAL)
            picture = icons.picture(item.icon, colour, size, self._view.devicePixelRatio())
            painter.drawPixmap(area.left(), area.center().y() - size // 2 + 1, picture)
            area.setLeft(area.left() + size + 8)
        title_area = QRect(area.left(), area.center().y() - (unit if item.note else unit // 2), area.width(), unit + 2)
        second_line = title_area.translated(0, unit + 2) if item.note else title_area
        if item.tag and item.title:
            pill = QRect(area.topLeft(), pill_size(str(item.tag.text)))
            pill.moveCenter(second_line.center())
            pill.moveRight(area.right())
            draw_pill(painter, pill, item.tag)
            second_line.setRight(pill.left() - 4)
        if item.is_heading:
            _draw_text(painter, title_area, item.title, theme.font(theme.SMALL, bold=True), theme.ink(Tone.NEUTRAL))
        else:
            _draw_text(painter, title_area, item.title, theme.font(), theme.text())
        if item.note:
            _draw_text(painter, second_line, item.note, theme.font(theme.SMALL), theme.ink(Tone.NEUTRAL))
        painter.restore()


class ItemView(QTreeView):
    """Shows a hint while it is empty, and a menu on a right click or the menu key."""

    def __init__(self, name: str, describe: Callable[[Index], Item], when_empty: str = "") -> None:
        super().__init__(headerHidden=True, indentation=0, rootIsDecorated=False)
        self.describe = describe
        self.when_empty = when_empty
        self.menu_entries: Callable[[], Iterable[Choice]] = list
        self.setAccessibleName(name)
        self.setItemDelegate(_Delegate(self))
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QTreeView.ScrollMode.ScrollPerItem)  # Otherwise Qt would measure every row.
        self.setEditTriggers(QTreeView.EditTrigger.NoEditTriggers)
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.Base, Qt.GlobalColor.transparent)
        self.setPalette(palette)

    def drawRow(self, painter: QPainter, options: QStyleOptionViewItem, index: Index) -> None:
        """Leaves out the style's own background for a selected row."""
        option = QStyleOptionViewItem(options)
        option.rect = self.visualRect(index)
        option.state &= ~QStyle.StateFlag.State_HasFocus
        if self.selectionModel().isSelected(index):
            option.state |= QStyle.StateFlag.State_Selected
        if self.hasFocus() and index == self.currentIndex():
            option.state |= QStyle.StateFlag.State_HasFocus
        self.itemDelegate().paint(painter, option, index)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        show_menu(self, event.globalPos(), self.menu_entries())

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.model().rowCount():
            with QPainter(self.viewport()) as painter:
                painter.setPen(theme.ink(Tone.NEUTRAL))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect().adjusted(16, 4, -16, -4), flags, self.when_empty)


class ListPane(QWidget):
    """The raised column that holds a page's list, to the left of the details."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedWidth(self.fontMetrics().height() * 19)
        self.setContentsMargins(8, 10, 8, 8)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.surface())
            painter.fillRect(self.width() - 1, 0, 1, self.height(), theme.border())
