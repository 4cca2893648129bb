"""The Saved work page: the saves by workspace and by day, and the selected one beside them."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PySide6.QtGui import QStandardItem, QStandardItemModel
from PySide6.QtWidgets import QFileDialog

from tray_app.model.actions import Tag, Tone
from tray_app.model.pages import Page, SavedPage
from tray_app.model.text import Day, Size, printable, tr
from tray_app.model.views import SavedListing, SavedRow
from tray_app.ui.context import WindowContext
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice
from tray_app.ui.kit.text import note_label
from tray_app.ui.kit.windows import column, row
from tray_app.ui.window.item_view import Index, Item, ItemView, ListPane
from tray_app.ui.window.page import PageView
from tray_app.ui.window.save_detail import SaveDetail


class SavedView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._wanted_id: str | None = None
        self.rows: list[SavedRow | Path] = []  # A folder is the heading of its saves.
        self._model = QStandardItemModel(self)
        self.list = ItemView(tr("Saved work"), self._describe, tr("Reading…"))
        self.list.setModel(self._model)
        self.list.selectionModel().currentChanged.connect(self._show_selected)
        self.detail = SaveDetail(self, self._more_entries)
        check_remotes = partial(context.performer.request, context.service.check_remotes, self.bar)
        self.check_remotes = Button(tr("&Check remotes"), check_remotes, ButtonLook.LINK)
        self._space = note_label()
        self._space.setWordWrap(False)
        pane = ListPane()
        pane.setLayout(column(self.list, row(self.check_remotes, None, self._space)))
        self.setLayout(row(pane, self.detail, stretch=self.detail, spacing=0))
        self._show_selected()

    def _describe(self, index: Index) -> Item:
        saved = self.rows[index.row()]
        if isinstance(saved, Path):
            return Item(printable(saved.name), is_heading=True)
        tag = Tag(saved.state_text, Tone.GOOD) if saved.pushed or saved.merged else None
        return Item(str(Day(saved.at)), saved.summary, tag)

    def _more_entries(self) -> Iterator[Choice]:
        yield Choice(tr("Add a repository…"), self._add_folder)

    def _add_folder(self) -> None:
        folder = QFileDialog.getExistingDirectory(self, tr("Add a repository…"))
        if folder:
            check = partial(self.context.service.check_remotes, Path(folder), is_added=True)
            self.context.performer.request(check, self.bar)

    def enter(self, page: Page) -> None:
        self._wanted_id = page.save if isinstance(page, SavedPage) else None
        self.list.setFocus()
        self.refresh()

    def refresh(self) -> None:
        self.read(self.context.service.list_saved, self._display_listing)

    def _position_to_select(self, shown: SavedRow | None) -> int:
        """If the selected save has gone, none is selected, so that a click cannot hit the one that took its place."""
        for position, saved in enumerate(self.rows):
            if isinstance(saved, Path):
                continue
            if self._wanted_id:
                if self._wanted_id in (saved.id, (saved.branch or "").partition("/")[2]):
                    return position
            elif shown is None or (saved.repo, saved.id) == (shown.repo, shown.id):
                return position
        return -1

    def _display_listing(self, listing: SavedListing) -> None:
        self.list.when_empty = tr("No saved work was found.")
        self._space.show_text(tr("{size} in use", size=Size(listing.size)) if listing.size else "")
        shown = self.detail.saved
        self._model.clear()
        self.rows = []
        for folder, saves in itertools.groupby(listing.saved, lambda saved: saved.repo):
            self.rows += [folder, *saves]
        for position, saved in enumerate(self.rows):
            about = "" if isinstance(saved, Path) else f", {saved.summary}"
            item = QStandardItem(self._describe(self._model.createIndex(position, 0)).title + about)
            item.setEnabled(isinstance(saved, SavedRow))
            self._model.appendRow(item)
        self.list.setCurrentIndex(self._model.index(self._position_to_select(shown), 0))
        self._wanted_id = None
        self._show_selected()
        for problem in listing.skipped:
            self.bar.fail(problem)

    def _show_selected(self) -> None:
        index = self.list.currentIndex()
        saved = self.rows[index.row()] if index.isValid() else None
        self.detail.display(saved if isinstance(saved, SavedRow) else None)
