"""A list with columns, in which each line stands for a value."""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from tray_app.text import verbatim

T = TypeVar("T")


class Table(QTreeWidget, Generic[T]):
    def __init__(self, *headings: str) -> None:
        super().__init__()
        self.values: list[T] = []
        self.setHeaderLabels(headings)
        self.setAccessibleName(headings[0])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAlternatingRowColors(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def fill(self, lines: Iterable[tuple[T, Sequence[object]]]) -> None:
        position = max(0, self.currentIndex().row())
        self.values = []
        self.clear()
        for value, cells in lines:
            self.values.append(value)
            self.addTopLevelItem(QTreeWidgetItem([str(verbatim(cell)) for cell in cells]))
        for column in range(self.columnCount() - 1):
            self.resizeColumnToContents(column)
            self.setColumnWidth(column, min(self.columnWidth(column) + 12, self.window().width() // 3))
        if item := self.topLevelItem(min(position, len(self.values) - 1)):
            self.setCurrentItem(item)

    @property
    def selected(self) -> T | None:
        position = self.currentIndex().row()
        return self.values[position] if 0 <= position < len(self.values) else None
