"""The icon, its tooltip and its notifications, on a desktop that may have no tray yet."""

import sys
from collections.abc import Callable

from PySide6.QtCore import QObject, QPoint, QRect, QSize, QTimer, Signal
from PySide6.QtGui import QCursor, QGuiApplication, QIcon
from PySide6.QtWidgets import QMenu, QSystemTrayIcon

from tray_app.model.state import Badge, State
from tray_app.model.text import shortened, tr
from tray_app.ui import badge
from tray_app.ui.kit.text import for_notification


class Tray(QObject):
    clicked = Signal()
    appeared = Signal()

    def __init__(self, menu: QMenu) -> None:
        super().__init__()
        self.icon: QSystemTrayIcon | None = None
        self.badge = Badge.DIMMED, 0
        self._menu = menu
        self._clicked_at: QPoint | None = None
        self._tooltip = tr("Checking…")
        self._on_message_click: Callable[[], object] = self.clicked.emit
        self._waiting = QTimer(self, interval=2000)
        self._waiting.timeout.connect(self._show_if_possible)
        self._waiting.start()
        self._show_if_possible()

    @property
    def is_available(self) -> bool:
        return self.icon is not None and QSystemTrayIcon.isSystemTrayAvailable()

    @property
    def place(self) -> QRect:
        """Where the icon is. Most Linux panels do not tell, so the last click on it or a screen corner must do."""
        geometry = self.icon.geometry() if self.icon else QRect()
        if geometry.isValid():
            return geometry
        screen = QGuiApplication.primaryScreen()
        available = screen.availableGeometry()
        has_panel_below = available.bottom() < screen.geometry().bottom() and available.top() == screen.geometry().top()
        corner = available.bottomRight() if has_panel_below else available.topRight()
        return QRect(corner if self._clicked_at is None else self._clicked_at, QSize(1, 1))

    def _show_if_possible(self) -> None:
        """Makes the icon once the desktop has a tray.

        Qt picks the tray's protocol as the icon is made, so it must not be made before the panel is up.
        """
        if not QSystemTrayIcon.isSystemTrayAvailable():
            return
        self._waiting.stop()
        self.icon = QSystemTrayIcon(badge.tray_icon(*self.badge), self)
        self.icon.setToolTip(self._tooltip)
        self.icon.setContextMenu(self._menu)
        self.icon.activated.connect(self._activated)
        self.icon.messageClicked.connect(lambda: self._on_message_click())
        self.icon.show()
        self.appeared.emit()

    def _activated(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        # On macOS a click opens the menu instead.
        if reason == QSystemTrayIcon.ActivationReason.Trigger and sys.platform != "darwin":
            self._clicked_at = QCursor.pos()
            self.clicked.emit()

    def display(self, state: State, is_waiting: bool) -> None:
        previous_badge = self.badge
        self.badge = (Badge.WAITING, 0) if is_waiting else state.badge
        previous_tooltip = self._tooltip
        self._tooltip = tr("Closeout is waiting for DSH to finish its work") if is_waiting else str(state.headline)
        if self.icon and previous_badge != self.badge:
            self.icon.setIcon(badge.tray_icon(*self.badge))
        if self.icon and previous_tooltip != self._tooltip:
            self.icon.setToolTip(self._tooltip)

    def notify(
        self, title: str, lines: list[str], clicked: Callable[[], object] | None = None, is_urgent: bool = False
    ) -> None:
        """Shows a notification. An urgent one is shown even on a Linux desktop that has no tray."""
        body = "\n".join(shortened(line, 160) for line in lines)
        if is_urgent and not self.icon and sys.platform == "linux":
            from tray_app.ui import desktop_bus

            desktop_bus.notify(for_notification(title), for_notification(body))
        elif self.icon:
            self._on_message_click = clicked or self.clicked.emit
            # A Linux panel would show the picture in the badge's place for ten seconds, whatever happens meanwhile.
            picture = QIcon() if sys.platform == "linux" else self.icon.icon()
            self.icon.showMessage(for_notification(shortened(title, 90)), for_notification(body), picture)
