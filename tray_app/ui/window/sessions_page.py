"""The Sessions page, which lists every workspace and session, and the bin."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QItemSelectionModel, QPoint, QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QIcon, QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit

from tray_app.model.actions import AnyAction, Tone
from tray_app.model.findings import Topic
from tray_app.model.pages import Page, SessionPage
from tray_app.model.reports import Standing
from tray_app.model.state import State
from tray_app.model.text import first_few, plural, printable, tr
from tray_app.model.views import BinListing, BinRow, Judgement, SessionList, SessionRow
from tray_app.ui.context import WindowContext
from tray_app.ui.kit import icons, theme
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice
from tray_app.ui.kit.text import named, without_mnemonic
from tray_app.ui.kit.windows import column, row
from tray_app.ui.window.item_view import ItemView, ListPane
from tray_app.ui.window.page import PageView
from tray_app.ui.window.session_detail import SessionDetail
from tray_app.ui.window.sessions_model import Branch, Entry, SessionsModel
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
    field.setTextMargins(4, 3, 4, 3)
    cross = icons.picture("cross", theme.ink(Tone.NEUTRAL), 16, field.devicePixelRatio())
    clear = field.addAction(QIcon(cross), QLineEdit.ActionPosition.TrailingPosition)
    clear.setText(tr("Clear"))
    clear.setVisible(False)
    clear.triggered.connect(field.clear)
    field.textChanged.connect(lambda words: clear.setVisible(bool(words)))
    return field


class SessionsView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.model = SessionsModel()
        self.verdicts = Verdicts(context.service, self.bar.fail)
        self._page_to_select: SessionPage | None = None
        self._selected_keys: list[str | None] = []
        self.search = _search_field()
        self._last_seen: object = None
        self._bulk_choice: Choice | None = None  # for a selection that is not one session
        self.tree = ItemView(tr("Sessions"), self.model.describe, tr("Reading…"))
        self.tree.setModel(self.model)
        self.tree.setSelectionMode(ItemView.SelectionMode.ExtendedSelection)
        self.tree.menu_entries = self._menu_entries
        self.tidy = Button(look=ButtonLook.LINK)
        pane = ListPane()
        pane.setLayout(column(self.search, self.tree, self.tidy, stretch=self.tree, spacing=6))
        self.detail = SessionDetail(self)
        self.setLayout(row(pane, self.detail, stretch=self.detail, spacing=0))
        # The short delay means that holding down an arrow key does not check every session that it passes.
        self._selection_timer = QTimer(self, singleShot=True, interval=60)
        self._connect_signals()
        self._selection_changed()
        self._update_tidy_button()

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
        delete_key.activated.connect(self._delete_selected)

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
        super().leave()

    def display(self, state: State) -> None:
        """Reads the sessions again when a turn has begun or ended, or DSH has started or quit."""
        previous = self._last_seen
        self._last_seen = ({finding.owner for finding in state.report.topic(Topic.TURNS)}, state.hosts)
        if previous is not None and previous != self._last_seen:
            self.refresh()

    def refresh(self) -> None:
        self.verdicts.stop()
        self.read(lambda: (self.context.service.bin(), self.context.service.session_rows()), self._show_listing)

    def _show_listing(self, listings: tuple[BinListing, SessionList]) -> None:
        bin_listing, session_list = listings
        self.model.binned = bin_listing.bin
        self.model.rows = session_list.sessions
        self.model.judged = {}
        self.tree.when_empty = tr("No sessions were found.")
        self.model.arrange()
        for problem in first_few([*session_list.skipped, *bin_listing.skipped], 3):
            self.bar.fail(problem)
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
        selection = self.model.selection_of(is_wanted)
        if selection.isEmpty() and not keys and self.model.rows and self.model.branches:
            newest = self.model.branches[0].entries[0]
            selection = self.model.selection_of(lambda entry: entry is newest)
        if not selection.isEmpty():
            first = selection.first().topLeft()
            self.tree.setCurrentIndex(first)
            self.tree.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
            self.tree.scrollTo(
                first, ItemView.ScrollHint.PositionAtCenter if page else ItemView.ScrollHint.EnsureVisible
            )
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
        text = plural("&Tidy up {n} old session…", "&Tidy up {n} old sessions…", count)
        tidy_up = partial(self._request, partial(self.context.service.delete_sessions, (), TIDY_AFTER_DAYS))
        self.tidy.offer(Choice(str(text), tidy_up) if count else None)
        self.tidy.setToolTip(
            tr(
                "Moves the sessions that are safe to delete and older than {days} days to the bin.",
                days=TIDY_AFTER_DAYS,
            )
        )

    def _selection_changed(self) -> None:
        selected = self.selected
        entries = _entries_in(selected)
        binned = [entry for entry in entries if isinstance(entry, BinRow)]
        rows = [entry for entry in entries if isinstance(entry, SessionRow)]
        self._bulk_choice = None
        if binned:
            self._show_binned(binned)
        elif len(selected) == 1 and isinstance(selected[0], SessionRow):
            self.detail.check(selected[0])
        elif rows:
            self._show_several(list(dict.fromkeys(row.id for row in rows)))
        else:
            self.detail.say(
                tr("Sessions"), tr("Select a session to see its unsaved work, and whether you can delete it.")
            )

    def _show_binned(self, rows: list[BinRow]) -> None:
        service = self.context.service
        replaces_a_log = any(row.reason in ("repaired", "replaced") for row in rows)
        restore = partial(service.restore_sessions, [row.path.name for row in rows])
        self._bulk_choice = Choice(tr("&Restore"), partial(self._request, restore, has_consent=not replaces_a_log))
        count = plural("{n} item is selected", "{n} items are selected", len(rows))
        title = printable(rows[0].title or rows[0].id) if len(rows) == 1 else count
        folder = tr("{value}", value=Path(rows[0].cwd)) if len(rows) == 1 and rows[0].cwd else ""
        self.detail.say(title, folder, Choice(tr("&Empty the bin…"), partial(self._request, service.empty_bin)))
        text = tr("You can restore it until you empty the bin.")
        self.detail.banner.display(Tone.NEUTRAL, tr("This is in the bin."), text, self._bulk_choice)

    def _show_several(self, ids: list[str]) -> None:
        """Says how many of the selected sessions are safe to delete, and offers to delete those."""
        judged = [self.model.judged[session_id] for session_id in ids if session_id in self.model.judged]
        safe_ids = [judgement.id for judgement in judged if judgement.standing is Standing.CAN_GO]
        title = plural("{n} session is selected", "{n} sessions are selected", len(ids))
        if len(judged) < len(ids):
            self.detail.say(title, tr("Checking…"))
            return
        self.detail.say(title)
        if safe_ids:
            self._bulk_choice = self.choice(self.context.service.delete_sessions(safe_ids), tr("&Delete the safe ones"))
        verdict = plural(
            "{safe} of {n} session is safe to delete.", "{safe} of {n} sessions are safe to delete.", len(ids)
        )
        are_all_safe = len(safe_ids) == len(ids)
        hint = "" if are_all_safe else tr("Select one of the others to see what it needs.")
        tone = Tone.GOOD if are_all_safe else Tone.WARNING
        self.detail.banner.display(tone, verdict.filled(safe=len(safe_ids)), hint, self._bulk_choice)

    def _request(self, make: Callable[[], AnyAction], has_consent: bool = False) -> None:
        self.context.performer.request(make, self.bar, has_consent=has_consent)

    def _delete_selected(self) -> None:
        if self._selection_timer.isActive():  # The details still show the session that was selected before.
            return
        offers = self.detail.offers
        if offers and offers.delete:
            self.perform(offers.delete)

    def _menu_entries(self) -> Iterable[Choice]:
        if self._selection_timer.isActive():
            self._selection_timer.stop()
            self._selection_changed()
        if self._bulk_choice:
            return [self._bulk_choice._replace(text=without_mnemonic(self._bulk_choice.text))]
        return self.detail.menu_entries()
