"""The Sessions page, which lists every workspace and session, and the bin."""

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
from tray_app.ui.window.sessions_model import LAST_ACTIVE_COLUMN, Branch, Entry, SessionsModel
from tray_app.ui.window.table import ROOT, View
from tray_app.ui.window.verdicts import Verdicts

TIDY_AFTER_DAYS = 7


def _key(entry: Branch | Entry) -> str | None:
    return entry.cwd if isinstance(entry, Branch) else entry.id


def _entries_in(selected: list[Branch | Entry]) -> list[Entry]:
    """Returns the selected entries. A selected branch stands for all of its entries."""
    entries: list[Entry] = []
    for item in selected:
        if isinstance(item, Branch):
            entries.extend(item.entries)
        else:
            entries.append(item)
    return entries


def _search_field() -> QLineEdit:
    """Makes the search field, with a clear button of Closeout's own.

    Qt's clear button would load the desktop's icon theme, which takes longer than all the rest of the page.
    """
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
        self._page_to_select: SessionPage | None = None
        self._selected_keys: list[str | None] = []
        self.search = _search_field()
        self.tree = View(tr("Sessions"), tr("Reading…"))
        self.tree.setModel(self.model)
        self.tree.set_widths((0, 8, 7, 5))
        self.tree.setIndentation(self.fontMetrics().height())
        self.tree.setSelectionMode(View.SelectionMode.ExtendedSelection)
        self.tree.header().setSortIndicator(LAST_ACTIVE_COLUMN, Qt.SortOrder.DescendingOrder)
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
        self._lay_out()
        # The short delay means that holding down an arrow key does not check every session that it passes.
        self._selection_timer = QTimer(self, singleShot=True, interval=60)
        self._connect_signals()
        self._selection_changed()
        self._update_tidy_button()

    def _lay_out(self) -> None:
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

    def _connect_signals(self) -> None:
        self._selection_timer.timeout.connect(self._selection_changed)
        self.search.textChanged.connect(self._filter)
        self.tree.selectionModel().selectionChanged.connect(lambda: self._selection_timer.start())
        self.tree.verticalScrollBar().valueChanged.connect(self._note_visible_sessions)
        self.tree.expanded.connect(self._note_visible_sessions)
        self.model.modelAboutToBeReset.connect(self._keep_selection)
        self.model.modelReset.connect(self._restore_selection)
        self.verdicts.arrived.connect(self._show_verdicts)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(self.search.setFocus)
        delete_key = QShortcut(QKeySequence.StandardKey.Delete, self.tree, context=Qt.ShortcutContext.WidgetShortcut)
        delete_key.activated.connect(self.detail.delete.click)

    @property
    def selected(self) -> list[Branch | Entry]:
        return self.model.within(self.tree.selectionModel().selection())

    def enter(self, page: Page) -> None:
        self._page_to_select = page if isinstance(page, SessionPage) and page != SessionPage() else None
        if self._page_to_select:
            self.search.clear()
        self.tree.setFocus()
        # While the page is not visible yet, reading would delay its first paint.
        QTimer.singleShot(0 if self.isVisible() else 100, self, self.refresh)

    def leave(self) -> None:
        self.verdicts.stop()

    def refresh(self) -> None:
        self.verdicts.stop()
        self.read(lambda: (self.context.service.bin(), self.context.service.session_rows()), self._show_listing)

    def _show_listing(self, listings: tuple[BinListing, SessionList]) -> None:
        bin_listing, session_list = listings
        self.model.binned = bin_listing.bin
        self.model.rows = session_list.sessions
        self.model.judged = {}
        self.tree.when_empty = tr("No sessions here. Each of DSH's sessions appears under its workspace.")
        self.model.arrange()
        for problem in first_few([*session_list.skipped, *bin_listing.skipped], 3):
            self.bar.tell(problem)
        if self.isVisible():
            self.verdicts.start([row.id for row in self.model.rows])
        self._update_tidy_button()

    def _filter(self, words: str) -> None:
        self.model.words = words
        self.model.arrange()

    def _keep_selection(self) -> None:
        self._selected_keys = list(map(_key, self.selected))

    def _restore_selection(self) -> None:
        """After the tree was rebuilt, selects what the page was opened for, or else what was selected before."""

        def is_wanted(entry: Branch | Entry) -> bool:
            if page is None or page.session:
                return _key(entry) in keys
            return isinstance(entry, Branch) and entry.cwd is not None and Path(entry.cwd) == page.folder

        page = self._page_to_select if self.model.rows else None
        keys = {page.session} if page else set(self._selected_keys)
        if page:
            self._page_to_select = None
        # The tree would otherwise emit a signal for every row that it expands.
        with QSignalBlocker(self.tree):
            self.tree.expandAll()
        for number in range(len(self.model.branches)):
            self.tree.setFirstColumnSpanned(number, ROOT, True)
        selection = self.model.selection_of(is_wanted)
        if not selection.isEmpty():
            first = selection.first().topLeft()
            self.tree.setCurrentIndex(first)
            self.tree.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
            self.tree.scrollTo(first, View.ScrollHint.PositionAtCenter if page else View.ScrollHint.EnsureVisible)
        self._note_visible_sessions()
        self._selection_timer.start()

    def _note_visible_sessions(self) -> None:
        """Records which sessions are on screen, so that they are judged first."""
        index = self.tree.indexAt(QPoint(1, 1))
        ids = []
        while index.isValid() and self.tree.visualRect(index).top() < self.tree.viewport().height():
            entry = self.model.at(index)
            if isinstance(entry, SessionRow):
                ids.append(entry.id)
            index = self.tree.indexBelow(index)
        self.verdicts.in_sight = ids

    def _show_verdicts(self, judgements: list[Judgement]) -> None:
        self.model.judged |= {judgement.id: judgement for judgement in judgements}
        if not set(self.verdicts.in_sight).isdisjoint(judgement.id for judgement in judgements):
            self.tree.viewport().update()
        self._update_tidy_button()
        selected = self.selected
        if len(selected) > 1 or any(isinstance(entry, Branch) for entry in selected):
            self._selection_changed()

    def _update_tidy_button(self) -> None:
        cutoff_ms = (time.time() - TIDY_AFTER_DAYS * 86400) * 1000
        judged = self.model.judged
        count = sum(row.last < cutoff_ms and row.id in judged and judged[row.id].is_tidy for row in self.model.rows)
        text = plural("&Tidy up {n} safe session…", "&Tidy up {n} safe sessions…", count) if count else msg("&Tidy up…")
        self.tidy.setText(str(text))
        enable(
            self.tidy, bool(count), tr("No session is safe to delete and older than {days} days", days=TIDY_AFTER_DAYS)
        )

    def _selection_changed(self) -> None:
        selected = self.selected
        entries = _entries_in(selected)
        binned = [entry for entry in entries if isinstance(entry, BinRow)]
        rows = [entry for entry in entries if isinstance(entry, SessionRow)]
        for widget in (self.restore, self.empty):
            widget.setVisible(bool(binned))
        for widget in (self.tidy, self.others):
            widget.setVisible(not binned)
        if binned:
            note = tr("Put back, it is as it was. Only emptying the bin destroys anything.")
            self.detail.say(
                plural("{n} item selected in the bin", "{n} items selected in the bin", len(binned)), note, icon="bin"
            )
        elif len(selected) == 1 and isinstance(selected[0], SessionRow):
            session = selected[0]
            options = SessionOptions(cwd=Path(session.cwd or ""), session=session.id, cwd_from_session=True)
            self.detail.check(options, printable(session.name))
        elif rows:
            self._show_several(list(dict.fromkeys(row.id for row in rows)))
        else:
            self.detail.say(tr("Select a session"), tr("Here you see whether it can go, and what it would take along."))

    def _show_several(self, ids: list[str]) -> None:
        """Says how many of the selected sessions are safe to delete, and offers to delete those."""
        judged = [self.model.judged[session_id] for session_id in ids if session_id in self.model.judged]
        safe_ids = [judgement.id for judgement in judged if judgement.standing is Standing.CAN_GO]
        title = plural(
            "{free} of {n} session can be deleted",
            "{free} of {n} sessions can be deleted",
            len(ids),
            free=len(safe_ids),
        )
        are_all_judged = len(judged) == len(ids)
        self.detail.say(
            title if are_all_judged else tr("Checking…"),
            tr("Any of them can be archived. Select one to see why."),
            icon="folder",
        )
        why_not = msg("None of them is safe to delete") if are_all_judged else msg("Checking…")
        action = self.context.service.delete_sessions(safe_ids) if safe_ids and are_all_judged else None
        self.detail.delete.present(Offer(action, why_not))

    def _request(self, make: Callable[[], AnyAction], has_consent: bool = False) -> None:
        self.context.performer.request(make, self.bar, has_consent=has_consent)

    def _restore(self) -> None:
        rows = [entry for entry in _entries_in(self.selected) if isinstance(entry, BinRow)]
        replaces_a_log = any(row.reason in ("repaired", "replaced") for row in rows)
        names = [row.path.name for row in rows]
        self._request(partial(self.context.service.restore_sessions, names), has_consent=not replaces_a_log)

    def _menu_entries(self) -> Iterator[tuple[str, Callable[[], object] | None]]:
        buttons = (self.restore, self.empty) if self.restore.isVisible() else self.detail.buttons
        for push_button in buttons:
            yield push_button.accessibleName(), push_button.click if push_button.isEnabled() else None
        delete_anyway = self.detail.delete_anyway
        if delete_anyway:
            yield tr("Delete anyway…"), partial(self.perform, delete_anyway)
        selected = self.selected
        cwd = selected[0].cwd if selected else None
        if cwd:
            yield tr("Open its folder"), partial(self.context.open, OpenPath(Path(cwd)))

    def _browse(self) -> None:
        folder = QFileDialog.getExistingDirectory(self, tr("Workspace"))
        if folder:
            self.tree.clearSelection()
            self._selection_timer.stop()
            self.detail.check(SessionOptions(Path(folder), hours=12), tr("Changes of the last 12 hours"))
