"""Lists with columns, on Qt's model and view."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

from msgspec import Struct
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QIcon, QPainter, QPaintEvent, QStandardItem, QStandardItemModel
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTreeView

from tray_app.model.text import verbatim
from tray_app.ui.widgets import as_tooltip, show_menu

T = TypeVar("T")
Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()


class _TallRowDelegate(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return super().sizeHint(option, index).expandedTo(QSize(0, option.fontMetrics.height() * 8 // 5))


class View(QTreeView):
    """A tree view that shows a hint while it is empty, and a menu on a right click or the menu key."""

    def __init__(self, name: str, when_empty: str) -> None:
        super().__init__(uniformRowHeights=True, allColumnsShowFocus=True)
        self.setAccessibleName(name)
        self.when_empty = when_empty
        self.setItemDelegate(_TallRowDelegate(self))
        self.menu_entries: Callable[[], Iterable[tuple[object, Callable[[], object] | None]]] = list
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.setEditTriggers(QTreeView.EditTrigger.NoEditTriggers)

    def set_widths(self, widths: Sequence[int]) -> None:
        """Sets the columns' widths, in lines of text. Columns with a width of 0 share the space that is left."""
        self.header().setStretchLastSection(False)
        for column, width in enumerate(widths):
            self.setColumnWidth(column, width * self.fontMetrics().height())
            if not width:
                self.header().setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        show_menu(self, event.globalPos(), self.menu_entries())

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.model().rowCount():
            with QPainter(self.viewport()) as painter:
                painter.setOpacity(0.65)
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect().adjusted(24, 4, -24, -4), flags, self.when_empty)


class Line(Struct, Generic[T], frozen=True):
    key: object  # identifies the line, so that it stays selected when the table is filled again
    value: T
    cells: Sequence[object]
    icon: QIcon | None = None


class Table(View, Generic[T]):
    """A flat table in which each line stands for a value. `columns` maps each heading to its width."""

    chosen = Signal()

    def __init__(self, columns: dict[str, int], when_empty: str) -> None:
        super().__init__(next(iter(columns)), when_empty)
        self.lines: list[Line[T]] = []
        self._shown: object = None
        self._model = QStandardItemModel(0, len(columns), self)
        self._model.setHorizontalHeaderLabels(list(columns))
        self.setModel(self._model)
        self.setRootIsDecorated(False)
        self.set_widths(list(columns.values()))
        self.selectionModel().currentChanged.connect(lambda: self.chosen.emit())

    def fill(self, lines: Iterable[Line[T]], initial_row: int = 0) -> None:
        """Replaces the lines and keeps the selection. If the table was empty, the line `initial_row` is selected.

        If the selected line has gone, nothing is selected, so that a click cannot hit the line that took its place.
        """
        had_lines = bool(self.lines)
        selected_key = self.lines[self.currentIndex().row()].key if self.selected is not None else None
        self.lines = list(lines)
        texts = [[str(verbatim(cell)) for cell in line.cells] for line in self.lines]
        keys = [line.key for line in self.lines]
        content = (texts, keys)
        if content != self._shown:
            self._shown = content
            self._set_cells(texts)
            position = -1 if had_lines else initial_row
            if selected_key in keys:
                position = keys.index(selected_key)
            self.setCurrentIndex(self._model.index(position, 0))
        self.chosen.emit()

    def _set_cells(self, texts: list[list[str]]) -> None:
        self._model.setRowCount(len(texts))
        for position, (line, cells) in enumerate(zip(self.lines, texts, strict=True)):
            for column, text in enumerate(cells):
                item = QStandardItem(line.icon, text) if line.icon and column == 0 else QStandardItem(text)
                item.setToolTip(as_tooltip(text))
                self._model.setItem(position, column, item)

    @property
    def selected(self) -> T | None:
        position = self.currentIndex().row()
        return self.lines[position].value if 0 <= position < len(self.lines) else None
