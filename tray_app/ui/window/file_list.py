"""The files of a save, each with a tick box. Those that need no decision share one row. A save can have thousands."""

from PySide6.QtCore import QStringListModel, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent

from tray_app.model.actions import Tag
from tray_app.model.text import plural, printable, tr
from tray_app.ui.kit import theme
from tray_app.ui.window.item_view import Index, Item, ItemView

_MAX_ROWS = 6  # in sight at once


class FileList(ItemView):
    ticks_changed = Signal()
    file_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__(tr("Files"), self._describe)
        self._tags: dict[str, Tag] = {}
        self._paths: list[str] = []
        self._same: list[str] = []
        self._unticked: set[str] = set()
        self._shows_same = False
        self._model = QStringListModel(self)
        self.setModel(self._model)
        self.setUniformRowHeights(True)
        self.selectionModel().currentChanged.connect(lambda: self.file_chosen.emit(self.current))

    @property
    def ticked(self) -> list[str]:
        return [path for path in self._paths if path not in self._unticked]

    @property
    def current(self) -> str | None:
        position = self.currentIndex().row()
        return self._paths[position] if 0 <= position < len(self._paths) else None

    def are_all(self, tag: Tag) -> bool:
        return all(own == tag for own in self._tags.values())

    def display(self, tags: dict[str, Tag], same: list[str]) -> None:
        self._unticked &= tags.keys()
        self._tags = tags
        self._paths = list(tags)
        self._same = same
        self._fill(0)

    def _fill(self, position: int) -> None:
        summary = [str(plural("{n} file is the same", "{n} files are the same", len(self._same)))] if self._same else []
        names = [*self._paths, *summary, *(self._same if self._shows_same else ())]
        self._model.setStringList(list(map(printable, names)))
        self.setFixedHeight(min(len(names), _MAX_ROWS) * max(self.sizeHintForRow(0), 1))
        self.setVisible(bool(names))
        self.setCurrentIndex(self._model.index(position))

    def _describe(self, index: Index) -> Item:
        if index.row() == len(self._paths):
            return Item(f"{index.data()}  {'‹' if self._shows_same else '›'}", is_heading=True)
        if index.row() > len(self._paths):
            return Item(index.data())
        path = self._paths[index.row()]
        return Item(index.data(), tag=self._tags[path], is_ticked=path not in self._unticked)

    def _toggle_current(self) -> None:
        if self.current:
            self._unticked ^= {self.current}
            self.viewport().update()
            self.ticks_changed.emit()
        elif self.currentIndex().row() == len(self._paths):
            self._shows_same = not self._shows_same
            self._fill(len(self._paths))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        is_on_box = event.position().x() < self.fontMetrics().height() * 2.2
        if self.indexAt(event.position().toPoint()).isValid() and (is_on_box or not self.current):
            self._toggle_current()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self._toggle_current()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            theme.draw_box(painter, self.viewport().rect(), theme.surface(), theme.border())
        super().paintEvent(event)
