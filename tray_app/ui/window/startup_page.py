"""The Startup page, which says whether DSH will start again, and offers a test start and the saved states."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtWidgets import QFileDialog

from tray_app.model.actions import Tag, Tone
from tray_app.model.findings import Finding, Group
from tray_app.model.pages import OpenPath, Page, StartupPage
from tray_app.model.reports import Report
from tray_app.model.state import State
from tray_app.model.text import clock, first_few, msg, tr, verbatim
from tray_app.model.things import row_per_finding
from tray_app.model.views import StartupView, StateRow
from tray_app.ui.cause_card import CauseCard, start_blockers
from tray_app.ui.context import WindowContext
from tray_app.ui.finding_rows import finding_groups
from tray_app.ui.kit import row_list
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice, MenuButton
from tray_app.ui.kit.cards import StatusHeader
from tray_app.ui.kit.rows import Line
from tray_app.ui.kit.windows import row
from tray_app.ui.window.page import PageView, page_column


def _without_link_to_this_page(finding: Finding) -> Finding:
    """Removes a next step that opens this page. Here the page's own buttons take its place."""
    if finding.next and isinstance(finding.next.remedy, StartupPage):
        return replace(finding, next=None)
    return finding


def _tone(report: Report) -> Tone:
    if report.group(Group.MUST):
        return Tone.DANGER
    if not report.is_safe:
        return Tone.WARNING
    return Tone.GOOD if report.group(Group.FINE) else Tone.NEUTRAL


class StartupPageView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._profile: Path | None = None
        self._view: StartupView | None = None
        self._last_seen: object = None
        self.header = StatusHeader()
        self.header.display(Tone.NEUTRAL, tr("Checking…"))
        self.cause = CauseCard(max_details=6)
        self.list = self.new_list(self.cause)
        self.more = MenuButton(tr("&More") + " ▾", self._other_fixes)
        self.more.hide()
        self.rehearse = Button()
        self.start = Button()
        buttons = row(None, self.more, self.rehearse, self.start, spacing=4)
        self.setLayout(page_column(self.header, self.list, self.bar, buttons, stretch=self.list))

    def enter(self, page: Page) -> None:
        self._profile = page.profile if isinstance(page, StartupPage) else None
        self.refresh()

    def refresh(self) -> None:
        self.read(partial(self.context.service.startup, self._profile), self._display)

    def display(self, state: State) -> None:
        """Reads the profile again if the findings about it or the running hosts have changed."""
        previous = self._last_seen
        findings = (finding for finding in state.report.findings if finding.id.startswith("profile"))
        self._last_seen = ([(finding.key, finding.text.template) for finding in findings], state.hosts)
        if previous != self._last_seen:
            self.refresh()

    @property
    def _is_dsh_off(self) -> bool:
        return bool(self.context.state and self.context.state.is_off)

    def _fixes(self, view: StartupView) -> Iterator[Choice | None]:
        """Yields the ways to fix the profile, the most promising first."""
        yield from map(self.choice, view.ways_back)
        blockers = start_blockers(view.report)
        for finding in blockers[:1]:
            if finding.action and not any(type(finding.action) is type(way) for way in view.ways_back):
                yield self.choice(finding.action)
        good = next((state for state in view.states if state.starts and state.restore), None)
        if blockers and good:
            yield self.choice(good.restore, tr("Restore the last good state…"))
        if view.file_at_fault:
            yield Choice(tr("Open the file"), partial(self.context.open, OpenPath(view.file_at_fault)))
        if not self._is_dsh_off:
            yield self.choice(view.ask_agent, tr("Ask the agent to fix it…"))

    def _other_fixes(self) -> list[Choice]:
        """Returns the fixes that have no button on the card."""
        if self._view is None:
            return []
        fixes = list(filter(None, self._fixes(self._view)))
        other_release = [Choice(tr("Test another release of DSH…"), self._try_release)] if self._view.rehearse else []
        return [*(fixes if self.cause.isHidden() else fixes[1:]), *other_release]

    def _try_release(self) -> None:
        name = QFileDialog.getOpenFileName(self, tr("Choose the dsh of that release"))[0]
        if name:
            self.perform(self.context.service.try_release(Path(name), self._profile))

    def _state_line(self, state: StateRow) -> Line:
        tags = []
        if state.starts is not None:
            tags.append(Tag(msg("Good"), Tone.GOOD) if state.starts else Tag(msg("Broken"), Tone.DANGER))
        if not state.restore:
            tags.append(Tag(msg("Current")))
        return Line(
            key=str(state.taken_at),
            title=f"{clock(state.taken_at)} · {state.reason}",
            note=str(verbatim(first_few(state.changes, 4))),
            icon="clock",
            tags=tuple(tags),
            button=Choice(tr("Restore…"), partial(self.perform, state.restore)) if state.restore else None,
        )

    def _display(self, view: StartupView) -> None:
        self._view = view
        report = view.report
        service = self.context.service
        blockers = start_blockers(report)
        title = report.verdict_text
        if blockers:
            title = msg("DSH cannot start") if self._is_dsh_off else msg("DSH would not start again")
        self.header.display(_tone(report), title, report.about)
        can_start = self._is_dsh_off and view.rehearse is not None
        safe_mode = self.choice(service.start_dsh(is_safe_mode=True), tr("Start in sa&fe mode…")) if can_start else None
        self.cause.display(blockers, next(filter(None, self._fixes(view)), None), safe_mode)
        others = [_without_link_to_this_page(finding) for finding in report.findings if finding not in blockers[:1]]
        groups = list(finding_groups(row_per_finding(others), self.context, partial(self.context.follow, bar=self.bar)))
        if view.rehearse:
            hint = tr("There is none yet. Closeout saves the profile's state whenever DSH starts with changed files.")
            lines = [self._state_line(state) for state in view.states]
            groups.append(row_list.RowGroup("states", tr("Saved states of the profile"), lines, when_empty=hint))
        self.list.display([replace(group, is_folded=False) for group in groups])
        self.more.setVisible(bool(self._other_fixes()))
        self.rehearse.offer(self.choice(view.rehearse, tr("&Test the start…")))
        self.rehearse.set_look(ButtonLook.NORMAL if blockers or can_start else ButtonLook.PRIMARY)
        self.start.offer(self.choice(service.start_dsh(), tr("&Start DSH…")) if can_start and not blockers else None)
        self.start.set_look(ButtonLook.PRIMARY)
