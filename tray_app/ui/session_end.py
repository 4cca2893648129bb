"""Keeps the system from ending the session unasked while work is at stake, in each system's own way."""

import sys
from collections.abc import Callable

from PySide6.QtCore import SLOT, QObject, Slot
from PySide6.QtGui import QWindow

from tray_app.model.state import State
from tray_app.model.text import tr
from tray_app.service import TrayService

_LOGIN = "org.freedesktop.login1"


class SessionEnd(QObject):
    def __init__(self, service: TrayService, quit_dsh: Callable[[], object]) -> None:
        super().__init__()
        self._service = service
        self._quit_dsh = quit_dsh
        self._has_hosts = False
        self._is_listening = False
        self._window: QWindow | None = None
        # Windows only asks programs that have a native window, even a hidden one.
        if sys.platform == "win32":
            self._window = QWindow()
            self._window.setTitle("Closeout")
            self._window.create()

    def display(self, state: State) -> None:
        self._has_hosts = bool(state.hosts)
        reason = tr("DSH is in the middle of work") if state.holds_a_logout else None
        self._service.hold_session_end(reason, self._has_hosts, self._window.winId() if self._window else 0)
        if sys.platform == "linux" and self._has_hosts and not self._is_listening:
            from PySide6.QtDBus import QDBusConnection

            self._is_listening = True
            slot = SLOT("shutting_down(bool)")
            bus_signal = _LOGIN, "/org/freedesktop/login1", f"{_LOGIN}.Manager", "PrepareForShutdown"
            QDBusConnection.systemBus().connect(*bus_signal, self, slot)  # type: ignore[call-overload]

    @Slot(bool)
    def shutting_down(self, has_begun: bool) -> None:
        """Quits DSH as a shutdown begins.

        The shutdown waits until the hosts have ended, or as long as logind allows.
        """
        if has_begun and self._has_hosts:
            self._quit_dsh()
