"""The "Check before quit" window."""

from functools import partial

from PySide6.QtCore import QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QContextMenuEvent, QCursor, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QCheckBox, QFrame, QMenu, QPushButton, QSizePolicy

from tray_app.model import rendering
from tray_app.model.findings import Group, Topic, bulk_actions
from tray_app.model.state import State
from tray_app.model.text import Ago, msg, plural, tr
from tray_app.ui.context import WindowContext
from tray_app.ui.headline import Headline
from tray_app.ui.menu import ways_to_quit
from tray_app.ui.rows import RowList
from tray_app.ui.widgets import Label, Window, button, enable, present, row, show_menu


class Popup(Window):
    quit_chosen = Signal()
    request_chosen = Signal(object)  # carries the function that makes the action
    dismissed = Signal()

    def __init__(self, context: WindowContext, menu: QMenu) -> None:
        super().__init__(tr("Check before quit"), width=38, height=12, reusable=True)
        # The question about a held quit must appear above the terminal in which Ctrl+C was pressed.
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint)
        self._context = context
        self._anchor = QRect()
        self.state: State | None = None
        self.bar = context.performer.new_bar()
        self.headline = Headline()
        self.findings = RowList(context, self.bar)
        self.banner = Label(bold=True)
        self.no_tray = Label(faint=True)
        self.also_stop = QCheckBox()
        self.banner.setFrameShape(QFrame.Shape.StyledPanel)
        self.banner.setMargin(7)
        # `_fit` sets the list's height.
        self.findings.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.more = QPushButton(tr("&Menu"))
        self.more.setMenu(menu)
        self.open = button(tr("&Open Closeout"), lambda: context.open(None))
        self.not_now = button(tr("&Not now"), self.close)
        self.quit = button(tr("&Quit DSH"), self.quit_chosen.emit)
        self.start = button(
            tr("&Start DSH"), lambda: context.performer.request(context.service.start_dsh, self.bar, has_consent=True)
        )
        self.ways = button("▾", self._show_ways_to_quit)
        self.ways.setAccessibleName(tr("Other ways to quit"))
        self.ways.setToolTip(f"{self.ways.accessibleName()} (Alt+↓)")
        self.ways.setShortcut(QKeySequence("Alt+Down"))
        self.ways.setFixedWidth(self.fontMetrics().height() * 2)
        self._lay_out()
        self._fitting = QTimer(self, singleShot=True)
        self._fitting.timeout.connect(self._fit_unless_pointed_at)
        self.findings.drawn.connect(lambda: self._fitting.start(0))
        # The scroll range changes when the outcome bar appears, for example.
        self.findings.verticalScrollBar().rangeChanged.connect(lambda: self._fitting.start(0))

    def _lay_out(self) -> None:
        for widget in (self.headline, self.banner, self.findings, self.no_tray, self.bar, self.also_stop):
            self.column.addWidget(widget, stretch=1 if widget is self.findings else 0)
        buttons = row(self.open, self.more, None, self.not_now, self.start)
        self.column.addLayout(buttons)
        split_button = row(self.quit, self.ways)
        buttons.addLayout(split_button)
        split_button.setSpacing(1)
        for optional in (self.banner, self.no_tray, self.also_stop, self.more, self.start, self.quit, self.ways):
            optional.hide()
        self.setMinimumWidth(self.width() * 7 // 8)

    def display(self, state: State) -> None:
        self.state = state
        report = state.report
        finding_ids = {finding.id for finding in state.report.findings}
        dsh_runs = bool(state.hosts or self.banner.text())
        about = [report.about] if dsh_runs or "no-home" in finding_ids else []
        if "profile" in finding_ids and not report.topic(Topic.STARTUP):
            about.append(msg("should start again"))
        about.append(msg("checked {when}", when=Ago(report.checked_at)))
        self.headline.display(report, state.headline, " · ".join(map(str, about)))
        self.findings.display(state.things, dsh_runs)
        count = len(bulk_actions(report.findings))
        self.also_stop.setText(
            str(plural("A&lso stop {n} orphan or leftover", "A&lso stop {n} orphans and leftovers", count))
        )
        self.also_stop.setVisible(bool(count and dsh_runs))
        self.not_now.setText(tr("&Not now") if dsh_runs else tr("Clos&e"))
        self.not_now.setAccessibleName(self.not_now.text().replace("&", ""))
        for widget in (self.quit, self.ways):
            widget.setVisible(dsh_runs)
        self.start.setVisible("no-processes" in finding_ids and "no-home" not in finding_ids and not dsh_runs)
        enable(self.start, not report.group(Group.MUST), state.headline)

    def _show_ways_to_quit(self) -> None:
        if self.state:
            ways = ways_to_quit(self._context.service, self.state, self.also_stop.isChecked())
            entries = ((text, partial(self.request_chosen.emit, make)) for text, make in ways)
            show_menu(self, self.quit.mapToGlobal(self.quit.rect().bottomLeft()), entries)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        show_menu(self, event.globalPos(), [(tr("Copy report"), self._copy_report)])

    def show_no_tray_note(self, is_missing: bool) -> None:
        """Shows or hides the note that this desktop has no tray, and the button that replaces the tray's menu."""
        why = tr(
            "This desktop has no tray, so Closeout has no icon. It keeps watching when you close this window; start it "
            "again to come back. On GNOME, the AppIndicator extension adds a tray."
        )
        self.no_tray.show_text(why if is_missing else "")
        self.more.setVisible(is_missing)

    def _fit(self) -> None:
        """Resizes the popup to its content, up to the screen's height, and keeps it on the screen."""
        screen = QGuiApplication.screenAt(self._anchor.center()) if self._anchor.isValid() else None
        if screen is None:
            screen = QGuiApplication.primaryScreen()
        available = screen.availableGeometry().adjusted(8, 32, -8, -12)
        self.column.activate()
        height_without_findings = self.column.totalHeightForWidth(self.width())
        height = min(height_without_findings + self.findings.wanted_height(self.width() - 32) + 6, available.height())
        # A scroll bar that appeared for a moment would narrow the rows, which would then wrap and need the scroll bar.
        policy = Qt.ScrollBarPolicy
        self.findings.setVerticalScrollBarPolicy(
            policy.ScrollBarAsNeeded if height == available.height() else policy.ScrollBarAlwaysOff
        )
        centre = self._anchor.center() if self._anchor.isValid() else available.center()
        corner = self.geometry().topLeft() if self.isVisible() else centre - QPoint(self.width(), height) / 2
        x = min(max(corner.x(), available.left()), available.right() - self.width())
        y = min(max(corner.y(), available.top()), available.bottom() - height)
        if height != self.height() or not self.isVisible():
            self.setGeometry(x, y, self.width(), height)

    def _fit_unless_pointed_at(self) -> None:
        """Resizes the popup, but waits while the pointer is on a button, so that the button does not move."""
        if self.isVisible():
            is_pointed_at = isinstance(self.childAt(self.mapFromGlobal(QCursor.pos())), QPushButton)
            if is_pointed_at:
                self._fitting.start(200)
            else:
                self._fit()

    def stay_on_top(self, is_wanted: bool) -> None:
        """Sets the flag on the native window, because changing the widget's flags would hide the widget."""
        handle = self.windowHandle()
        if handle:
            handle.setFlag(Qt.WindowType.WindowStaysOnTopHint, is_wanted)

    def open_near(self, anchor: QRect) -> None:
        self._anchor = anchor
        if not self.isVisible():
            self._fit()
        self.stay_on_top(True)
        self.not_now.setFocus()
        present(self)

    def _copy_report(self) -> None:
        if self.state:
            QGuiApplication.clipboard().setText(rendering.as_text(self.state.report))
            self.bar.tell(tr("The report was copied."))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.bar.clear()
        self.also_stop.setChecked(False)
        self.dismissed.emit()
        super().closeEvent(event)
