"""Workspaces with their sessions, and the bin. It sorts and filters by itself, since a proxy model is too slow."""

import itertools
import os
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from PySide6.QtCore import QItemSelection, QSignalBlocker, Qt
from PySide6.QtGui import QStandardItem, QStandardItemModel

from tray_app.model.reports import Standing
from tray_app.model.text import Ago, Size, printable, tr
from tray_app.model.views import BinRow, Judgement, SessionRow
from tray_app.ui import icons
from tray_app.ui.widgets import as_tooltip
from tray_app.ui.window.table import Index

Entry = SessionRow | BinRow
_STANDINGS = list(Standing)
_ROLES = frozenset(map(int, (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.DecorationRole, Qt.ItemDataRole.ToolTipRole)))
_DAY = "%Y-%m-%d"


class Branch(Struct, eq=False):
    cwd: str | None  # None for the bin
    entries: list[Entry]

    @property
    def name(self) -> str:
        return tr("Bin") if self.cwd is None else printable(os.path.basename(self.cwd.rstrip("/\\")) or self.cwd or "?")


class SessionsModel(QStandardItemModel):
    """Qt keeps the shape, with empty cells, so that laying out thousands of rows runs no Python. `data` fills them."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[SessionRow] = []
        self.binned: list[BinRow] = []
        self.judged: dict[str, Judgement] = {}
        self.branches: list[Branch] = []
        self.words = ""
        self._column = 2
        self._is_descending = True
        self.setHorizontalHeaderLabels([tr("Session"), tr("Verdict"), tr("Last active"), tr("Size")])

    def _sort_key(self, row: SessionRow) -> Any:
        judged = self.judged.get(row.id)
        rank = _STANDINGS.index(judged.standing) if judged else len(_STANDINGS)
        return (row.name.casefold(), rank, row.last, row.size)[self._column]

    def arrange(self) -> None:
        def matches(entry: Entry) -> bool:
            return all(word in f"{entry.title} {entry.cwd} {entry.id}".casefold() for word in words)

        words = self.words.casefold().split()
        grouped = dict[str, list[Entry]]()
        for row in sorted(filter(matches, self.rows), key=self._sort_key, reverse=self._is_descending):
            grouped.setdefault(row.cwd or "", []).append(row)
        binned: list[Entry] = list(filter(matches, self.binned))
        self.beginResetModel()
        self.branches = [*itertools.starmap(Branch, grouped.items()), *[Branch(None, binned)] * bool(binned)]
        with QSignalBlocker(self):
            self.setRowCount(0)
            for branch in self.branches:
                self.appendRow(QStandardItem(len(branch.entries), self.columnCount()))
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._column = column
        self._is_descending = order == Qt.SortOrder.DescendingOrder
        self.arrange()

    def at(self, index: Index) -> Branch | Entry:
        above = index.parent()
        return self.branches[above.row()].entries[index.row()] if above.isValid() else self.branches[index.row()]

    # These two go by ranges: Qt's work for a selection grows with their number, and Python's with each index.

    def within(self, selection: QItemSelection) -> list[Branch | Entry]:
        found: list[Branch | Entry] = []
        for part in (selection.at(number) for number in range(selection.size())):
            above = part.parent()
            siblings = self.branches[above.row()].entries if above.isValid() else self.branches
            found += siblings[part.top() : part.bottom() + 1]
        return list({id(entry): entry for entry in found}.values())

    def selection_of(self, wanted: Callable[[Branch | Entry], bool]) -> QItemSelection:
        selection = QItemSelection()
        last = self.columnCount() - 1
        for number, branch in enumerate(self.branches):
            above = self.index(number, 0)
            if wanted(branch):
                selection.select(above, self.index(number, last))
            for is_wanted, run in itertools.groupby(enumerate(branch.entries), lambda pair: wanted(pair[1])):
                if is_wanted and (rows := [at for at, _ in run]):
                    selection.select(self.index(rows[0], 0, above), self.index(rows[-1], last, above))
        return selection

    def _text(self, entry: Branch | Entry, column: int) -> object:
        if isinstance(entry, Branch):
            return "" if column else f"{entry.name} ({len(entry.entries)})"
        if isinstance(entry, BinRow):
            return (entry.title or entry.id, entry.reason_text, Ago(entry.at, _DAY), "")[column]
        judged = self.judged.get(entry.id)
        verdict = tr("Will not reopen") if entry.reopens is False else judged.standing.text if judged else "…"
        return (
            tr("{name} (archived)", name=entry.name) if entry.archived else entry.name,
            verdict,
            Ago(entry.last, _DAY),
            Size(entry.size),
        )[column]

    def data(self, index: Index, role: int = 0) -> object:
        if role not in _ROLES or not index.isValid():
            return None
        if role == Qt.ItemDataRole.DisplayRole:
            return printable(str(self._text(self.at(index), index.column())))
        entry = self.at(index)
        judged = self.judged.get(entry.id) if isinstance(entry, SessionRow) else None
        if role == Qt.ItemDataRole.ToolTipRole:
            whole = (
                entry.cwd
                if isinstance(entry, Branch)
                else judged.why
                if judged and index.column() == 1
                else entry.title
            )
            return as_tooltip(printable(str(whole or "")))
        if isinstance(entry, Branch):
            return None if index.column() else icons.line("bin" if entry.cwd is None else "folder")
        if isinstance(entry, SessionRow) and not index.column():
            return icons.of_standing(
                Standing.NEEDS_HANDOFF if entry.reopens is False else judged.standing if judged else None
            )
        return None
