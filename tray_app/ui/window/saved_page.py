"""The Saved work page, where the user looks at a save, and brings it back or deletes it."""

from functools import partial

from PySide6.QtGui import QStandardItem, QStandardItemModel

from tray_app.model.actions import Tag, Tone
from tray_app.model.pages import Page, SavedPage
from tray_app.model.text import Ago, plural, printable, tr
from tray_app.model.views import SavedListing, SavedRow
from tray_app.ui.context import WindowContext
from tray_app.ui.kit.buttons import Button, Look
from tray_app.ui.kit.diff_view import DiffView
from tray_app.ui.kit.text import NameLabel, note_label
from tray_app.ui.kit.windows import column, row
from tray_app.ui.window.item_view import Index, Item, ItemView, ListPane
from tray_app.ui.window.page import PageView, page_column


class SavedView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._wanted_id: str | None = None
        self._shown: SavedRow | None = None
        self.saves: list[SavedRow] = []
        self._model = QStandardItemModel(self)
        self.list = ItemView(tr("Saved work"), self._describe, tr("Reading…"))
        self.list.setModel(self._model)
        self.list.selectionModel().currentChanged.connect(self._show_selected)
        self._title = NameLabel(bold=True, scale=1.2)
        self._about = note_label()
        self.diff = DiffView()
        self.bring_back = Button(look=Look.PRIMARY)
        self.drop = Button()
        pane = ListPane()
        pane.setLayout(column(self.list))
        buttons = row(None, self.drop, self.bring_back, spacing=4)
        detail = page_column(
            column(self._title, self._about, spacing=2), self.diff, self.bar, buttons, stretch=self.diff
        )
        detail.insertStretch(2, 0)  # It keeps the title at the top while no diff is shown.
        self.setLayout(row(pane, detail, stretch=detail, spacing=0))
        self._show_selected()

    def _describe(self, index: Index) -> Item:
        saved = self.saves[index.row()]
        tag = Tag(saved.state_text, Tone.GOOD if saved.pushed or saved.merged else Tone.WARNING)
        return Item(printable(saved.title), f"{printable(saved.repo.name)} · {Ago(saved.at, '%Y-%m-%d')}", tag)

    def enter(self, page: Page) -> None:
        self._wanted_id = page.save if isinstance(page, SavedPage) else None
        self.list.setFocus()
        self.refresh()

    def refresh(self) -> None:
        self.read(self.context.service.list_saved, self._display_listing)

    def _position_to_select(self, saves: list[SavedRow]) -> int:
        """If the selected save has gone, none is selected, so that a click cannot hit the one that took its place."""
        shown = self._shown
        for position, saved in enumerate(saves):
            if self._wanted_id:
                if saved.id == self._wanted_id:
                    return position
            elif shown and (saved.repo, saved.branch) == (shown.repo, shown.branch):
                return position
        return -1 if shown else 0

    def _display_listing(self, listing: SavedListing) -> None:
        position = self._position_to_select(listing.saved)
        self._wanted_id = None
        self.list.when_empty = tr("No saved work was found.")
        self._model.clear()
        self.saves = listing.saved
        for saved in self.saves:
            self._model.appendRow(QStandardItem(printable(saved.title)))
        self.list.setCurrentIndex(self._model.index(position, 0))
        self._show_selected()
        for problem in listing.skipped:
            self.bar.fail(problem)

    def _show_selected(self) -> None:
        index = self.list.currentIndex()
        saved = self.saves[index.row()] if index.isValid() else None
        previous, self._shown = self._shown, saved
        service = self.context.service
        self.diff.setVisible(saved is not None)
        if saved is None:
            self.bring_back.hide()
            self.drop.hide()
            self._title.show_name(tr("Saved work"))
            self._about.show_text(
                tr("When you save a session's work, it goes on a git branch of its own and is listed here.")
            )
            return
        self.bring_back.offer(self.choice(service.bring_back(saved.repo, saved.branch), tr("&Bring back")))
        self.drop.offer(self.choice(service.drop_save(saved.repo, saved.branch), tr("&Delete…")))
        self._title.show_name(printable(saved.title))
        text = plural(
            "{folder} · {n} file · branch {branch}", "{folder} · {n} files · branch {branch}", len(saved.files)
        )
        self._about.show_text(text.filled(folder=saved.repo, branch=saved.branch))
        if saved != previous:
            self.diff.show_diff("")
            self.read(partial(service.saved_diff, saved.repo, saved.branch), partial(self._display_diff, saved))

    def _display_diff(self, saved: SavedRow, diff: str) -> None:
        if saved == self._shown:
            self.diff.show_diff(diff)
