"""Trial plugins: find one, consent to it, start DSH on it, then keep it or discard it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QLineEdit, QPushButton

from tray_app.model.actions import AnyAction
from tray_app.model.text import tr
from tray_app.model.views import Suggestion, Suggestions, TrialEntry
from tray_app.ui.desk import Activity, Desk
from tray_app.ui.table import Table
from tray_app.ui.threads import in_background
from tray_app.ui.widgets import Label, Window, button, row


class TrialsWindow(Window):
    def __init__(self, desk: Desk) -> None:
        super().__init__(tr("Trial plugins"), 50, 34)
        self._service, self.activity = desk.service, Activity(self, desk, self._enable)
        self.waiting = Table[TrialEntry](tr("Plugin"), tr("Version"), tr("State"), tr("Session"))
        self.found = Table[Suggestion](tr("Plugin"), tr("Version"), tr("Publisher"), tr("Date"), tr("Description"))
        self.words = QLineEdit(placeholderText=tr("What should it do? Or a name, a folder or an archive"))
        self.words.setAccessibleName(self.words.placeholderText())
        self.words.returnPressed.connect(self._find)
        self.words.textEdited.connect(lambda: self.found.fill(()))
        self._choices: dict[QPushButton, Callable[[TrialEntry], AnyAction | None]] = {}
        review = self._choice(tr("&Review request…"), lambda entry: entry.review)
        start = self._choice(tr("&Start DSH on it"), lambda entry: entry.start)
        keep = self._choice(tr("&Keep"), lambda entry: entry.keep)
        discard = self._choice(tr("&Discard…"), lambda entry: entry.discard)
        self.search, self.try_it = button(tr("&Find"), self._find), button(tr("&Try…"), self._try)
        self.waiting.itemSelectionChanged.connect(self._enable)
        self.column.addWidget(Label(tr("Waiting for you"), bold=True))
        self.column.addWidget(self.waiting, 2)
        self.column.addLayout(row(review, start, None, keep, discard))
        self.column.addWidget(Label(tr("Find a plugin"), bold=True))
        self.column.addLayout(row(self.words, self.search, self.try_it))
        for widget in (self.found, self.activity.status, self.activity.bar):
            self.column.addWidget(widget, 3 if widget is self.found else 0)
        self.column.addLayout(row(None, button(tr("C&lose"), self.close)))
        self._enable()

    def _choice(self, text: str, action_of: Callable[[TrialEntry], AnyAction | None]) -> QPushButton:
        made = button(
            text, lambda: self.activity.perform(action_of(entry) if (entry := self.waiting.selected) else None)
        )
        self._choices[made] = action_of
        return made

    def _enable(self) -> None:
        entry, is_free = self.waiting.selected, not self.activity.is_busy
        for choice, action_of in self._choices.items():
            choice.setEnabled(is_free and entry is not None and action_of(entry) is not None)
        self.try_it.setEnabled(is_free)

    def refresh(self) -> None:
        def display(entries: list[TrialEntry]) -> None:
            self.waiting.fill((entry, (entry.name, entry.version, entry.state, entry.session)) for entry in entries)
            self._enable()

        in_background(self._service.trial_entries, display, self.activity.status.show_text, self)

    def _find(self) -> None:
        def display(answer: Suggestions) -> None:
            self.search.setEnabled(True)
            self.found.fill(
                (s, (s.name, s.version, s.publisher, tr("installed") if s.installed else s.date, s.description))
                for s in answer.plugins
            )
            self.activity.status.show_text(answer.problem or ("" if answer.plugins else tr("No plugin was found.")))

        self.search.setEnabled(False)
        self.activity.status.show_text(tr("Working…"))
        find = partial(self._service.find_plugins, self.words.text())
        in_background(find, display, lambda cause: display(Suggestions([], cause)), self)

    def _try(self) -> None:
        chosen = self.found.selected
        self.activity.perform(
            self._service.try_in_newest_session(f"{chosen.name}@{chosen.version}" if chosen else self.words.text())
        )

    def closeEvent(self, event: QCloseEvent) -> None:
        self.activity.cancel()
        super().closeEvent(event)
