"""The model of the session tree: workspaces with their sessions, and the bin.

It sorts and filters by itself, because a proxy model is too slow.
"""

import itertools
import os
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from PySide6.QtCore import QItemSelection, QSignalBlocker, Qt
from PySide6.QtGui import QIcon, QStandardItem, QStandardItemModel

from tray_app.model.reports import Standing
from tray_app.model.text import Ago, Size, printable, tr
from tray_app.model.views import BinRow, Judgement, SessionRow
from tray_app.ui import icons
from tray_app.ui.widgets import as_tooltip
from tray_app.ui.window.table import Index

Entry = SessionRow | BinRow
_STANDINGS = list(Standing)
_ROLES = frozenset(map(int, (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.DecorationRole, Qt.ItemDataRole.ToolTipRole)))
_DATE_FORMAT = "%Y-%m-%d"
_NAME_COLUMN = 0
_VERDICT_COLUMN = 1
LAST_ACTIVE_COLUMN = 2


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
        self._sort_column = LAST_ACTIVE_COLUMN
        self._is_descending = True
        self.setHorizontalHeaderLabels([tr("Session"), tr("Verdict"), tr("Last active"), tr("Size")])

    def _sort_key(self, row: SessionRow) -> Any:
        judgement = self.judged.get(row.id)
        rank = _STANDINGS.index(judgement.standing) if judgement else len(_STANDINGS)
        return (row.name.casefold(), rank, row.last, row.size)[self._sort_column]

    def arrange(self) -> None:
        """Rebuilds the tree from `rows` and `binned`, filtered by the search words and sorted."""

        def matches(entry: Entry) -> bool:
            return all(word in f"{entry.title} {entry.cwd} {entry.id}".casefold() for word in words)

        words = self.words.casefold().split()
        grouped: dict[str, list[Entry]] = {}
        for row in sorted(filter(matches, self.rows), key=self._sort_key, reverse=self._is_descending):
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

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sort_column = column
        self._is_descending = order == Qt.SortOrder.DescendingOrder
        self.arrange()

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
        last_column = self.columnCount() - 1
        for number, branch in enumerate(self.branches):
            parent = self.index(number, 0)
            if wanted(branch):
                selection.select(parent, self.index(number, last_column))
            for is_wanted, run in itertools.groupby(enumerate(branch.entries), lambda pair: wanted(pair[1])):
                if is_wanted:
                    rows = [position for position, _ in run]
                    selection.select(self.index(rows[0], 0, parent), self.index(rows[-1], last_column, parent))
        return selection

    def _text(self, entry: Branch | Entry, column: int) -> object:
        if isinstance(entry, Branch):
            return "" if column else f"{entry.name} ({len(entry.entries)})"
        if isinstance(entry, BinRow):
            return (entry.title or entry.id, entry.reason_text, Ago(entry.at, _DATE_FORMAT), "")[column]
        judgement = self.judged.get(entry.id)
        if entry.reopens is False:
            verdict: object = tr("Will not reopen")
        else:
            verdict = judgement.standing.text if judgement else "…"
        name = tr("{name} (archived)", name=entry.name) if entry.archived else entry.name
        return (name, verdict, Ago(entry.last, _DATE_FORMAT), Size(entry.size))[column]

    def _tooltip(self, entry: Branch | Entry, column: int) -> object:
        if isinstance(entry, Branch):
            return entry.cwd
        if isinstance(entry, SessionRow) and column == _VERDICT_COLUMN and entry.id in self.judged:
            return self.judged[entry.id].why
        return entry.title

    def _icon(self, entry: Branch | Entry) -> QIcon | None:
        if isinstance(entry, Branch):
            return icons.line("bin" if entry.cwd is None else "folder")
        if isinstance(entry, BinRow):
            return None
        if entry.reopens is False:
            return icons.of_standing(Standing.NEEDS_HANDOFF)
        judgement = self.judged.get(entry.id)
        return icons.of_standing(judgement.standing if judgement else None)

    def data(self, index: Index, role: int = 0) -> object:
        if role not in _ROLES or not index.isValid():
            return None
        entry = self.at(index)
        column = index.column()
        if role == Qt.ItemDataRole.DisplayRole:
            return printable(str(self._text(entry, column)))
        if role == Qt.ItemDataRole.ToolTipRole:
            return as_tooltip(printable(str(self._tooltip(entry, column) or "")))
        return self._icon(entry) if column == _NAME_COLUMN else None
