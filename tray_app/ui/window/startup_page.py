"""The Startup page, which says whether DSH will start again, and offers a rehearsal and the saved states."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tray_app.model.findings import Finding
from tray_app.model.pages import OpenPath, Page, StartupPage
from tray_app.model.state import Badge, State
from tray_app.model.text import clock, msg, tr
from tray_app.model.things import row_per_finding
from tray_app.model.views import Offer, StartupView, StateRow
from tray_app.ui import badge
from tray_app.ui.context import WindowContext
from tray_app.ui.headline import Headline
from tray_app.ui.rows import RowList
from tray_app.ui.widgets import OfferButton, button, for_menu, row
from tray_app.ui.window.page import PageView
from tray_app.ui.window.table import Line, Table


def _without_link_to_this_page(finding: Finding) -> Finding:
    """Removes a next step that opens this page. Here the page's own buttons take its place."""
    if finding.next and isinstance(finding.next.remedy, StartupPage):
        return replace(finding, next=None)
    return finding


def _state_line(state: StateRow) -> Line[StateRow]:
    if state.starts is None:
        verdict = tr("Not known")
        icon = Badge.UNKNOWN
    elif state.starts:
        verdict = tr("Good")
        icon = Badge.PLAIN
    else:
        verdict = tr("Broken")
        icon = Badge.ALERT
    cells = (clock(state.taken_at), verdict, state.reason, state.changes)
    return Line(key=state.taken_at, value=state, cells=cells, icon=badge.icon(icon))


def _position_to_select(view: StartupView) -> int:
    """Returns the first good state that can be restored if the profile is not safe, and otherwise the top row."""
    if not view.report.is_safe:
        for position, state in enumerate(view.states):
            if state.starts and state.restore.action:
                return position
    return 0


class StartupPageView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._profile: Path | None = None
        self._view: StartupView | None = None
        self._last_seen: object = None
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
        """Reads the profile again if the findings about it have changed."""
        previous = self._last_seen
        self._last_seen = [
            (finding.key, finding.text.template)
            for finding in state.report.findings
            if finding.id.startswith("profile")
        ]
        if previous != self._last_seen:
            self.refresh()

    def _display(self, view: StartupView) -> None:
        self._view = view
        report = view.report
        self.headline.display(report, report.verdict_text, report.about)
        self.findings.display(row_per_finding(map(_without_link_to_this_page, report.findings)))
        for section in self.findings.sections.values():
            section.is_open = True
        self.findings.draw()
        self.rehearse.present(Offer(view.rehearse, msg("No profile was read")))
        self.mend.present(view.mend if view.rehearse else self.rehearse.offer)
        way_back = view.ways_back[0] if view.ways_back else None
        self.way_back.present(Offer(way_back))
        self.way_back.setText(for_menu(way_back.label) if way_back else "")
        self.way_back.setAccessibleName(self.way_back.text())
        self.way_back.setVisible(way_back is not None)
        self.open.setVisible(view.file_at_fault is not None)
        self.states.fill(map(_state_line, view.states), initial_row=_position_to_select(view))

    def _state_chosen(self) -> None:
        chosen = self.states.selected
        self.restore.present(chosen.restore if chosen else Offer(why_not=msg("Select a saved state first")))

    def _open_file(self) -> None:
        if self._view and self._view.file_at_fault:
            self.context.open(OpenPath(self._view.file_at_fault))
