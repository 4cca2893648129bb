"""Trial plugins: find one, consent to it, go into it, then keep it or discard it."""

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


class PluginsView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._known: object = None
        columns = {tr("On trial"): 0, tr("Version"): 5, tr("State"): 12, tr("Session"): 0}
        self.waiting = Table[TrialEntry](
            columns, tr("No plugin is on trial. One that you try runs in a copy of your profile until you keep it.")
        )
        columns = {tr("Plugin"): 14, tr("Version"): 5, tr("Publisher"): 7, tr("Date"): 7, tr("Description"): 0}
        self.found = Table[Suggestion](columns, tr("What a search finds appears here."))
        hint = tr("What should it do? Or a name, a folder or an archive")
        self.words = named(QLineEdit(placeholderText=hint), hint)
        self.review, self.start, self.keep, self.discard = (
            OfferButton(text, self.perform)
            for text in (tr("&Review request…"), tr("&Start DSH on it…"), tr("&Keep"), tr("&Discard…"))
        )
        self.search = button(tr("&Find"), self._find)
        self.try_it = button(tr("&Try…"), self._try)
        self.browse = button(tr("&Browse…"), self._browse)
        self.words.returnPressed.connect(self.search.click)
        self.words.textChanged.connect(lambda: self.found.fill(()))
        self.waiting.chosen.connect(self._enable)
        self.found.chosen.connect(self._enable)
        self.column.addWidget(self.waiting, 2)
        self.column.addLayout(row(self.review, self.start, None, self.keep, self.discard))
        self.column.addSpacing(8)
        self.column.addLayout(row(self.words, self.search, self.browse, self.try_it))
        self.column.addWidget(self.found, 3)
        self.column.addWidget(self.bar)
        self._enable()

    def _enable(self) -> None:
        entry = self.waiting.selected
        has_words = bool(self.words.text().strip())
        why_not = entry.state if entry else msg("Select a plugin first")
        actions = (entry.review, entry.start, entry.keep, entry.discard) if entry else (None,) * 4
        for offered, action in zip((self.review, self.start, self.keep, self.discard), actions, strict=True):
            offered.present(Offer(action, why_not))
        for widget in (self.search, self.try_it):
            enable(widget, has_words, tr("Type some words or a name first"))

    def display(self, state: State) -> None:
        known = self._known
        self._known = ([it.key for it in state.report.topic(Topic.TRIALS)], state.hosts)
        if known != self._known:
            self.refresh()

    def refresh(self) -> None:
        def display(entries: list[TrialEntry]) -> None:
            self.waiting.fill(
                Line(it.name, it, (it.name, it.version, it.state, it.session), icons.line("plugin")) for it in entries
            )

        self.read(self.context.service.trial_entries, display)

    def _find(self) -> None:
        def display(answer: Suggestions) -> None:
            self.found.when_empty = str(answer.problem or tr("No plugin was found."))
            self.found.fill(
                Line(
                    s.name,
                    s,
                    (s.name, s.version, s.publisher, tr("installed") if s.installed else s.date, s.description),
                )
                for s in answer.plugins
            )
            self.found.viewport().update()
            if answer.problem and answer.plugins:
                self.bar.tell(answer.problem)

        display(Suggestions([], msg("Working…")))
        find = partial(self.context.service.find_plugins, self.words.text())
        in_background(find, display, lambda cause: display(Suggestions([], cause)), self)

    def _browse(self) -> None:
        kinds = tr("A plugin's manifest or archive (package.json *.tgz *.tar.gz)")
        name = QFileDialog.getOpenFileName(self, tr("A local plugin"), "", kinds)[0]
        if name:
            path = Path(name)
            self.words.setText(str(path.parent if path.name == "package.json" else path))
            self._try()

    def _try(self) -> None:
        chosen = self.found.selected
        spec = f"{chosen.name}@{chosen.version}" if chosen else self.words.text()
        self.context.performer.request(partial(self.context.service.try_in_newest_session, spec), self.bar)
