"""Every workspace and session, and the bin."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QItemSelectionModel, QPoint, QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFileDialog, QLineEdit, QSplitter, QVBoxLayout, QWidget

from tray_app.model.actions import AnyAction
from tray_app.model.options import SessionOptions
from tray_app.model.pages import OpenPath, Page, SessionPage
from tray_app.model.reports import Standing
from tray_app.model.text import first_few, msg, plural, printable, tr
from tray_app.model.views import BinListing, BinRow, Judgement, Offer, SessionList, SessionRow
from tray_app.ui import icons
from tray_app.ui.context import WindowContext
from tray_app.ui.widgets import button, enable, named, row
from tray_app.ui.window.page import PageView
from tray_app.ui.window.session_detail import SessionDetail
from tray_app.ui.window.sessions_model import Branch, Entry, SessionsModel
from tray_app.ui.window.table import ROOT, View
from tray_app.ui.window.verdicts import Verdicts

TIDY_AFTER_DAYS = 7


def _key(entry: Branch | Entry) -> str | None:
    return entry.cwd if isinstance(entry, Branch) else entry.id


def _search_field() -> QLineEdit:
    """Qt's own clear button would load the desktop's icon theme, which takes longer than all the rest of the page."""
    field = named(QLineEdit(placeholderText=tr("Search")), tr("Search"))
    clear = field.addAction(icons.line("cross"), QLineEdit.ActionPosition.TrailingPosition)
    clear.setText(tr("Clear"))
    clear.setVisible(False)
    clear.triggered.connect(field.clear)
    field.textChanged.connect(lambda words: clear.setVisible(bool(words)))
    return field


class SessionsView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.model = SessionsModel()
        self.verdicts = Verdicts(context.service, self.bar.tell)
        self._wanted: SessionPage | None = None
        self._kept: list[str | None] = []
        self.search = _search_field()
        self.tree = View(tr("Sessions"), tr("Reading…"))
        self.tree.setModel(self.model)
        self.tree.set_widths((0, 8, 7, 5))
        self.tree.setIndentation(self.fontMetrics().height())
        self.tree.setSelectionMode(View.SelectionMode.ExtendedSelection)
        self.tree.header().setSortIndicator(2, Qt.SortOrder.DescendingOrder)
        self.tree.setSortingEnabled(True)
        self.tree.menu_entries = self._menu_entries
        self.detail = SessionDetail(context, self.bar)
        self.tidy = button(
            tr("&Tidy up…"), lambda: self._request(partial(context.service.delete_sessions, (), TIDY_AFTER_DAYS))
        )
        self.restore = button(tr("&Put back"), self._restore)
        self.empty = button(tr("&Empty the bin…"), lambda: self._request(context.service.empty_bin))
        self.others = button(tr("Check &a folder…"), self._browse)
        self.others.setToolTip(tr("Check what has changed in a folder that no session names"))
        left = QWidget()
        splitter = QSplitter(childrenCollapsible=False)
        column = QVBoxLayout(left)
        column.setContentsMargins(0, 0, 4, 0)
        column.addWidget(self.search)
        column.addWidget(self.tree)
        column.addLayout(row(self.tidy, self.restore, self.empty, None, self.others))
        splitter.addWidget(left)
        splitter.addWidget(self.detail)
        splitter.setSizes([14_000, 10_000])
        self.column.addWidget(splitter, 1)
        self.column.addWidget(self.bar)
        self._settling = QTimer(self, singleShot=True, interval=60)  # an arrow key that is held down checks nothing
        self._settling.timeout.connect(self._selection_changed)
        self.search.textChanged.connect(self._searched)
        self.tree.selectionModel().selectionChanged.connect(lambda: self._settling.start())
        self.tree.verticalScrollBar().valueChanged.connect(self._note_sight)
        self.tree.expanded.connect(self._note_sight)
        self.model.modelAboutToBeReset.connect(self._keep_selection)
        self.model.modelReset.connect(self._arranged)
        self.verdicts.arrived.connect(self._judged)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(self.search.setFocus)
        QShortcut(
            QKeySequence.StandardKey.Delete, self.tree, context=Qt.ShortcutContext.WidgetShortcut
        ).activated.connect(self.detail.delete.click)
        self._selection_changed()
        self._count_tidy()

    @property
    def selected(self) -> list[Branch | Entry]:
        return self.model.within(self.tree.selectionModel().selection())

    def enter(self, page: Page) -> None:
        self._wanted = page if isinstance(page, SessionPage) and page != SessionPage() else None
        if self._wanted:
            self.search.clear()
        self.tree.setFocus()
        QTimer.singleShot(0 if self.isVisible() else 100, self, self.refresh)  # reading would delay the first paint

    def leave(self) -> None:
        self.verdicts.stop()

    def refresh(self) -> None:
        self.verdicts.stop()
        self.read(lambda: (self.context.service.bin(), self.context.service.session_rows()), self._listed)

    def _listed(self, found: tuple[BinListing, SessionList]) -> None:
        self.model.binned = found[0].bin
        self.model.rows = found[1].sessions
        self.model.judged = {}
        self.tree.when_empty = tr("No sessions here. Each of DSH's sessions appears under its workspace.")
        self.model.arrange()
        for problem in first_few([*found[1].skipped, *found[0].skipped], 3):
            self.bar.tell(problem)
        if self.isVisible():
            self.verdicts.start([row.id for row in self.model.rows])
        self._count_tidy()

    def _searched(self, words: str) -> None:
        self.model.words = words
        self.model.arrange()

    def _keep_selection(self) -> None:
        self._kept = list(map(_key, self.selected))

    def _arranged(self) -> None:
        def is_wanted(entry: Branch | Entry) -> bool:
            if wanted is None or wanted.session:
                return _key(entry) in kept
            return isinstance(entry, Branch) and entry.cwd is not None and Path(entry.cwd) == wanted.folder

        wanted = self._wanted if self.model.rows else None
        kept = {wanted.session} if wanted else set(self._kept)
        self._wanted = None if wanted else self._wanted
        with QSignalBlocker(self.tree):  # it would report every row as expanded
            self.tree.expandAll()
        for number in range(len(self.model.branches)):
            self.tree.setFirstColumnSpanned(number, ROOT, True)
        selection = self.model.selection_of(is_wanted)
        if not selection.isEmpty():
            first = selection.first().topLeft()
            self.tree.setCurrentIndex(first)
            self.tree.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
            self.tree.scrollTo(first, View.ScrollHint.PositionAtCenter if wanted else View.ScrollHint.EnsureVisible)
        self._note_sight()
        self._settling.start()

    def _note_sight(self) -> None:
        index = self.tree.indexAt(QPoint(1, 1))
        ids = []
        while index.isValid() and self.tree.visualRect(index).top() < self.tree.viewport().height():
            entry = self.model.at(index)
            ids += [entry.id] if isinstance(entry, SessionRow) else []
            index = self.tree.indexBelow(index)
        self.verdicts.in_sight = ids

    def _judged(self, judgements: list[Judgement]) -> None:
        self.model.judged |= {judgement.id: judgement for judgement in judgements}
        if not set(self.verdicts.in_sight).isdisjoint(judgement.id for judgement in judgements):
            self.tree.viewport().update()
        self._count_tidy()
        chosen = self.selected
        if len(chosen) > 1 or any(isinstance(entry, Branch) for entry in chosen):
            self._selection_changed()

    def _count_tidy(self) -> None:
        before = (time.time() - TIDY_AFTER_DAYS * 86400) * 1000
        judged = self.model.judged
        count = sum(row.last < before and row.id in judged and judged[row.id].is_tidy for row in self.model.rows)
        text = plural("&Tidy up {n} safe session…", "&Tidy up {n} safe sessions…", count) if count else msg("&Tidy up…")
        self.tidy.setText(str(text))
        enable(
            self.tidy, bool(count), tr("No session is safe to delete and older than {days} days", days=TIDY_AFTER_DAYS)
        )

    def _selection_changed(self) -> None:
        chosen = self.selected
        entries = [it for entry in chosen for it in (entry.entries if isinstance(entry, Branch) else [entry])]
        binned = [it for it in entries if isinstance(it, BinRow)]
        rows = [it for it in entries if isinstance(it, SessionRow)]
        for widget in (self.restore, self.empty):
            widget.setVisible(bool(binned))
        for widget in (self.tidy, self.others):
            widget.setVisible(not binned)
        if binned:
            note = tr("Put back, it is as it was. Only emptying the bin destroys anything.")
            self.detail.say(
                plural("{n} item selected in the bin", "{n} items selected in the bin", len(binned)), note, icon="bin"
            )
        elif len(chosen) == 1 and isinstance(row := chosen[0], SessionRow):
            self.detail.check(SessionOptions(Path(row.cwd or ""), row.id, True), printable(row.name))
        elif rows:
            self._show_several(list({row.id: row for row in rows}))
        else:
            self.detail.say(tr("Select a session"), tr("Here you see whether it can go, and what it would take along."))

    def _show_several(self, ids: list[str]) -> None:
        judged = [self.model.judged[name] for name in ids if name in self.model.judged]
        free = [judgement.id for judgement in judged if judgement.standing is Standing.CAN_GO]
        title = plural(
            "{free} of {n} session can be deleted", "{free} of {n} sessions can be deleted", len(ids), free=len(free)
        )
        is_known = len(judged) == len(ids)
        self.detail.say(
            title if is_known else tr("Checking…"),
            tr("Any of them can be archived. Select one to see why."),
            icon="folder",
        )
        why_not = msg("None of them is safe to delete") if is_known else msg("Checking…")
        self.detail.delete.present(
            Offer(self.context.service.delete_sessions(free) if free and is_known else None, why_not)
        )

    def _request(self, make: Callable[[], AnyAction], has_consent: bool = False) -> None:
        self.context.performer.request(make, self.bar, has_consent=has_consent)

    def _restore(self) -> None:
        entries = (it for entry in self.selected for it in (entry.entries if isinstance(entry, Branch) else [entry]))
        rows = [it for it in entries if isinstance(it, BinRow)]
        replaces_a_log = any(row.reason in ("repaired", "replaced") for row in rows)
        names = [row.path.name for row in rows]
        self._request(partial(self.context.service.restore_sessions, names), has_consent=not replaces_a_log)

    def _menu_entries(self) -> Iterator[tuple[str, Callable[[], object] | None]]:
        for it in (self.restore, self.empty) if self.restore.isVisible() else self.detail.buttons:
            yield it.accessibleName(), it.click if it.isEnabled() else None
        anyway = self.detail.delete_anyway
        if anyway:
            yield tr("Delete anyway…"), partial(self.perform, anyway)
        cwd = next((entry.cwd for entry in self.selected), None)
        if cwd:
            yield tr("Open its folder"), partial(self.context.open, OpenPath(Path(cwd)))

    def _browse(self) -> None:
        folder = QFileDialog.getExistingDirectory(self, tr("Workspace"))
        if folder:
            self.tree.clearSelection()
            self._settling.stop()
            self.detail.check(SessionOptions(Path(folder), hours=12), tr("Changes of the last 12 hours"))
