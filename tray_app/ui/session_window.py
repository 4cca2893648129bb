"""May this session be archived or deleted? For one session of a workspace, or for all of them."""

import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import shiboken6
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QProgressBar

from tray_app.model.actions import Action, Result
from tray_app.model.findings import Finding
from tray_app.model.options import DocumentOptions, SessionOptions
from tray_app.model.pages import HandoffForm, OpenPath
from tray_app.model.reports import SessionReport, Standing
from tray_app.model.text import Ago, Message, plural, printable, shortened, tr
from tray_app.model.views import DocumentPlan, SessionEntry, SessionView
from tray_app.ui import badge
from tray_app.ui.desk import Desk
from tray_app.ui.document_preview import DocumentPreview
from tray_app.ui.report_view import FindingList, Headline, copy_command
from tray_app.ui.table import Table
from tray_app.ui.threads import in_background, on_ui_thread
from tray_app.ui.widgets import Label, Window, button, present, row, tell

ALL = ""
Checked = tuple[SessionEntry, SessionReport]


class SessionWindow(Window):
    def __init__(self, desk: Desk, folder: Path) -> None:
        super().__init__(tr("{name} – session check", name=folder.name or folder), 46, 34)
        self._desk, self.folder = desk, folder
        self._session, self._superseded = ALL, threading.Event()
        self.checked: SessionView | None = None
        self.picker, self.progress = QComboBox(), QProgressBar(textVisible=False)
        self.progress.setMaximumHeight(6)
        self.picker.setAccessibleName(tr("Session"))
        self.picker.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.picker.activated.connect(lambda: self.choose(self.picker.currentData()))
        self.progress.setAccessibleName(tr("Checking…"))
        (policy := self.progress.sizePolicy()).setRetainSizeWhenHidden(True)
        self.progress.setSizePolicy(policy)
        self.headline, self.findings, self.status = Headline(), FindingList(desk, self), Label()
        self.overview = Table[Checked](
            tr("Answer"), tr("Session"), tr("Last active"), tr("Why"), icon_of=lambda pair: badge.verdict_icon(pair[1])
        )
        self.overview.itemActivated.connect(
            lambda: self.choose(pair[0].id) if (pair := self.overview.selected) else None
        )
        self.gates = QCheckBox(tr("Run this workspace's own &gate scripts"))
        self.gates.clicked.connect(self._opt_in)
        self.copy, self.write = button(tr("&Copy next command"), self._copy), button(tr("&Write handoff…"), self._write)
        self.column.addLayout(top := row(self.picker, button(tr("&Refresh"), self.refresh)))
        top.setStretch(0, 1)
        for widget in (self.headline, self.progress, self.findings, self.overview, self.status, self.gates):
            self.column.addWidget(widget, stretch=widget in (self.findings, self.overview))
        folder_button = button(tr("&Open folder"), lambda: desk.open(OpenPath(folder)))
        self.column.addLayout(row(self.copy, folder_button, self.write, None, button(tr("C&lose"), self.close)))
        for widget in (self.overview, self.status, self.gates):
            widget.hide()

    def choose(self, session: str | None) -> None:
        self._session = session or ALL
        self.status.show_text("")
        self.refresh()

    def refresh(self) -> None:
        self._superseded.set()
        self._superseded, self.checked = threading.Event(), None
        self.progress.setRange(0, 0)
        self.progress.show()
        self.headline.display(None, tr("Checking…"), tr("{value}", value=self.folder))
        for widget in (self.copy, self.write, self.findings):
            widget.setEnabled(False)
        work = partial(self._check, self._session, self._superseded)
        in_background(work, lambda _: None, self._failed, self)

    def _check(self, session: str, superseded: threading.Event) -> None:
        """Runs off the UI thread, and gives up once the window is closed or asked something else."""

        def show(draw: Callable[[], object]) -> None:
            on_ui_thread(lambda: superseded.is_set() or draw(), self)

        if superseded.wait(0.02):
            return
        service = self._desk.service
        sessions = service.sessions_in(self.folder)
        show(lambda: self._list_sessions(sessions, session))
        if session or not sessions:
            options = SessionOptions(self.folder, session, True) if session else SessionOptions(self.folder, hours=12)
            document = DocumentOptions(report=not session, out=time.strftime("closeout-report-%Y%m%d-%H%M.md"))
            show(partial(self._show_one, service.check_session(options, document)))
            return
        done: list[Checked] = []
        for pair in service.check_each(sessions, self.folder):
            if superseded.is_set():
                return
            done.insert(0, pair)
            show(partial(self.progress.setMaximum, len(sessions)))
            show(partial(self.progress.setValue, len(done)))
        show(lambda: self._show_all(done))

    def _list_sessions(self, sessions: list[SessionEntry], chosen: str) -> None:
        self.picker.clear()
        self.picker.addItem(
            tr("All sessions in this workspace") if sessions else tr("No session ran in this folder"), ALL
        )
        for entry in sessions:
            self.picker.addItem(f"{shortened(entry.name)} · {Ago(entry.written_at)}", entry.id)
        if self.picker.findData(chosen) < 0:
            self.picker.addItem(printable(chosen), chosen)
        self.picker.setCurrentIndex(self.picker.findData(chosen))

    def _settle(self, is_overview: bool) -> None:
        self.progress.hide()
        self.findings.setEnabled(True)
        self.findings.setVisible(not is_overview)
        self.overview.setVisible(is_overview)
        self.gates.hide()

    def _show_one(self, view: SessionView) -> None:
        self.checked, report = view, view.report
        self._settle(is_overview=False)
        self.headline.display(
            report, report.verdict_text, report.about if self._session else tr("Changes of the last 12 hours")
        )
        self.findings.display(report)
        self.gates.setVisible(view.has_gates)
        self.gates.setChecked(view.runs_gates)
        self.copy.setEnabled(any(finding.next for finding in report.findings))
        self.write.setEnabled(True)
        self.write.setText(str(view.document.label))

    def _show_all(self, checked: list[Checked]) -> None:
        self._settle(is_overview=True)
        checked.sort(key=lambda pair: list(Standing).index(pair[1].standing))
        free = sum(report.standing is Standing.CAN_GO for _, report in checked)
        verdict = plural(
            "{free} of {n} session can be deleted", "{free} of {n} sessions can be deleted", len(checked), free=free
        )
        self.headline.display(checked[0][1], verdict, tr("Any of them can be archived. Open one to see why."))

        def why(report: SessionReport) -> object:
            first = next((obstacle.text for obstacle in report.obstacles), "")
            return str(first).replace(tr("{value}", value=self.folder), tr("{value}", value=self.folder.name))

        self.overview.fill(
            ((e, report), (report.standing.text, e.name, Ago(e.written_at), why(report))) for e, report in checked
        )

    def _failed(self, cause: Message) -> None:
        self.progress.hide()
        self.headline.display(None, tr("Not checked"), cause)

    def _write(self) -> None:
        def preview(action: Action[DocumentPlan], plan: DocumentPlan) -> None:
            present(DocumentPreview(self._desk, action, plan, self._changed))

        if self.checked:
            in_background(self.checked.document.plan, partial(preview, self.checked.document), tell, self)

    def _changed(self, result: Result) -> None:
        if shiboken6.isValid(self):
            self.status.show_text(result.text)
            self.refresh()

    def _copy(self) -> None:
        if self.checked and (
            finding := next((finding for finding in self.checked.report.findings if finding.next), None)
        ):
            self.status.show_text(copy_command(finding))

    def _opt_in(self, is_wanted: bool) -> None:
        if self.checked and (workspace := self.checked.report.details.workspace):
            self._desk.performer.perform(self._desk.service.run_gates(workspace.root, is_wanted), self._changed)

    def follow(self, finding: Finding) -> None:
        assert finding.next
        if finding.action:
            self._desk.performer.perform(finding.action, self._changed)
        elif isinstance(finding.next.remedy, HandoffForm):
            self._write()
        elif finding.next.remedy is None:
            self.status.show_text(copy_command(finding))
        else:
            self._desk.follow(finding)

    def closeEvent(self, event: QCloseEvent) -> None:
        self._superseded.set()
        super().closeEvent(event)
