"""The real tray, which also writes down what is on its screen so that a test knows where to click."""

import json
import os
import sys
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QMenu

from tray_app.ui import main
from tray_app.ui.controller import Controller


def describe(window):
    def at(widget, point):
        return widget.mapToGlobal(point).toTuple()

    shown = [child for child in window.findChildren(QAbstractButton) if child.isVisible() and child.isEnabled()]
    targets = {child.accessibleName() or child.text(): at(child, child.rect().center()) for child in shown}
    if isinstance(window, QMenu):
        targets = {action.text(): at(window, window.actionGeometry(action).center()) for action in window.actions()}
    labels = [label.text() for label in window.findChildren(QLabel) if label.isVisible()]
    return {"title": window.windowTitle(), "text": "\n".join(labels).replace("\u200b", ""), "targets": targets}


class Observed(Controller):
    def start(self, at_login):
        super().start(at_login)
        self._timer = QTimer(self, interval=50)
        self._timer.timeout.connect(self._write_down)
        self._timer.start()

    def _write_down(self):
        screen = {
            "badge": self.state and self.tray.badge,
            "icon": self.tray.icon is not None,
            "findings": [finding.id for finding in self.state.report.findings] if self.state else [],
            "windows": [describe(window) for window in QApplication.topLevelWidgets() if window.isVisible()],
        }
        path = Path(os.environ["TRAY_SCREEN"])
        path.with_suffix(".tmp").write_text(json.dumps(screen))
        path.with_suffix(".tmp").replace(path)


if __name__ == "__main__":
    main.Controller = Observed
    sys.exit(main.main())
