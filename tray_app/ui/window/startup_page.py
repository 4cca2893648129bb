"""Will DSH start again? With the rehearsal, and the ways back."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tray_app.model.pages import OpenPath, Page, StartupPage
from tray_app.model.state import Badge, State
from tray_app.model.text import clock, msg, tr
from tray_app.model.things import singly
from tray_app.model.views import Offer, StartupView, StateRow
from tray_app.ui import badge
from tray_app.ui.context import WindowContext
from tray_app.ui.headline import Headline
from tray_app.ui.rows import RowList
from tray_app.ui.widgets import OfferButton, button, for_menu, row
from tray_app.ui.window.page import PageView
from tray_app.ui.window.table import Line, Table


class StartupPageView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._profile: Path | None = None
        self._view: StartupView | None = None
        self._known: object = None
        self.headline = Headline()
        self.findings = RowList(context, self.bar)
        columns = {
            tr("Saved state"): 11,
            tr("Verdict"): 6,
            tr("Why it was saved"): 16,
            tr("Changed since the one below"): 0,
        }
        self.states = Table[StateRow](
            columns, tr("No saved states yet. Closeout saves one whenever DSH starts with changed files.")
        )
        self.rehearse = OfferButton(tr("&Rehearse a start…"), self.perform)
        self.mend = OfferButton(tr("Ask the &agent to mend it…"), self.perform)
        self.way_back = OfferButton("", self.perform)
        self.restore = OfferButton(tr("R&estore…"), self.perform)
        self.open = button(tr("&Open the file"), self._open_file)
        self.states.chosen.connect(self._state_chosen)
        self.column.addWidget(self.headline)
        self.column.addWidget(self.findings, 2)
        self.column.addLayout(row(self.rehearse, self.mend, self.way_back, self.open, None))
        self.column.addWidget(self.states, 3)
        self.column.addLayout(row(None, self.restore))
        self.column.addWidget(self.bar)
        self.way_back.hide()
        self.open.hide()

    def enter(self, page: Page) -> None:
        self._profile = page.profile if isinstance(page, StartupPage) else None
        self.refresh()

    def refresh(self) -> None:
        self.read(partial(self.context.service.startup, self._profile), self._display)

    def display(self, state: State) -> None:
        known = self._known
        self._known = [(it.key, it.text.template) for it in state.report.findings if it.id.startswith("profile")]
        if known != self._known:
            self.refresh()

    def _display(self, view: StartupView) -> None:
        self._view = view
        report = view.report
        self.headline.display(report, report.verdict_text, report.about)
        # This is where the popup's button leads, so here the buttons below take its place.
        things = singly(
            replace(it, next=None) if it.next and isinstance(it.next.remedy, StartupPage) else it
            for it in report.findings
        )
        self.findings.display(things)
        for section in self.findings.sections.values():
            section.is_open = True
        self.findings.draw()
        self.rehearse.present(Offer(view.rehearse, msg("No profile was read")))
        self.mend.present(view.mend if view.rehearse else self.rehearse.offer)
        way = next(iter(view.ways_back), None)
        self.way_back.present(Offer(way))
        self.way_back.setText(for_menu(way.label) if way else "")
        self.way_back.setAccessibleName(self.way_back.text())
        self.way_back.setVisible(way is not None)
        self.open.setVisible(view.file_at_fault is not None)
        marks = {
            True: (tr("Good"), Badge.PLAIN),
            False: (tr("Broken"), Badge.ALERT),
            None: (tr("Not known"), Badge.UNKNOWN),
        }
        ways = (at for at, it in enumerate(view.states) if it.starts and it.restore.action and not report.is_safe)
        self.states.fill(
            (
                Line(
                    it.taken_at,
                    it,
                    (clock(it.taken_at), marks[it.starts][0], it.reason, it.changes),
                    badge.icon(marks[it.starts][1]),
                )
                for it in view.states
            ),
            at_first=next(ways, 0),
        )

    def _state_chosen(self) -> None:
        chosen = self.states.selected
        self.restore.present(chosen.restore if chosen else Offer(why_not=msg("Select a saved state first")))

    def _open_file(self) -> None:
        if self._view and self._view.file_at_fault:
            self.context.open(OpenPath(self._view.file_at_fault))
