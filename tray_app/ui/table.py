"""A list with columns, in which each line stands for a value."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from tray_app.model.text import verbatim

T = TypeVar("T")
_LINES_AT_ONCE = 50  # more would stall the UI thread


class Table(QTreeWidget, Generic[T]):
    def __init__(self, *headings: str, icon_of: Callable[[T], QIcon] | None = None) -> None:
        super().__init__()
        self.values: list[T] = []
        self.setHeaderLabels(headings)
        self.setAccessibleName(headings[0])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAlternatingRowColors(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._lines: Iterator[tuple[T, Sequence[object]]] = iter(())
        self._icon_of = icon_of
        self._more = QTimer(self, singleShot=True, interval=10)
        self._more.timeout.connect(self._add_lines)

    def _add_lines(self) -> None:
        lines = list(islice(self._lines, _LINES_AT_ONCE))
        for value, cells in lines:
            item = QTreeWidgetItem([str(verbatim(cell)) for cell in cells])
            if self._icon_of:
                item.setIcon(0, self._icon_of(value))
            self.values.append(value)
            self.addTopLevelItem(item)
        if len(lines) == _LINES_AT_ONCE:
            self._more.start()

    def fill(self, lines: Iterable[tuple[T, Sequence[object]]]) -> None:
        """The first lines appear at once and set the columns' widths."""
        position = max(0, self.currentIndex().row())
        self.values, self._lines = [], iter(lines)
        self.clear()
        self._add_lines()
        for column in range(self.columnCount() - 1):
            self.resizeColumnToContents(column)
            self.setColumnWidth(column, min(self.columnWidth(column) + 12, self.window().width() // 3))
        if item := self.topLevelItem(min(position, len(self.values) - 1)):
            self.setCurrentItem(item)

    @property
    def selected(self) -> T | None:
        position = self.currentIndex().row()
        return self.values[position] if 0 <= position < len(self.values) else None
