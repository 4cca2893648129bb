"""May this session be archived or deleted? For one session of a workspace, or for all of them."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QCloseEvent, QIcon
from PySide6.QtWidgets import QCheckBox, QComboBox, QProgressBar

from tray_app import settings
from tray_app.checks.session import STILL_RUNNING, check_each, check_session
from tray_app.checks.session_facts import SessionFacts, SessionOptions
from tray_app.checks.sources import attempt
from tray_app.checks.workspaces import SessionEntry, sessions_in
from tray_app.report import Action, Finding, Group, Report, Verdict
from tray_app.text import Ago, Message, plural, printable, shortened, tr
from tray_app.ui import badge
from tray_app.ui.document_preview import preview_document
from tray_app.ui.report_view import FindingList, Headline, copy_command
from tray_app.ui.table import Table
from tray_app.ui.threads import in_background, on_ui_thread
from tray_app.ui.widgets import Label, Window, button, row

if TYPE_CHECKING:
    from tray_app.ui.controller import Controller

ALL = ""
Checked = tuple[SessionEntry, Report]


def _obstacle(report: Report) -> Finding | None:
    """The first reason not to delete the session now."""
    running = (finding for finding in report.findings if finding.id == STILL_RUNNING)
    return next(iter([*report.group(Group.MUST), *report.faults, *running]), None)


def _can_go(report: Report) -> bool:
    return _obstacle(report) is None


def _is_only_running(report: Report) -> bool:
    obstacle = _obstacle(report)
    return obstacle is not None and obstacle.id == STILL_RUNNING


def _icon(checked: Checked) -> QIcon:
    _, report = checked
    return badge.look_icon() if _is_only_running(report) else badge.verdict_icon(report)


def _answer(report: Report) -> str:
    if _is_only_running(report):
        return tr("Still running")
    if report.is_safe:
        return tr("Can go") if _can_go(report) else tr("Not fully checked")
    return tr("Needs a handoff") if report.verdict is Verdict.WRITE_HANDOFF else tr("Do not delete")


class SessionWindow(Window):
    def __init__(self, controller: "Controller", folder: Path) -> None:
        super().__init__(tr("{name} – session check", name=folder.name or folder), 46, 34)
        self._controller, self.folder = controller, folder
        self._readers = controller.monitor.facts.readers
        self._session, self._superseded = ALL, threading.Event()
        self.checked: tuple[SessionFacts, Report] | None = None
        self.picker, self.progress = QComboBox(), QProgressBar(textVisible=False)
        self.progress.setMaximumHeight(6)
        self.picker.setAccessibleName(tr("Session"))
        self.picker.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.picker.activated.connect(lambda: self.choose(self.picker.currentData()))
        self.progress.setAccessibleName(tr("Checking…"))
        (policy := self.progress.sizePolicy()).setRetainSizeWhenHidden(True)
        self.progress.setSizePolicy(policy)
        self.headline, self.findings, self.status = Headline(), FindingList(controller, self), Label()
        self.overview = Table[Checked](tr("Answer"), tr("Session"), tr("Last active"), tr("Why"), icon_of=_icon)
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
        folder_button = button(tr("&Open folder"), lambda: controller.open_path(folder))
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
        self._readers.store.touch()
        sessions = sessions_in(self.folder, self._readers)
        show(lambda: self._list_sessions(sessions, session))
        if session or not sessions:
            options = SessionOptions(self.folder, session, True) if session else SessionOptions(self.folder, hours=12)
            facts = SessionFacts(options, self._readers)
            report, root = check_session(facts), attempt(lambda: facts.workspace.root, self.folder)
            has_gates = attempt(
                lambda: any((root / "tools").glob("rules-*")) or any((root / "tools").glob("hygiene-*")), False
            )
            show(partial(self._show_one, facts, report, has_gates, attempt(lambda: bool(facts.gate_folder), False)))
            return
        done: list[Checked] = []
        for pair in check_each(sessions, SessionOptions(self.folder), self._readers):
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

    def _show_one(self, facts: SessionFacts, report: Report, has_gates: bool, runs_gates: bool) -> None:
        self.checked = facts, report
        self._settle(is_overview=False)
        self.headline.display(
            report, report.verdict_text, report.about if self._session else tr("Changes of the last 12 hours")
        )
        self.findings.display(report)
        self.gates.setVisible(has_gates or runs_gates)
        self.gates.setChecked(runs_gates)
        self.copy.setEnabled(any(finding.next for finding in report.findings))
        self.write.setEnabled(True)
        self.write.setText(tr("&Write handoff…") if self._wants_handoff() else tr("&Write report…"))

    def _show_all(self, checked: list[Checked]) -> None:
        self._settle(is_overview=True)
        checked.sort(key=lambda pair: (_can_go(pair[1]), pair[1].is_safe))
        free = sum(_can_go(report) for _, report in checked)
        verdict = plural(
            "{free} of {n} session can be deleted", "{free} of {n} sessions can be deleted", len(checked), free=free
        )
        self.headline.display(checked[0][1], verdict, tr("Any of them can be archived. Open one to see why."))

        def why(report: Report) -> object:
            first = obstacle.text if (obstacle := _obstacle(report)) else ""
            return str(first).replace(tr("{value}", value=self.folder), tr("{value}", value=self.folder.name))

        self.overview.fill(
            ((e, report), (_answer(report), e.name, Ago(e.written_at), why(report))) for e, report in checked
        )

    def _failed(self, cause: Message) -> None:
        self.progress.hide()
        self.headline.display(None, tr("Not checked"), cause)

    def _wants_handoff(self) -> bool:
        data = self.checked[1].data if self.checked and self._session else {}
        handoff, workspace = data.get("handoff"), data.get("workspace")
        is_needed = isinstance(handoff, dict) and bool(handoff["needed"])
        return is_needed or (isinstance(workspace, dict) and workspace["shape"] == "handoff")

    def _write(self) -> None:
        if self.checked:
            preview_document(*self.checked, self._wants_handoff(), self._written, self)

    def _written(self, path: Path) -> None:
        self.status.show_text(tr("Written: {path}", path=path))
        self.refresh()

    def _copy(self) -> None:
        if self.checked and (finding := next((finding for finding in self.checked[1].findings if finding.next), None)):
            self.status.show_text(copy_command(finding))

    def _opt_in(self, is_wanted: bool) -> None:
        def save(facts: SessionFacts) -> None:
            root = str(facts.workspace.root)
            others = [folder for folder in settings.load_or_default().gate_folders if folder != root]
            settings.change(gate_folders=(*others, *[root] * is_wanted))

        if self.checked:
            in_background(partial(save, self.checked[0]), lambda _: self.refresh(), self.status.show_text, self)

    def perform(self, finding: Finding) -> None:
        assert finding.next
        if finding.next.action is Action.WRITE_HANDOFF:
            self._write()
        elif finding.next.action is Action.COPY:
            self.status.show_text(copy_command(finding))
        else:
            self._controller.perform(finding)

    def closeEvent(self, event: QCloseEvent) -> None:
        self._superseded.set()
        super().closeEvent(event)
