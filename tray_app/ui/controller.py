"""Connects the service to the tray, the menu and the windows."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import shiboken6
from PySide6.QtCore import QCoreApplication, QObject, Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication

from tray_app.model.actions import Action, AnyAction, Progress, Result
from tray_app.model.findings import Finding
from tray_app.model.pages import (
    HandoffForm,
    OpenPath,
    Page,
    PluginsPage,
    QuitButton,
    SessionPage,
    SettingsPage,
    StartupPage,
)
from tray_app.model.state import Hold, Notice, State
from tray_app.model.text import tr
from tray_app.service import TrayService
from tray_app.ui import language
from tray_app.ui.desk import Desk
from tray_app.ui.menu import TrayMenu
from tray_app.ui.outcomes import Outcomes
from tray_app.ui.performer import Performer
from tray_app.ui.popup import Popup
from tray_app.ui.quit_flow import QuitFlow
from tray_app.ui.report_view import copy_command
from tray_app.ui.threads import in_background, on_ui_thread
from tray_app.ui.tray import Tray
from tray_app.ui.widgets import Window, present, tell


def _window_for(page: Page, desk: Desk) -> Window:
    """Imported when first opened, to keep the idle tray small."""
    match page:
        case SessionPage(folder) if folder:
            from tray_app.ui.session_window import SessionWindow

            return SessionWindow(desk, folder)
        case StartupPage(profile):
            from tray_app.ui.profile_window import ProfileWindow

            return ProfileWindow(desk, profile)
        case PluginsPage():
            from tray_app.ui.trials_window import TrialsWindow

            return TrialsWindow(desk)
        case SettingsPage():
            from tray_app.ui.settings_window import SettingsWindow

            return SettingsWindow(desk)
    from tray_app.ui.workspace_chooser import WorkspaceChooser

    return WorkspaceChooser(desk)


class Controller(QObject):
    def __init__(self) -> None:
        super().__init__()
        self.state: State | None = None
        self.service = TrayService(self)
        self.performer = Performer(self.service)
        self.menu = TrayMenu(self)
        self.tray = Tray(self.menu)
        self.outcomes = Outcomes(self._show_outcome, self._notify_outcomes, lambda: bool(self.performer.under_way))
        self.quit_flow = QuitFlow(self.service, self.perform_all, lambda: self.popup, self._open_popup)
        self.popup = self._make_popup()
        self.windows: dict[Page, Window] = {}
        self.performer.changed.connect(self._draw_popup)
        self.tray.clicked.connect(self.show_popup)
        self.tray.appeared.connect(lambda: self.popup.say_no_tray(False))

    def start(self, at_login: bool) -> None:
        def welcome() -> None:  # Windows hides a new icon behind an arrow, so nothing else would show that it started
            self.tray.notify(tr("Closeout is watching DSH"), [tr("Click its icon in the tray before you quit DSH.")])

        app = QGuiApplication.instance()
        assert isinstance(app, QGuiApplication)
        direct = Qt.ConnectionType.DirectConnection
        app.commitDataRequest.connect(lambda manager: self.quit_flow.session_ending(manager, self.state), direct)
        self.service.start()
        self.service.settle_in(partial(on_ui_thread, welcome) if not at_login and self.tray.is_available else None)
        if not at_login and not self.tray.is_available:
            QTimer.singleShot(300, self.show_popup)

    def stop(self) -> None:
        self.service.stop()
        if self.tray.icon:
            self.tray.icon.hide()

    def _make_popup(self) -> Popup:
        popup = Popup(self, self.menu)
        popup.quit_chosen.connect(self.quit_flow.quit_chosen)
        popup.dismissed.connect(self._popup_closed)
        return popup

    # The service calls these four on its own threads.

    def publish(self, state: State) -> None:
        on_ui_thread(lambda: self.display(state))

    def notify(self, notice: Notice) -> None:
        on_ui_thread(lambda: self._show_notice(notice))

    def ask_about_quit(self, hold: Hold | None) -> None:
        on_ui_thread(lambda: self.quit_flow.ask_about(hold))

    def suggest(self, action: AnyAction) -> None:
        on_ui_thread(
            lambda: self.performer.perform(action, lambda done: None if done.outcome.succeeded else tell(done.text))
        )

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

    def _draw_popup(self) -> None:
        if self.state:
            self.popup.display(self.state, self.performer.under_way)

    def _open_popup(self) -> None:
        self._draw_popup()
        self.popup.say_no_tray(not self.tray.is_available)
        self.popup.open_near(self.tray.place)
        self.service.set_on_screen(True)

    def show_popup(self) -> None:
        """At once, with the last report; the fresh one follows."""
        self._open_popup()
        QTimer.singleShot(50, self.service.refresh)

    def _popup_closed(self) -> None:
        self.service.set_on_screen(False)
        self.outcomes.repeat_unread()
        self.quit_flow.not_now()

    def _show_notice(self, notice: Notice) -> None:
        if self.state and self.state.settings.notifications:
            clicked = partial(self.open, SessionPage(session=notice.session)) if notice.session else None
            self.tray.notify(str(notice.title), list(map(str, notice.lines)), clicked)

    def _show_outcome(self, result: Result) -> bool:
        if not self.popup.isVisible() and not self.tray.is_available:
            self._open_popup()
        if self.popup.isVisible():
            self.popup.add_outcome(result.text)
        return self.popup.isVisible()

    def _notify_outcomes(self, lines: list[str]) -> None:
        self.tray.notify("Closeout", lines)

    def follow(self, finding: Finding) -> None:
        assert finding.next
        if isinstance(remedy := finding.next.remedy, Action):
            self.perform_all([remedy])
        elif remedy:
            self.open(remedy)
        else:
            copied = copy_command(finding)
            if self.popup.isVisible():
                self.popup.add_outcome(copied)

    def perform_all(self, actions: Sequence[AnyAction]) -> None:
        for action in actions:
            progress = Progress(tell=lambda part: on_ui_thread(lambda: self.outcomes.add(part)))
            self.performer.perform(action, self.outcomes.add, progress)

    def set_seen(self, finding: Finding, is_seen: bool) -> None:
        self.service.dismiss(finding, is_seen)

    def open(self, page: Page) -> Window | None:
        """Opens its window, or raises and refreshes the one that is open. There is one for each workspace."""
        match page:
            case OpenPath(path):
                self._open_path(path)
            case SessionPage(None, session):
                in_background(lambda: SessionPage(self.service.folder_of(session or ""), session), self.open, tell)
            case SessionPage(folder, session):
                from tray_app.ui.session_window import SessionWindow

                if isinstance(window := self._present(SessionPage(folder)), SessionWindow):
                    window.choose(session)
                return window
            case QuitButton() | HandoffForm():  # each has its place in the window that shows its finding
                self.show_popup()
            case _:
                return self._present(page)
        return None

    def _present(self, page: Page) -> Window:
        self._forget_closed_windows()
        if (window := self.windows.get(page)) is None:
            window = self.windows[page] = _window_for(page, self)
            window.destroyed.connect(lambda: QTimer.singleShot(0, self._forget_closed_windows))
        if not self.popup.banner.text():  # it would stay on top of the window
            self.popup.close()
        window.refresh()
        present(window)
        return window

    def _forget_closed_windows(self) -> None:
        self.windows = {page: it for page, it in self.windows.items() if shiboken6.isValid(it) and it.isVisible()}

    def _open_path(self, path: Path) -> None:
        """A file is shown in its folder unless it is plain text: opening a script would run it."""

        def harmless() -> Path:
            is_text = path.suffix in (".log", ".md", ".json", ".yml", ".yaml") and path.is_file()
            return path if is_text else next(folder for folder in (path, *path.parents) if folder.is_dir())

        in_background(harmless, lambda found: QDesktopServices.openUrl(QUrl.fromLocalFile(found)), tell)

    def open_log(self) -> None:
        in_background(self.service.error_log, self._open_path, tell)

    def quit_closeout(self) -> None:
        QCoreApplication.exit()
