"""The popup's "Quit DSH" and "Not now", for a held Ctrl+C, for a logout, and for a plain click."""

import math
import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEventLoop, QObject, QTimer
from PySide6.QtGui import QSessionManager

from tray_app.actions.quit import force_stop, may_force, quit_stop
from tray_app.actions.stopping import Result
from tray_app.dsh.hosts import Host
from tray_app.report import Action, Verdict, Weight
from tray_app.text import tr
from tray_app.ui.popup import Popup
from tray_app.ui.stops import Stops
from tray_app.ui.widgets import ask
from tray_app.watch.monitor import Monitor
from tray_app.watch.state import Hold, State

LOGOUT_WAIT = 30.0


class _Logout:
    """A logout that waits, in the shape of a held quit."""

    pid = 0

    def __init__(self) -> None:
        self.deadline = time.monotonic() + LOGOUT_WAIT
        self.is_over, self.proceed = False, True
        self.loop = QEventLoop()

    def keep(self) -> None:
        if time.monotonic() > self.deadline:
            self.answer(True)

    def answer(self, proceed: bool) -> None:
        self.is_over, self.proceed = True, proceed
        self.loop.quit()


class QuitFlow(QObject):
    def __init__(
        self, monitor: Monitor, stops: Stops, popup: Callable[[], Popup], show_popup: Callable[[], None]
    ) -> None:
        super().__init__()
        self._monitor, self._stops, self._popup, self._show_popup = monitor, stops, popup, show_popup
        self._holds: list[Hold] = []
        # On the UI thread on purpose: if that hangs, nobody can answer, and DSH must go on.
        self._heartbeat = QTimer(self, interval=500)
        self._heartbeat.timeout.connect(self._beat)

    def ask_about(self, hold: Hold | None) -> None:
        if hold:
            self._holds.append(hold)
            self._heartbeat.start()
            self._beat()
        self._show_popup()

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
        else:
            text = tr("DSH is waiting to quit. Unless you choose Not now, it quits in {seconds} s.", seconds=seconds)
        self._popup().banner.show_text(text)

    def _end_holding(self) -> list[Hold]:
        holds, self._holds = [hold for hold in self._holds if not hold.is_over], []
        self._heartbeat.stop()
        self._popup().banner.show_text("")
        return holds

    def not_now(self) -> None:
        for hold in self._end_holding():
            hold.answer(False)

    def quit_chosen(self) -> None:
        popup = self._popup()
        if (state := popup.state) is None:
            return
        also_stop = popup.also_stop.isChecked()
        if holds := self._end_holding():
            self._tidy(state, also_stop, {hold.pid for hold in holds})
            for hold in holds:
                if isinstance(hold, _Logout):
                    self._quit(state, False)
                hold.answer(True)
            popup.close()
        elif state.report.verdict is Verdict.NO_EXIT:
            warning = tr("DSH would not start again, and its agent could still mend that now. Quit all the same?")
            ask(tr("Quit DSH?"), warning, tr("&Quit DSH"), lambda: self._quit(state, also_stop))
        else:
            self._quit(state, also_stop)

    def _tidy(self, state: State, also_stop: bool, pids: set[int]) -> None:
        self._monitor.notices.quit_knowingly |= pids
        for finding in state.report.findings if also_stop else ():
            if finding.next and finding.next.action is Action.STOP:
                self._stops.stop(finding)

    def _quit(self, state: State, also_stop: bool) -> None:
        self._tidy(state, also_stop, {host.pid for host in state.hosts})
        for host in state.hosts:
            self._stops.begin(quit_stop(host), then=partial(self._offer_force, host))

    def _offer_force(self, host: Host, result: Result) -> None:
        if not result.outcome.succeeded:
            self._monitor.notices.quit_knowingly -= {host.pid}
        if may_force(host, result.outcome):
            question = tr("DSH (PID {pid}) has not quit. Kill it? Its jobs may be left running.", pid=host.pid)
            ask(tr("Quit DSH?"), question, tr("&Kill"), lambda: self._stops.begin(force_stop(host)))

    def session_ending(self, manager: QSessionManager, state: State | None) -> None:
        """Only the user's own "Not now" cancels a logout; silence lets it go on."""
        manager.setRestartHint(QSessionManager.RestartHint.RestartNever)  # starting at login is autostart's job
        reasons = state.report.reasons_to_ask(state.seen) if state and state.hosts else []
        is_at_stake = any(reason.weight is Weight.WORK for reason in reasons) or (
            reasons and state and state.report.verdict is Verdict.NO_EXIT
        )
        if is_at_stake and manager.allowsInteraction():
            self.ask_about(logout := _Logout())
            if not logout.is_over:
                logout.loop.exec()
            if logout.proceed:
                manager.release()
            else:
                manager.cancel()
