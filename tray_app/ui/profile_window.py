"""Will DSH start again? With the rehearsal, and the way back."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QComboBox, QProgressBar

from tray_app import settings
from tray_app.actions import rehearsal, snapshots
from tray_app.actions.snapshots import Files
from tray_app.checks import profile
from tray_app.checks.app import check_profile
from tray_app.checks.app_facts import AppFacts, AppOptions
from tray_app.checks.sources import attempt
from tray_app.dsh.profile import history
from tray_app.dsh.profile.faults import Examination
from tray_app.dsh.profile.targets import ProfileChoice
from tray_app.report import Finding, Report, Step
from tray_app.text import Message, clock, msg, tr
from tray_app.ui.report_view import FindingList, Headline, copy_command
from tray_app.ui.threads import in_background, on_ui_thread
from tray_app.ui.widgets import Label, Window, ask, button, row

if TYPE_CHECKING:
    from tray_app.ui.controller import Controller


class _WayBack(Struct):
    label: Message
    preview: list[Message]
    files: Files


class _Look(Struct):
    report: Report
    found: Examination | None
    state: Files = {}
    ways: list[_WayBack] = []


def _ways_back(facts: AppFacts, found: Examination, state: Files) -> list[_WayBack]:
    ways = []
    for plugin in profile.culprits(facts, found):
        if files := attempt(lambda: snapshots.without_plugin(found, plugin), None):  # noqa: B023
            ways.append(
                _WayBack(
                    msg("Switch off just {name}", name=plugin),
                    [msg("{name} will be switched off.", name=plugin)],
                    files,
                )
            )
    for snapshot in sorted(history.snapshots(found.target), key=lambda snapshot: snapshot.reason == "undo"):
        if (files := snapshots.wanted_state(found, snapshot)) != state:
            label = msg("Back to {when}: {why}", when=clock(snapshot.taken_at), why=snapshots.describe(snapshot))
            ways.append(_WayBack(label, snapshots.preview(found.target, snapshot, files), files))
    return ways


class ProfileWindow(Window):
    def __init__(self, controller: "Controller", folder: Path | None = None) -> None:
        super().__init__(tr("Will DSH start again?"), 46, 28)
        self._controller, self._options = controller, AppOptions(profile=ProfileChoice(str(folder or "")))
        self._look: _Look | None = None
        self._cancel: threading.Event | None = None
        self.headline, self.findings, self.status = Headline(), FindingList(controller, self), Label()
        self.findings.keeps_unfolded = True
        self.progress, self.ways = QProgressBar(textVisible=False, maximum=0), QComboBox()
        self.progress.setAccessibleName(tr("Rehearsal"))
        self.ways.setAccessibleName(tr("Ways back"))
        self.ways.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.rehearse, self.restore = (
            button(tr("&Rehearse a start"), self._rehearse_clicked),
            button(tr("R&estore…"), self._restore),
        )
        for widget in (self.headline, self.findings, self.status, self.progress):
            self.column.addWidget(widget, stretch=widget is self.findings)
        self.column.addLayout(ways := row(self.ways, self.restore))
        ways.setStretch(0, 1)
        self.open = button(tr("&Open the file"), self._open_file)
        self.column.addLayout(row(self.rehearse, self.open, None, button(tr("C&lose"), self.close)))
        for optional in (self.status, self.progress, self.open):
            optional.hide()

    def refresh(self) -> None:
        def read() -> _Look:
            facts = AppFacts(self._options, self._controller.monitor.facts.readers)
            found = max(attempt(lambda: facts.profiles, []), key=lambda found: found.outcome, default=None)
            if found is None:
                return _Look(check_profile(facts), None)
            state = snapshots.present_state(found.target)
            return _Look(check_profile(facts), found, state, _ways_back(facts, found, state))

        in_background(read, self._display, self.status.show_text, self)

    def _display(self, look: _Look) -> None:
        self._look = look
        self.headline.display(look.report, look.report.verdict_text, look.report.about)
        # This is the window that the popup's button leads to, so here the rows offer their commands.
        rows = (replace(f, next=Step(f.next.command)) if f.next else f for f in look.report.findings)
        self.findings.display(replace(look.report, findings=tuple(rows)))
        self.ways.clear()
        self.ways.addItems([str(way.label) for way in look.ways] or [tr("No other state has been saved yet")])
        self.ways.setEnabled(bool(look.ways))
        self.restore.setEnabled(bool(look.ways) or self._was_interrupted())
        self.rehearse.setEnabled(look.found is not None)
        self.open.setVisible(bool(look.found and look.found.faults))

    def _open_file(self) -> None:
        if self._look and self._look.found:
            self._controller.open_path(self._look.found.faults[0].file)

    def _was_interrupted(self) -> bool:
        return bool(self._look and any(finding.id == "restore-interrupted" for finding in self._look.report.findings))

    def _rehearse_clicked(self) -> None:
        state = self._controller.state
        if self._cancel:
            self._cancel.set()
        elif state and state.settings.rehearse_automatically:
            self._rehearse()
        else:
            text = tr(
                "A rehearsal starts your DSH on a throw-away copy, without your conversations and keys. It runs your "
                "plugins and MCP servers, which can reach the network.\n\nFrom now on Closeout will rehearse after "
                "each change to the profile. You can switch that off in Settings."
            )
            ask(tr("Rehearse a start?"), text, tr("&Rehearse"), lambda: on_ui_thread(self._rehearse, self))

    def _rehearse(self) -> None:
        def work(found: Examination) -> None:
            try:
                rehearsal.rehearse(
                    found.target, cancel, lambda step: on_ui_thread(lambda: self.status.show_text(step), self)
                )
            finally:
                if not settings.load_or_default().rehearse_automatically:
                    settings.change(rehearse_automatically=True)

        if self._look and (found := self._look.found) and not self._cancel:
            self._cancel = cancel = threading.Event()
            self.progress.show()
            self.rehearse.setText(tr("&Cancel"))
            in_background(
                lambda: work(found),
                lambda _: self._done(""),
                lambda why: self._done(tr("Not rehearsed: {cause}", cause=why)),
                self,
            )

    def _done(self, text: object) -> None:
        self._cancel = None
        self.progress.hide()
        self.rehearse.setText(tr("&Rehearse a start"))
        self.status.show_text(text)
        self.refresh()

    def _change(self, work: Callable[[], object]) -> None:
        in_background(work, lambda _: self._done(tr("Done. The state from before is in the list.")), self._done, self)

    def _restore(self) -> None:
        if not (self._look and (found := self._look.found)):
            return
        if self._was_interrupted():
            self._change(lambda: snapshots.finish_interrupted(found.target))
            return
        way, seen = self._look.ways[self.ways.currentIndex()], self._look.state
        text = "\n".join([*map(str, way.preview), "", tr("Go ahead? The present state is saved first.")])
        ask(
            str(way.label),
            text,
            tr("&Restore"),
            lambda: self._change(lambda: snapshots.restore(found.target, way.files, seen)),
        )

    def perform(self, finding: Finding) -> None:
        self.status.show_text(copy_command(finding))

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._cancel:
            self._cancel.set()
        super().closeEvent(event)
