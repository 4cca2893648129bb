"""The popup's "Quit DSH" and "Not now", for a held Ctrl+C, for a logout, and for a plain click."""

import math
import sys
import time
from collections.abc import Callable

from PySide6.QtCore import QEventLoop, QObject, QTimer
from PySide6.QtGui import QSessionManager

from tray_app.model.actions import AnyAction
from tray_app.model.findings import bulk_actions
from tray_app.model.state import QUIT_WHEN_IDLE, Hold, State
from tray_app.model.text import tr
from tray_app.service import TrayService
from tray_app.ui.performer import Performer
from tray_app.ui.popup import Popup

LOGOUT_WAIT = 30.0


class _Logout:
    """A logout that waits, in the shape of a held quit."""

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
        # It only notes that the UI thread is alive: if that hangs, nobody can answer, and DSH must go on.
        self._heartbeat = QTimer(self, interval=500)
        self._heartbeat.timeout.connect(self._beat)

    def ask_about(self, hold: Hold | None) -> None:
        if hold:
            self._holds.append(hold)
            self._heartbeat.start()
            self._beat()
        self._show_popup()

    @property
    def is_holding(self) -> bool:
        return bool(self._holds)

    def attend(self) -> None:
        """The user has opened something or begun an action, so there is someone to answer."""
        for hold in self._holds:
            hold.is_attended = True

    @property
    def is_waiting_to_quit(self) -> bool:
        return QUIT_WHEN_IDLE in self._popup().bar.running

    def request(self, make: Callable[[], AnyAction]) -> None:
        """Another way to quit takes the place of a held one, once the user has agreed to it."""
        self._performer.request(make, self._popup().bar, agreed=self._replace_held_quit)

    def _replace_held_quit(self) -> None:
        self._release_holds()
        if self.is_waiting_to_quit:  # The wait may be long, and the popup stays open to show it.
            self._popup().stay_on_top(False)

    def _beat(self) -> None:
        for hold in self._holds:
            hold.keep()
        self._holds = [hold for hold in self._holds if not hold.is_over]
        if not self._holds:
            self._end_holding()
            self._popup().close()
            return
        seconds = max(0, math.ceil(min(hold.deadline for hold in self._holds) - time.monotonic()))
        if any(isinstance(hold, _Logout) for hold in self._holds):
            text = tr(
                "You are logging out while DSH is at work. Unless you choose Not now, that goes on in {seconds} s.",
                seconds=seconds,
            )
        elif all(hold.is_attended for hold in self._holds):
            text = tr("DSH is waiting to quit, for as long as you need.")
        else:
            text = tr("DSH is waiting to quit. Unless you choose Not now, it quits in {seconds} s.", seconds=seconds)
        self._popup().banner.show_text(text)

    def _end_holding(self) -> list[Hold]:
        holds = [hold for hold in self._holds if not hold.is_over]
        self._holds = []
        self._heartbeat.stop()
        self._popup().banner.show_text("")
        return holds

    def _release_holds(self) -> None:
        for hold in self._end_holding():
            hold.answer(False)

    def not_now(self) -> None:
        """DSH keeps running: a held quit is called off, and so is one that waits until DSH is idle."""
        self._release_holds()
        self._performer.dismiss_question(QUIT_WHEN_IDLE)
        if self.is_waiting_to_quit:
            self._popup().bar.running[QUIT_WHEN_IDLE].cancel.set()

    def quit_chosen(self) -> None:
        popup = self._popup()
        state = popup.state
        if state is None:
            return
        also_stop = popup.also_stop.isChecked()
        holds = self._end_holding()
        if not holds or any(isinstance(hold, _Logout) for hold in holds):
            self._performer.perform(self._service.quit_now(state, also_stop, at_once=bool(holds)), popup.bar)
        elif also_stop:
            self._performer.perform(self._service.stop_all(bulk_actions(state.report.findings)), popup.bar)
        for hold in holds:
            self._service.let_go(hold)
        if holds:
            popup.close()

    def session_ending(self, manager: QSessionManager, state: State | None) -> None:
        """Only the user's own "Not now" cancels a logout; silence lets it go on."""
        manager.setRestartHint(QSessionManager.RestartHint.RestartNever)  # starting at login is autostart's job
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
