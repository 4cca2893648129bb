"""Will DSH start again? With the rehearsal, and the way back."""

from pathlib import Path

from msgspec.structs import replace
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QComboBox

from tray_app.model.findings import Finding, Step
from tray_app.model.pages import OpenPath
from tray_app.model.text import tr
from tray_app.model.views import StartupView
from tray_app.ui.desk import Activity, Desk
from tray_app.ui.report_view import FindingList, Headline, copy_command
from tray_app.ui.threads import in_background
from tray_app.ui.widgets import Window, button, row


class ProfileWindow(Window):
    def __init__(self, desk: Desk, profile: Path | None) -> None:
        super().__init__(tr("Will DSH start again?"), 46, 28)
        self._desk, self._profile = desk, profile
        self._view: StartupView | None = None
        self.activity = Activity(self, desk, self._enable)
        self.headline, self.findings, self.ways = Headline(), FindingList(desk, self), QComboBox()
        self.findings.keeps_unfolded = True
        self.ways.setAccessibleName(tr("Ways back"))
        self.ways.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.rehearse, self.restore = (
            button(tr("&Rehearse a start"), self._rehearse),
            button(tr("R&estore…"), self._restore),
        )
        self.open = button(tr("&Open the file"), self._open_file)
        for widget in (self.headline, self.findings, self.activity.status, self.activity.bar):
            self.column.addWidget(widget, stretch=widget is self.findings)
        self.column.addLayout(ways := row(self.ways, self.restore))
        ways.setStretch(0, 1)
        self.column.addLayout(row(self.rehearse, self.open, None, button(tr("C&lose"), self.close)))
        self._enable()

    def refresh(self) -> None:
        in_background(
            lambda: self._desk.service.startup(self._profile), self._display, self.activity.status.show_text, self
        )

    def _display(self, view: StartupView) -> None:
        self._view, report = view, view.report
        self.headline.display(report, report.verdict_text, report.about)
        # This is the window that the popup's button leads to, so here the rows offer their commands.
        rows = (replace(f, next=Step(f.next.command)) if f.next else f for f in report.findings)
        self.findings.display(replace(report, findings=tuple(rows)))
        self.ways.clear()
        self.ways.addItems([str(way.label) for way in view.ways_back] or [tr("No other state has been saved yet")])
        self._enable()

    def _enable(self) -> None:
        view, is_busy = self._view, self.activity.is_busy
        for widget in (self.ways, self.restore):
            widget.setEnabled(bool(view and view.ways_back) and not is_busy)
        self.rehearse.setEnabled(bool(view and view.rehearse))
        self.rehearse.setText(tr("&Cancel") if is_busy else tr("&Rehearse a start"))
        self.open.setVisible(bool(view and view.file_at_fault))

    def _open_file(self) -> None:
        if self._view and self._view.file_at_fault:
            self._desk.open(OpenPath(self._view.file_at_fault))

    def _rehearse(self) -> None:
        if self.activity.is_busy:
            self.activity.cancel()
        elif self._view:
            self.activity.perform(self._view.rehearse)

    def _restore(self) -> None:
        if self._view:
            self.activity.perform(self._view.ways_back[self.ways.currentIndex()])

    def follow(self, finding: Finding) -> None:
        self.activity.status.show_text(copy_command(finding))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.activity.cancel()
        super().closeEvent(event)
