"""The Saved work page, where the user looks at a save, and brings it back or drops it."""

from functools import partial

from PySide6.QtGui import QColor, QFontDatabase, QSyntaxHighlighter
from PySide6.QtWidgets import QPlainTextEdit

from tray_app.model.pages import Page, SavedPage
from tray_app.model.text import Ago, msg, tr
from tray_app.model.views import Offer, SavedListing, SavedRow
from tray_app.ui import icons
from tray_app.ui.context import WindowContext
from tray_app.ui.widgets import OfferButton, named, row
from tray_app.ui.window.page import PageView
from tray_app.ui.window.table import Line, Table

_MAX_SHOWN = 200_000  # characters of a diff; more would stall the window
_COLOURS = {"+": QColor("#2b9348"), "-": QColor("#d9484f"), "@": QColor("#3d8bd4")}  # readable on light and dark


class _DiffHighlighter(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        colour = _COLOURS.get(text[:1])
        if colour and not text.startswith(("--- ", "+++ ")):
            self.setFormat(0, self.currentBlock().length(), colour)


def _line(saved: SavedRow) -> Line[SavedRow]:
    cells = (saved.title, saved.repo.name, len(saved.files), Ago(saved.at), saved.state_text)
    return Line(key=(saved.repo, saved.branch), value=saved, cells=cells, icon=icons.line("branch"))


class SavedView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._wanted_id: str | None = None
        self._shown: SavedRow | None = None
        columns = {tr("Session"): 0, tr("Repository"): 9, tr("Files"): 4, tr("Saved"): 7, tr("State"): 11}
        self.table = Table[SavedRow](columns, tr("Working…"))
        self.diff = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), tr("Saved changes"))
        self.diff.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.diff.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        _DiffHighlighter(self.diff.document())
        self.bring_back = OfferButton(tr("&Bring back…"), self.perform)
        self.drop = OfferButton(tr("&Drop…"), self.perform)
        self.table.chosen.connect(self._show_selected)
        self.column.addWidget(self.table, 2)
        self.column.addWidget(self.diff, 3)
        self.column.addLayout(row(self.bring_back, None, self.drop))
        self.column.addWidget(self.bar)
        self._update_buttons()

    def enter(self, page: Page) -> None:
        self._wanted_id = page.save if isinstance(page, SavedPage) else None
        self.refresh()

    def refresh(self) -> None:
        self.read(self.context.service.list_saved, self._display_listing)

    def _display_listing(self, listing: SavedListing) -> None:
        self.table.when_empty = tr("No saved work was found. Work that you save from a session appears here.")
        self.table.fill(map(_line, listing.saved))
        self.table.viewport().update()
        ids = [saved.id for saved in listing.saved]
        if self._wanted_id in ids:
            self.table.setCurrentIndex(self.table.model().index(ids.index(self._wanted_id), 0))
        self._wanted_id = None
        for problem in listing.skipped:
            self.bar.tell(problem)

    def _update_buttons(self) -> None:
        saved = self.table.selected
        service = self.context.service
        nothing = Offer(why_not=msg("Select a save first"))
        self.bring_back.present(Offer(service.bring_back(saved.repo, saved.branch)) if saved else nothing)
        self.drop.present(Offer(service.drop_save(saved.repo, saved.branch)) if saved else nothing)

    def _show_selected(self) -> None:
        self._update_buttons()
        saved = self.table.selected
        if saved == self._shown:
            return
        self._shown = saved
        self.diff.clear()
        if saved:
            read_diff = partial(self.context.service.saved_diff, saved.repo, saved.branch)
            self.read(read_diff, partial(self._display_diff, saved))

    def _display_diff(self, saved: SavedRow, diff: str) -> None:
        if saved != self._shown:
            return
        if len(diff) > _MAX_SHOWN:
            note = tr("`closeout saved show {id}` prints the rest.", id=saved.id)
            diff = f"{diff[:_MAX_SHOWN]}\n\n{note}"
        self.diff.setPlainText(diff)
