"""Connects the monitor to the tray, the menu and the windows."""

import importlib
from pathlib import Path

import shiboken6
from PySide6.QtCore import QCoreApplication, QObject, Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QWidget

from tray_app.actions.stopping import Result
from tray_app.report import Action, Finding
from tray_app.system import error_log, memory, programs
from tray_app.text import tr
from tray_app.ui import language, offers
from tray_app.ui.menu import TrayMenu
from tray_app.ui.popup import Popup
from tray_app.ui.quit_flow import QuitFlow
from tray_app.ui.report_view import copy_command
from tray_app.ui.stops import Stops
from tray_app.ui.threads import in_background, on_ui_thread
from tray_app.ui.tray import Tray
from tray_app.ui.widgets import present, tell
from tray_app.watch.monitor import Monitor
from tray_app.watch.state import Hold, Notice, State

# Imported when first opened, to keep the idle tray small.
_WINDOWS = {
    "settings": ("settings_window", "SettingsWindow"),
    "workspaces": ("workspace_chooser", "WorkspaceChooser"),
    "profile": ("profile_window", "ProfileWindow"),
    "trials": ("trials_window", "TrialsWindow"),
    "session": ("session_window", "SessionWindow"),
}


class Controller(QObject):
    def __init__(self) -> None:
        super().__init__()
        self.state: State | None = None
        self._was_started_by_hand = False
        self.monitor = Monitor(self)
        self.menu = TrayMenu(self)
        self.tray = Tray(self.menu)
        self.stops = Stops(self.monitor, self._show_outcome, self._notify_outcomes, self._draw_popup)
        self.quit_flow = QuitFlow(self.monitor, self.stops, lambda: self.popup, self._open_popup)
        self.popup = self._make_popup()
        self.windows: dict[tuple[object, ...], QWidget] = {}
        self.tray.clicked.connect(self.show_popup)
        self.tray.appeared.connect(lambda: self.popup.say_no_tray(False))

    def start(self, at_login: bool) -> None:
        app = QGuiApplication.instance()
        assert isinstance(app, QGuiApplication)
        direct = Qt.ConnectionType.DirectConnection
        app.commitDataRequest.connect(lambda manager: self.quit_flow.session_ending(manager, self.state), direct)
        in_background(programs.widen_path, lambda _: self.monitor.refresh_for_user(), lambda _: None)
        self._was_started_by_hand = not at_login
        self.monitor.start()
        if not at_login and not self.tray.is_available:
            QTimer.singleShot(300, self.show_popup)

    def stop(self) -> None:
        self.monitor.stop()
        self.stops.finish()
        if self.tray.icon:
            self.tray.icon.hide()

    def _make_popup(self) -> Popup:
        popup = Popup(self, self.menu)
        popup.quit_chosen.connect(self.quit_flow.quit_chosen)
        popup.dismissed.connect(self._popup_closed)
        return popup

    # The monitor calls these three on its own threads.

    def publish(self, state: State) -> None:
        on_ui_thread(lambda: self.display(state))

    def notify(self, notice: Notice) -> None:
        on_ui_thread(lambda: self._show_notice(notice))

    def ask_about_quit(self, hold: Hold | None) -> None:
        on_ui_thread(lambda: self.quit_flow.ask_about(hold))

    def display(self, state: State) -> None:
        before, self.state = self.state, state
        if before and before.settings.language != state.settings.language:
            language.apply(state.settings)
            self.popup.close()
            self.popup.deleteLater()
            self.popup = self._make_popup()
        self.tray.display(state)
        self.menu.display(state)
        if self.popup.isVisible():
            self._draw_popup()
        offers.make(state, self.monitor)
        # Windows hides a new icon behind an arrow, so nothing else would show that it started.
        if (
            not before
            and self._was_started_by_hand
            and self.tray.is_available
            and offers.is_first_start(state, self.monitor)
        ):
            self.tray.notify(tr("Closeout is watching DSH"), [tr("Click its icon in the tray before you quit DSH.")])

    def _draw_popup(self) -> None:
        if self.state:
            self.popup.display(self.state, self.stops.stopping)

    def _open_popup(self) -> None:
        self._draw_popup()
        self.popup.say_no_tray(not self.tray.is_available)
        self.popup.open_near(self.tray.place)
        self.monitor.is_on_screen = True

    def show_popup(self) -> None:
        """At once, with the last report; the fresh one follows."""
        self._open_popup()
        QTimer.singleShot(50, self.monitor.refresh_for_user)

    def _popup_closed(self) -> None:
        self.monitor.is_on_screen = False
        self.stops.repeat_unread()
        self.quit_flow.not_now()

    def _show_notice(self, notice: Notice) -> None:
        if self.state and self.state.settings.notifications:
            session = notice.session
            clicked = (lambda: self.open_workspace(None, session)) if session else None
            self.tray.notify(str(notice.title), list(map(str, notice.lines)), clicked)

    def _show_outcome(self, result: Result) -> bool:
        if not self.popup.isVisible() and not self.tray.is_available:
            self._open_popup()
        if self.popup.isVisible():
            self.popup.add_outcome(result.text)
        return self.popup.isVisible()

    def _notify_outcomes(self, lines: list[str]) -> None:
        self.tray.notify("Closeout", lines)

    def perform(self, finding: Finding) -> None:
        assert finding.next
        step = finding.next
        if step.action is Action.STOP:
            self.stops.stop(finding)
        elif step.action is Action.CONFIRM_STOP:
            self.stops.confirm_and_stop(finding)
        elif step.action is Action.CHECK_SESSION:
            self.open_workspace(None, str(step.target))
        elif step.action is Action.OPEN:
            self.open_path(Path(str(step.target)))
        elif step.action is Action.RESTORE:
            self.open_window("profile", step.target)
        elif step.action is Action.DECIDE_TRIAL:
            self.open_window("trials")
        else:
            copied = copy_command(finding)
            if self.popup.isVisible():
                self.popup.add_outcome(copied)

    def stop_all(self, findings: list[Finding]) -> None:
        for finding in findings:
            self.stops.stop(finding)

    def set_seen(self, finding: Finding, is_seen: bool) -> None:
        self.monitor.mark("seen", finding.mark, is_seen)

    def open_window(self, name: str, *arguments: object) -> QWidget:
        """Opens it, or raises and refreshes the one that is open."""
        self._forget_closed_windows()
        if (window := self.windows.get((name, *arguments))) is None:
            module, kind = _WINDOWS[name]
            window = getattr(importlib.import_module(f"tray_app.ui.{module}"), kind)(self, *arguments)
            self.windows[name, *arguments] = window
            window.destroyed.connect(lambda: QTimer.singleShot(0, self._tidy_up))
        if not self.popup.banner.text():  # it would stay on top of the window
            self.popup.close()
        window.refresh()  # type: ignore[union-attr]
        present(window)
        return window

    def _forget_closed_windows(self) -> None:
        self.windows = {
            key: window for key, window in self.windows.items() if shiboken6.isValid(window) and window.isVisible()
        }

    def _tidy_up(self) -> None:
        self._forget_closed_windows()
        memory.give_back()

    def open_workspace(self, folder: Path | None, session: str | None = None) -> None:
        """One window for each workspace. Without a folder, that of the session."""

        def show(found: Path) -> None:
            self.open_window("session", found).choose(session)  # type: ignore[attr-defined]

        if folder:
            show(folder)
        else:
            in_background(lambda: self.monitor.fresh_facts().folder_of(str(session)), show, tell)

    def open_path(self, path: Path) -> None:
        """A file is shown in its folder unless it is plain text: opening a script would run it."""

        def harmless() -> Path:
            is_text = path.suffix in (".log", ".md", ".json", ".yml", ".yaml") and path.is_file()
            return path if is_text else next(folder for folder in (path, *path.parents) if folder.is_dir())

        in_background(harmless, lambda found: QDesktopServices.openUrl(QUrl.fromLocalFile(found)), tell)

    def open_log(self) -> None:
        def show(exists: bool) -> None:
            self.open_path(error_log.path()) if exists else tell(tr("No error has been logged."))

        in_background(error_log.path().exists, show, tell)

    def quit_closeout(self) -> None:
        QCoreApplication.exit()
