"""Connects the service to the tray, the menu and the windows."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QCoreApplication, QObject, Qt, QTimer
from PySide6.QtGui import QGuiApplication

from tray_app.model.actions import Action, AnyAction
from tray_app.model.findings import NextStep
from tray_app.model.pages import OpenPath, Page, SessionPage
from tray_app.model.shell import command_line
from tray_app.model.state import START_KEY, Hold, Notice, State
from tray_app.model.text import tr
from tray_app.service import TrayService
from tray_app.ui import language
from tray_app.ui.kit.windows import present
from tray_app.ui.menu import TrayMenu
from tray_app.ui.opening import open_path
from tray_app.ui.outcome_bar import OutcomeBar
from tray_app.ui.performer import Performer
from tray_app.ui.popup import Popup
from tray_app.ui.quit_flow import QuitFlow
from tray_app.ui.session_end import SessionEnd
from tray_app.ui.threads import on_ui_thread
from tray_app.ui.tray import Tray

if TYPE_CHECKING:
    from tray_app.ui.welcome import Welcome
    from tray_app.ui.window.main_window import MainWindow


class Controller(QObject):
    """Owns the service, the tray icon and the windows, and passes each new state on to them."""

    def __init__(self) -> None:
        super().__init__()
        self.state: State | None = None
        self.service = TrayService(self)
        self.performer = Performer(self.service, self._notify_outcomes)
        self.menu = TrayMenu(self)
        self.tray = Tray(self.menu)
        self.quit_flow = QuitFlow(self.service, self.performer, lambda: self.popup, self._open_popup)
        self.popup = self._make_popup()
        self.window: MainWindow | None = None
        self.welcome: Welcome | None = None
        self.session_end = SessionEnd(self.service, self._quit_dsh_at_once)
        self._retired: list[object] = []  # windows from before a change of language or theme
        self.performer.began.connect(self.quit_flow.mark_user_present)
        self.tray.clicked.connect(self.show_popup)
        self.tray.appeared.connect(lambda: self.popup.set_has_tray(True))
        self.performer.changed.connect(self._update_tray)

    def start(self, at_login: bool, page: Page | None = None) -> None:
        app = QGuiApplication.instance()
        assert isinstance(app, QGuiApplication)
        direct = Qt.ConnectionType.DirectConnection
        app.commitDataRequest.connect(lambda manager: self.quit_flow.session_ending(manager, self.state), direct)
        app.applicationStateChanged.connect(self._application_state_changed)
        app.styleHints().colorSchemeChanged.connect(self._remake_windows, Qt.ConnectionType.QueuedConnection)
        self.service.start()
        welcome = None if at_login or page else partial(on_ui_thread, self._welcome)
        self.service.on_start(welcome)
        if page:
            QTimer.singleShot(300, lambda: self.open(page))
        elif not at_login and not self.tray.is_available:
            QTimer.singleShot(300, self.show_popup)

    def stop(self) -> None:
        if self.window:
            self.window.close()
        self.popup.bar.cancel_all()
        self.service.stop()
        if self.tray.icon:
            self.tray.icon.hide()

    def _welcome(self) -> None:
        from tray_app.ui.welcome import Welcome

        self.welcome = self.welcome or Welcome(self)
        present(self.welcome)

    def _make_popup(self) -> Popup:
        popup = Popup(self, self.menu)
        popup.quit_chosen.connect(self.quit_flow.quit_chosen)
        popup.not_now_chosen.connect(self.quit_flow.not_now)
        popup.request_chosen.connect(self.quit_flow.request)
        popup.dismissed.connect(self._popup_closed)
        return popup

    # The service calls these three on its own threads.

    def publish(self, state: State) -> None:
        on_ui_thread(lambda: self.display(state))

    def notify(self, notice: Notice) -> None:
        on_ui_thread(lambda: self._show_notice(notice))

    def ask_about_quit(self, hold: Hold | None) -> None:
        on_ui_thread(lambda: self._ask_about_quit(hold))

    def display(self, state: State) -> None:
        previous = self.state
        self.state = state
        if previous and previous.settings.language != state.settings.language:
            language.apply(state.settings)
            self._remake_windows()
        self._update_tray()
        self.quit_flow.display(state)
        self.session_end.display(state)
        if self.popup.isVisible():
            self.popup.display(state)
        if self.window and self.window.isVisible():
            self.window.display(state)
        if self.welcome and self.welcome.isVisible():
            self.welcome.refresh()

    def _update_tray(self) -> None:
        if self.state:
            self.tray.display(self.state, is_waiting=bool(self.performer.waiting))
            self.menu.display(self.state)

    def _application_state_changed(self, state: Qt.ApplicationState) -> None:
        if state != Qt.ApplicationState.ApplicationActive and self.popup.isVisible() and self.popup.is_only_a_glance:
            self.popup.close()

    def _ask_about_quit(self, hold: Hold | None) -> None:
        is_wayland = QGuiApplication.platformName().startswith("wayland")
        # On Wayland a window may not raise itself, but a newly shown one comes to the front.
        if is_wayland:
            self.popup.hide()
        self.quit_flow.ask_about(hold)
        if is_wayland and self.state:
            self.tray.notify(tr("DSH is waiting to quit"), [str(self.state.headline)], is_urgent=True)

    def _quit_dsh_at_once(self) -> None:
        if self.state:
            action = self.service.quit_now(self.state, at_once=True)
            self.performer.perform(action, self.popup.bar)

    def _remake_windows(self) -> None:
        """Makes the windows again, in a new language or new colours.

        The old ones are closed but kept, because a running action may still report to one.
        """
        window = self.window
        self.window = None
        self._retired += (self.popup, window)
        self.popup.close()
        self.popup = self._make_popup()
        if window and window.isVisible():
            window.close()
            self.open(None)

    def _open_popup(self) -> None:
        if self.state:
            self.popup.display(self.state)
        self.popup.set_has_tray(self.tray.is_available)
        self.popup.open_near(self.tray.place)
        self._report_visibility()

    def _report_visibility(self) -> None:
        """Tells the service which windows are visible.

        It first lets the window be painted or hidden, because the reading that follows would compete with that.
        """

        def report() -> None:
            has_popup = self.popup.isVisible()
            has_window = self.window is not None and self.window.isVisible()
            self.service.set_on_screen(has_popup or has_window, shows_unsaved=has_popup)

        QTimer.singleShot(40, self, report)

    def _is_newcomer(self, state: State) -> bool:
        """Without DSH there is nothing to show. But without a tray, the popup has the only menu."""
        return state.has("no-home") and not state.report.count and self.tray.is_available

    def show_popup(self) -> None:
        """Opens the popup at once with the last report, then asks for a fresh one."""
        if self.state and self._is_newcomer(self.state):
            self._welcome()
        else:
            self._open_popup()
        QTimer.singleShot(50, self.service.refresh)

    def _popup_closed(self) -> None:
        self._report_visibility()
        self.performer.outcomes.repeat_unread()
        self.performer.forget_results()
        self.quit_flow.cancel_held_quits()
        if self.performer.waiting and self.tray.is_available:
            hint = tr("To keep DSH running, choose Cancel in Closeout's menu.")
            self.tray.notify(tr("Closeout is waiting for DSH to finish its work"), [hint])

    def _window_closed(self) -> None:
        self._report_visibility()
        self.performer.outcomes.repeat_unread()
        self.performer.forget_results()
        if self.quit_flow.is_holding:
            self._open_popup()

    def _show_notice(self, notice: Notice) -> None:
        is_own_start = notice.is_about_start and START_KEY in self.performer.under_way
        if self.state and self.state.settings.notifications and not is_own_start:
            self.tray.notify(str(notice.title), list(map(str, notice.lines)), partial(self._follow_notice, notice))

    def _follow_notice(self, notice: Notice) -> None:
        if notice.session:
            self.open(SessionPage(session=notice.session))
            return
        self.show_popup()
        if notice.offer:
            self.performer.perform(notice.offer, self.popup.bar)

    def _notify_outcomes(self, lines: list[str]) -> None:
        if self.tray.is_available:
            self.tray.notify("Closeout", lines)
        else:
            self._open_popup()

    def follow(self, step: NextStep, bar: OutcomeBar | None = None) -> None:
        """Takes a finding's next step: runs its action, opens its page or copies its command.

        Without a bar, as from the menu, the outcome goes to the popup, or to a notification if the popup is closed.
        """
        bar = bar or self.popup.bar
        if isinstance(step.remedy, Action):
            self.performer.perform(step.remedy, bar)
        elif step.remedy:
            self.open(step.remedy)
        else:
            command = command_line(step.command)
            QGuiApplication.clipboard().setText(command)
            bar.tell(tr("Copied: {command}", command=command))

    def request(self, make: Callable[[], AnyAction]) -> None:
        """Starts, restarts or quits DSH. These actions take long, so the popup opens to show their progress."""
        self._open_popup()
        self.quit_flow.request(make)

    def open(self, page: Page | None) -> "MainWindow | None":
        self.quit_flow.mark_user_present()
        if self.quit_flow.is_holding or self.performer.waiting:
            self.popup.stay_on_top(False)
        else:
            self.popup.close()
        if isinstance(page, OpenPath):
            open_path(page.path, self.service, lambda cause: self._notify_outcomes([str(cause)]))
            return None
        if self.window is None:
            # It is imported late, because the idle tray does not need it.
            from tray_app.ui.window.main_window import MainWindow

            self.window = MainWindow(self)
            self.window.closed.connect(self._window_closed)
        self.window.show_page(page)
        present(self.window)
        self._report_visibility()
        return self.window

    def quit_closeout(self) -> None:
        QCoreApplication.exit()
