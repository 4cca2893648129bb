"""Check before quit."""

from collections.abc import Set

from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import QCloseEvent, QGuiApplication
from PySide6.QtWidgets import QCheckBox, QFrame, QMenu, QPushButton

from tray_app.model import rendering
from tray_app.model.findings import bulk_actions
from tray_app.model.state import State
from tray_app.model.text import Ago, msg, plural, tr
from tray_app.ui.report_view import Commands, FindingList, Headline
from tray_app.ui.widgets import Label, Window, button, present, row

_OUTCOMES_SHOWN = 4


class Popup(Window):
    quit_chosen = Signal()
    dismissed = Signal()

    def __init__(self, commands: Commands, menu: QMenu) -> None:
        super().__init__(tr("Check before quit"), 42, 20, reusable=True)
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint)  # a held quit is asked from under a terminal
        self.state: State | None = None
        self.outcomes: list[str] = []
        self.headline, self.findings = Headline(), FindingList(commands)
        self.banner, self.no_tray, self.status = Label(bold=True), Label(faint=True), Label()
        self.banner.setFrameShape(QFrame.Shape.StyledPanel)
        self.banner.setMargin(7)
        self.also_stop = QCheckBox()
        self.more = QPushButton(tr("&Menu"))
        self.more.setMenu(menu)
        self.copy = button(tr("&Copy report"), self._copy)
        self.not_now = button(tr("&Not now"), self.close)
        self.quit = button(tr("&Quit DSH"), self.quit_chosen.emit)
        for widget in (self.headline, self.banner, self.findings, self.no_tray, self.status, self.also_stop):
            self.column.addWidget(widget, stretch=widget is self.findings)
        self.column.addLayout(row(self.copy, self.more, None, self.not_now, self.quit))
        for optional in (self.banner, self.no_tray, self.status, self.also_stop, self.more):
            optional.hide()
        self.copy.setEnabled(False)
        self.quit.setEnabled(False)
        self.setMinimumWidth(self.width() * 3 // 4)

    def display(self, state: State, under_way: Set[str] = frozenset()) -> None:
        self.state, report = state, state.report
        about = msg("{about} · checked {when}", about=report.about, when=Ago(report.checked_at))
        self.headline.display(report, report.verdict_text, about)
        self.findings.display(report, state.seen, under_way)
        count = len(bulk_actions(report.findings))
        self.also_stop.setText(
            str(plural("&Also stop {n} orphan or leftover", "&Also stop {n} orphans and leftovers", count))
        )
        self.also_stop.setVisible(bool(count and state.hosts))
        self.copy.setEnabled(True)
        self.not_now.setText(tr("&Not now") if state.hosts or self.banner.text() else tr("Clos&e"))
        self.not_now.setAccessibleName(self.not_now.text().replace("&", ""))
        self.quit.setEnabled(bool(state.hosts or self.banner.text()))

    def say_no_tray(self, is_missing: bool) -> None:
        why = tr(
            "This desktop has no tray, so Closeout has no icon. It keeps watching when you close this window; start it "
            "again to come back. On GNOME, the AppIndicator extension adds a tray."
        )
        self.no_tray.show_text(why if is_missing else "")
        self.more.setVisible(is_missing)

    def add_outcome(self, text: object) -> None:
        self.outcomes.append(str(text))
        earlier = len(self.outcomes) - _OUTCOMES_SHOWN
        more = [tr("… and {count} more", count=earlier)] if earlier > 0 else []
        self.status.show_text("\n".join([*self.outcomes[-_OUTCOMES_SHOWN:], *more]))

    def open_near(self, anchor: QRect) -> None:
        """Sized and placed only as it opens, so that its buttons stay put afterwards."""
        if not self.isVisible():
            screen = (anchor.isValid() and QGuiApplication.screenAt(anchor.center())) or QGuiApplication.primaryScreen()
            room = screen.availableGeometry().adjusted(8, 8, -8, -40)
            self.column.activate()
            rest = self.column.totalHeightForWidth(self.width()) - self.findings.sizeHint().height()
            lines = self.fontMetrics().height()
            wanted = max(self.findings.wanted_height(self.width() - 36) + 2 * lines, 14 * lines)
            self.resize(self.width(), min(rest + wanted, room.height() * 5 // 6))
            centre = anchor.center() if anchor.isValid() else room.center()
            x = min(max(centre.x() - self.width() // 2, room.left()), room.right() - self.width())
            self.move(QPoint(x, min(max(centre.y() - self.height() // 2, room.top()), room.bottom() - self.height())))
        self.not_now.setFocus()
        present(self)

    def _copy(self) -> None:
        if self.state:
            QGuiApplication.clipboard().setText(rendering.as_text(self.state.report))
            self.add_outcome(tr("The report was copied."))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.outcomes.clear()
        self.status.show_text("")
        self.also_stop.setChecked(False)
        self.dismissed.emit()
        super().closeEvent(event)
