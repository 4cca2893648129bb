"""The Plugins page, where the user finds a plugin, tries it, and then keeps or discards it."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit

from tray_app.model.findings import Topic
from tray_app.model.state import State
from tray_app.model.text import msg, tr
from tray_app.model.views import Offer, Suggestion, Suggestions, TrialEntry
from tray_app.ui import icons
from tray_app.ui.context import WindowContext
from tray_app.ui.threads import in_background
from tray_app.ui.widgets import OfferButton, button, enable, named, row
from tray_app.ui.window.page import PageView
from tray_app.ui.window.table import Line, Table


def _trial_line(entry: TrialEntry) -> Line[TrialEntry]:
    cells = (entry.name, entry.version, entry.state, entry.session)
    return Line(key=entry.name, value=entry, cells=cells, icon=icons.line("plugin"))


def _suggestion_line(plugin: Suggestion) -> Line[Suggestion]:
    date = tr("installed") if plugin.installed else plugin.date
    cells = (plugin.name, plugin.version, plugin.publisher, date, plugin.description)
    return Line(key=plugin.name, value=plugin, cells=cells)


class PluginsView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._last_seen: object = None
        columns = {tr("On trial"): 0, tr("Version"): 5, tr("State"): 12, tr("Session"): 0}
        self.waiting = Table[TrialEntry](
            columns, tr("No plugin is on trial. One that you try runs in a copy of your profile until you keep it.")
        )
        columns = {tr("Plugin"): 14, tr("Version"): 5, tr("Publisher"): 7, tr("Date"): 7, tr("Description"): 0}
        self.found = Table[Suggestion](columns, tr("What a search finds appears here."))
        hint = tr("What should it do? Or a name, a folder or an archive")
        self.words = named(QLineEdit(placeholderText=hint), hint)
        self.review = OfferButton(tr("&Review request…"), self.perform)
        self.start = OfferButton(tr("&Start DSH on it…"), self.perform)
        self.keep = OfferButton(tr("&Keep"), self.perform)
        self.discard = OfferButton(tr("&Discard…"), self.perform)
        self.search = button(tr("&Find"), self._find)
        self.try_it = button(tr("&Try…"), self._try)
        self.browse = button(tr("&Browse…"), self._browse)
        self.words.returnPressed.connect(self.search.click)
        self.words.textChanged.connect(lambda: self.found.fill(()))
        self.waiting.chosen.connect(self._update_buttons)
        self.found.chosen.connect(self._update_buttons)
        self.column.addWidget(self.waiting, 2)
        self.column.addLayout(row(self.review, self.start, None, self.keep, self.discard))
        self.column.addSpacing(8)
        self.column.addLayout(row(self.words, self.search, self.browse, self.try_it))
        self.column.addWidget(self.found, 3)
        self.column.addWidget(self.bar)
        self._update_buttons()

    def _update_buttons(self) -> None:
        entry = self.waiting.selected
        if entry:
            self.review.present(Offer(entry.review, entry.state))
            self.start.present(Offer(entry.start, entry.state))
            self.keep.present(Offer(entry.keep, entry.state))
            self.discard.present(Offer(entry.discard, entry.state))
        else:
            for offer_button in (self.review, self.start, self.keep, self.discard):
                offer_button.present(Offer(why_not=msg("Select a plugin first")))
        has_words = bool(self.words.text().strip())
        for widget in (self.search, self.try_it):
            enable(widget, has_words, tr("Type some words or a name first"))

    def display(self, state: State) -> None:
        """Reads the trials again if they or the running hosts have changed."""
        previous = self._last_seen
        self._last_seen = ([finding.key for finding in state.report.topic(Topic.TRIALS)], state.hosts)
        if previous != self._last_seen:
            self.refresh()

    def refresh(self) -> None:
        def display(entries: list[TrialEntry]) -> None:
            self.waiting.fill(_trial_line(entry) for entry in entries)

        self.read(self.context.service.trial_entries, display)

    def _find(self) -> None:
        def display(answer: Suggestions) -> None:
            self.found.when_empty = str(answer.problem or tr("No plugin was found."))
            self.found.fill(_suggestion_line(plugin) for plugin in answer.plugins)
            self.found.viewport().update()
            if answer.problem and answer.plugins:
                self.bar.tell(answer.problem)

        display(Suggestions([], msg("Working…")))
        find = partial(self.context.service.find_plugins, self.words.text())
        in_background(find, display, lambda cause: display(Suggestions([], cause)), self)

    def _browse(self) -> None:
        file_filter = tr("A plugin's manifest or archive (package.json *.tgz *.tar.gz)")
        name = QFileDialog.getOpenFileName(self, tr("A local plugin"), "", file_filter)[0]
        if name:
            path = Path(name)
            self.words.setText(str(path.parent if path.name == "package.json" else path))
            self._try()

    def _try(self) -> None:
        chosen = self.found.selected
        spec = f"{chosen.name}@{chosen.version}" if chosen else self.words.text()
        self.context.performer.request(partial(self.context.service.try_in_newest_session, spec), self.bar)
