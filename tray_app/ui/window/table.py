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


class _Roomy(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return super().sizeHint(option, index).expandedTo(QSize(0, option.fontMetrics.height() * 8 // 5))


class View(QTreeView):
    """Says what would appear in it while it is empty, and has its menu on a right click or the menu key."""

    def __init__(self, name: str, when_empty: str) -> None:
        super().__init__(uniformRowHeights=True, allColumnsShowFocus=True)
        self.setAccessibleName(name)
        self.when_empty = when_empty
        self.setItemDelegate(_Roomy(self))
        self.menu_entries: Callable[[], Iterable[tuple[object, Callable[[], object] | None]]] = list
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.setEditTriggers(QTreeView.EditTrigger.NoEditTriggers)

    def set_widths(self, widths: Sequence[int]) -> None:
        """In lines of text; a column with 0 shares what is left."""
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
    key: object  # by which it stays selected
    value: T
    cells: Sequence[object]
    icon: QIcon | None = None


class Table(View, Generic[T]):
    """Each line stands for a value."""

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

    def fill(self, lines: Iterable[Line[T]], at_first: int = 0) -> None:
        """A line that has gone leaves nothing selected, so that a click cannot hit the one that took its place."""
        had_lines = bool(self.lines)
        key = self.lines[self.currentIndex().row()].key if self.selected is not None else None
        self.lines = list(lines)
        texts = [[str(verbatim(cell)) for cell in line.cells] for line in self.lines]
        shown = (texts, [line.key for line in self.lines])
        if shown != self._shown:
            self._shown = shown
            self._model.setRowCount(len(texts))
            for position, (line, cells) in enumerate(zip(self.lines, texts, strict=True)):
                for column, text in enumerate(cells):
                    item = QStandardItem(line.icon, text) if line.icon and not column else QStandardItem(text)
                    item.setToolTip(as_tooltip(text))
                    self._model.setItem(position, column, item)
            position = next(
                (at for at, line in enumerate(self.lines) if line.key == key), -1 if had_lines else at_first
            )
            self.setCurrentIndex(self._model.index(position, 0))
        self.chosen.emit()

    @property
    def selected(self) -> T | None:
        position = self.currentIndex().row()
        return self.lines[position].value if 0 <= position < len(self.lines) else None
