"""The model of the session tree: workspaces with their sessions, and the bin.

It filters by itself, because a proxy model is too slow.
"""

import itertools
import os
from collections.abc import Callable

from msgspec import Struct
from PySide6.QtCore import QItemSelection, QSignalBlocker, Qt
from PySide6.QtGui import QStandardItem, QStandardItemModel

from tray_app.model.actions import Tag, Tone
from tray_app.model.text import Ago, Size, msg, printable, tr
from tray_app.model.views import BinRow, Judgement, SessionRow
from tray_app.ui.kit.text import as_tooltip
from tray_app.ui.window.item_view import Index, Item

Entry = SessionRow | BinRow
_ROLES = frozenset(
    map(int, (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleDescriptionRole))
)
_DATE_FORMAT = "%Y-%m-%d"
_LARGE = 1 << 20  # Only a log of this size or more has its size in the list.


class Branch(Struct, eq=False):
    """A top-level row, which is a workspace with its sessions or the bin with its entries."""

    cwd: str | None  # None for the bin
    entries: list[Entry]

    @property
    def name(self) -> str:
        if self.cwd is None:
            return tr("Bin")
        folder_name = os.path.basename(self.cwd.rstrip("/\\"))
        return printable(folder_name or self.cwd or "?")


class SessionsModel(QStandardItemModel):
    """The tree of sessions.

    Qt holds only its shape, with empty cells, so that laying out thousands of rows runs no Python. `data` fills the
    cells.
    """

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[SessionRow] = []
        self.binned: list[BinRow] = []
        self.judged: dict[str, Judgement] = {}
        self.branches: list[Branch] = []
        self.words = ""
        self.setColumnCount(1)

    def arrange(self) -> None:
        """Rebuilds the tree from `rows` and `binned`, filtered by the search words, the newest first."""

        def matches(entry: Entry) -> bool:
            return all(word in f"{entry.title} {entry.cwd} {entry.id}".casefold() for word in words)

        words = self.words.casefold().split()
        grouped: dict[str, list[Entry]] = {}
        for row in sorted(filter(matches, self.rows), key=lambda row: row.last, reverse=True):
            grouped.setdefault(row.cwd or "", []).append(row)
        binned: list[Entry] = list(filter(matches, self.binned))
        self.beginResetModel()
        self.branches = [Branch(cwd, entries) for cwd, entries in grouped.items()]
        if binned:
            self.branches.append(Branch(cwd=None, entries=binned))
        with QSignalBlocker(self):
            self.setRowCount(0)
            for branch in self.branches:
                self.appendRow(QStandardItem(len(branch.entries), self.columnCount()))
        self.endResetModel()

    def at(self, index: Index) -> Branch | Entry:
        parent = index.parent()
        return self.branches[parent.row()].entries[index.row()] if parent.isValid() else self.branches[index.row()]

    # The next two methods work on ranges of rows. Qt's work for a selection grows with the number of ranges, and
    # Python's with the number of indexes.

    def within(self, selection: QItemSelection) -> list[Branch | Entry]:
        """Returns the selected branches and entries, each of them once."""
        selected: list[Branch | Entry] = []
        for number in range(selection.size()):
            row_range = selection.at(number)
            parent = row_range.parent()
            siblings = self.branches[parent.row()].entries if parent.isValid() else self.branches
            selected += siblings[row_range.top() : row_range.bottom() + 1]
        return list({id(entry): entry for entry in selected}.values())

    def selection_of(self, wanted: Callable[[Branch | Entry], bool]) -> QItemSelection:
        """Returns a selection of the branches and entries that `wanted` accepts."""
        selection = QItemSelection()
        for number, branch in enumerate(self.branches):
            parent = self.index(number, 0)
            if wanted(branch):
                selection.select(parent, parent)
            for is_wanted, run in itertools.groupby(enumerate(branch.entries), lambda pair: wanted(pair[1])):
                if is_wanted:
                    rows = [position for position, _ in run]
                    selection.select(self.index(rows[0], 0, parent), self.index(rows[-1], 0, parent))
        return selection

    def _tag(self, row: SessionRow) -> Tag | None:
        if row.reopens is False:
            return Tag(msg("Will not reopen"), Tone.DANGER)
        judgement = self.judged.get(row.id)
        return judgement.tag if judgement else None

    def describe(self, index: Index) -> Item:
        entry = self.at(index)
        if isinstance(entry, Branch):
            return Item(entry.name, is_heading=True)
        if isinstance(entry, BinRow):
            note = f"{printable(os.path.basename(entry.cwd or '?'))} · {Ago(entry.at, _DATE_FORMAT)}"
            return Item(printable(entry.title or entry.id), note, Tag(entry.reason_text))
        notes: list[object] = [Ago(entry.last, _DATE_FORMAT)]
        if entry.archived:
            notes.append(tr("archived"))
        if entry.size >= _LARGE:
            notes.append(Size(entry.size))
        return Item(printable(entry.name), " · ".join(map(str, notes)), self._tag(entry))

    def data(self, index: Index, role: int = 0) -> object:
        if role not in _ROLES or not index.isValid():
            return None
        item = self.describe(index)
        if role == Qt.ItemDataRole.DisplayRole:
            return item.title
        if role == Qt.ItemDataRole.AccessibleDescriptionRole:
            return f"{item.tag.text if item.tag else ''} {item.note}"
        entry = self.at(index)
        return as_tooltip(printable(entry.cwd or "") if isinstance(entry, Branch) else item.title)
