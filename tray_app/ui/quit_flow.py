"""The popup's "Quit DSH" and "Not now", for a held Ctrl+C, for a logout, and for a plain click."""

import math
import sys
import time
from collections.abc import Callable

from PySide6.QtCore import QEventLoop, QObject, QTimer
from PySide6.QtGui import QSessionManager

from tray_app.model.actions import AnyAction
from tray_app.model.state import Hold, State
from tray_app.model.text import tr
from tray_app.service import TrayService
from tray_app.ui.performer import Performer
from tray_app.ui.popup import Popup

LOGOUT_WAIT = 30.0


class _Logout:
    """A logout that waits for the user's answer. It has the same interface as a held quit (`Hold`)."""

    pid = 0

    def __init__(self) -> None:
        self.deadline = time.monotonic() + LOGOUT_WAIT
        self.is_over = False
        self.is_attended = False
        self.proceed = True
        self.loop = QEventLoop()

    def keep(self) -> None:
        if time.monotonic() > self.deadline:
            self.answer(True)

    def answer(self, proceed: bool) -> None:
        self.is_over = True
        self.proceed = proceed
        self.loop.quit()


class QuitFlow(QObject):
    """Keeps the quits that wait for the user, shows their countdown, and passes on the user's answer."""

    def __init__(
        self,
        service: TrayService,
        performer: Performer,
        popup: Callable[[], Popup],
        show_popup: Callable[[], None],
    ) -> None:
        super().__init__()
        self._service = service
        self._performer = performer
        self._popup = popup
        self._show_popup = show_popup
        self._holds: list[Hold] = []
        self._state: State | None = None
        self._is_app_asking = False  # The desktop app is showing its own question about the quit.
        # The heartbeat shows that the UI thread is alive. If it hangs, nobody can answer, so the quit must go on.
        self._heartbeat = QTimer(self, interval=500)
        self._heartbeat.timeout.connect(self._beat)

    def ask_about(self, hold: Hold | None) -> None:
        """Opens the popup for a quit. Without a hold it is the desktop app's, which only that app can answer."""
        if hold:
            self._holds.append(hold)
            self._heartbeat.start()
            self._beat()
        else:
            self._is_app_asking = True
            text = tr(
                "Its question only speaks of running tasks. The real reasons are listed here. To deal with them first, "
                "cancel the quit in the app."
            )
            self._popup().ask(tr("Closeout made the desktop app ask before it quits."), text, can_answer=False)
        self._show_popup()

    def display(self, state: State) -> None:
        self._state = state
        if self._is_app_asking and not state.hosts:
            self._popup().close()

    @property
    def is_holding(self) -> bool:
        return bool(self._holds)

    def mark_user_present(self) -> None:
        """Notes that someone is there to answer, because the user has opened something or begun an action."""
        for hold in self._holds:
            hold.is_attended = True

    def request(self, make: Callable[[], AnyAction]) -> None:
        """Offers another way to quit. Once the user has agreed to it, it replaces any held quit."""
        self._performer.request(make, self._popup().bar, agreed=self.cancel_held_quits)

    def _beat(self) -> None:
        """Renews the holds and updates the countdown. Closes the popup once no hold is left."""
        for hold in self._holds:
            hold.keep()
        self._holds = [hold for hold in self._holds if not hold.is_over]
        if not self._holds:
            self._end_holding()
            self._popup().close()
            return
        self._popup().ask(*self._question())

    def _question(self) -> tuple[str, str]:
        deadline = min(hold.deadline for hold in self._holds)
        seconds = max(0, math.ceil(deadline - time.monotonic()))
        if any(isinstance(hold, _Logout) for hold in self._holds):
            text = tr("The logout continues in {seconds} s, unless you choose Not now.", seconds=seconds)
            return tr("You are logging out while DSH is working."), text
        text = tr("It quits in {seconds} s, unless you choose Not now or start a step here.", seconds=seconds)
        if all(hold.is_attended for hold in self._holds):
            text = tr("The countdown has stopped. Take as long as you need.")
        if sys.platform == "win32":  # There, DSH's commands share its console.
            text = tr("{text} Ctrl+C has already ended DSH's running commands and jobs.", text=text)
        state = self._state
        reason = state.report.activity[0] if state and state.report.activity and not state.report.count else None
        return tr("Quit DSH? {reason}", reason=reason or (state.headline if state else "")), text

    def _end_holding(self) -> list[Hold]:
        """Stops the countdown, and returns the holds that still need an answer."""
        holds = [hold for hold in self._holds if not hold.is_over]
        self._holds = []
        self._heartbeat.stop()
        self._is_app_asking = False
        self._popup().ask("")
        return holds

    def cancel_held_quits(self) -> None:
        for hold in self._end_holding():
            hold.answer(False)

    def not_now(self) -> None:
        """Keeps DSH running. It cancels any held quit, and any quit that waits until DSH is idle."""
        self._performer.cancel_waits()
        self._popup().close()

    def quit_chosen(self) -> None:
        """Handles "Quit DSH". A held quit is allowed to go on; otherwise, or at a logout, Closeout quits DSH."""
        popup = self._popup()
        state = popup.state
        if state is None:
            return
        holds = self._end_holding()
        if not holds or any(isinstance(hold, _Logout) for hold in holds):
            self._performer.perform(self._service.quit_now(state, at_once=bool(holds)), popup.bar)
        for hold in holds:
            self._service.allow_held_quit(hold)
        if holds:
            popup.close()

    def session_ending(self, manager: QSessionManager, state: State | None) -> None:
        """Asks the user before a logout. Only "Not now" cancels the logout; without an answer it goes on."""
        # Starting at login is left to autostart.
        manager.setRestartHint(QSessionManager.RestartHint.RestartNever)
        # On macOS Qt always says that it may not ask, and yet a cancel works.
        if state and state.holds_a_logout and (sys.platform == "darwin" or manager.allowsInteraction()):
            logout = _Logout()
            self.ask_about(logout)
            if not logout.is_over:
                logout.loop.exec()
            if logout.proceed:
                manager.release()
            else:
                manager.cancel()
