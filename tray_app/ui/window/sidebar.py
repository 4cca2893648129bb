"""The list of pages. In a narrow window it shows only their icons."""

from collections import Counter

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QStandardItem, QStandardItemModel

from tray_app.model.actions import Tag, Tone
from tray_app.model.findings import Topic
from tray_app.model.state import State
from tray_app.model.text import tr, verbatim
from tray_app.model.things import Section, TrayRow
from tray_app.ui.window.item_view import Index, Item, ItemView

_ICONS = {
    "sessions": "session",
    "saved": "branch",
    "running": "server",
    "startup": "restart",
    "plugins": "plugin",
    "settings": "settings",
}
PAGE_NAMES = list(_ICONS)


def title_of(name: str) -> str:
    return {
        "sessions": tr("Sessions"),
        "saved": tr("Saved work"),
        "running": tr("Running"),
        "startup": tr("Startup"),
        "plugins": tr("Plugins"),
        "settings": tr("Settings"),
    }[name]


def shortcut_of(name: str) -> QKeySequence:
    return QKeySequence(f"Ctrl+{PAGE_NAMES.index(name) + 1}")


def _page_of(thing: TrayRow) -> str:
    """Returns the name of the page on which the user can deal with this thing."""
    first = thing.findings[0]
    if thing.section is Section.LEFT:
        return "running"
    if first.owner:
        return "sessions"
    return "plugins" if first.kind.topic is Topic.TRIALS else "startup"


class Sidebar(ItemView):
    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__(tr("Pages"), self._describe)
        self._counts: Counter[str] = Counter()
        self._is_narrow = False
        model = QStandardItemModel(self)
        for name in PAGE_NAMES:
            item = QStandardItem(title_of(name))
            keys = shortcut_of(name).toString(QKeySequence.SequenceFormat.NativeText)
            item.setData(f"{item.text()} ({keys})", Qt.ItemDataRole.ToolTipRole)
            model.appendRow(item)
        self.setModel(model)
        self.selectionModel().currentChanged.connect(lambda index: self.chosen.emit(PAGE_NAMES[index.row()]))

    def _describe(self, index: Index) -> Item:
        name = PAGE_NAMES[index.row()]
        count = self._counts[name]
        tag = Tag(verbatim(count), Tone.WARNING) if count else None
        return Item("" if self._is_narrow else title_of(name), tag=tag, icon=_ICONS[name])

    def set_narrow(self, is_narrow: bool) -> None:
        self._is_narrow = is_narrow
        unit = self.fontMetrics().height()
        self.setFixedWidth(unit + 21 if is_narrow else unit * 10)

    def select(self, name: str) -> None:
        self.setCurrentIndex(self.model().index(PAGE_NAMES.index(name), 0))

    def display(self, state: State) -> None:
        self._counts = Counter(_page_of(thing) for thing in state.things if thing.is_counted)
        self.viewport().update()
