"""The real tray, which also writes down what is on its screen so that a test knows where to click."""

import contextlib
import json
import os
import sys
from pathlib import Path

from PySide6.QtCore import QPoint, QTimer
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QApplication, QHeaderView, QLabel, QMenu, QWidget

from tray_app.ui import main
from tray_app.ui.controller import Controller
from tray_app.ui.kit.rows import Row


def describe(window):
    def at(widget, point):
        return widget.mapToGlobal(point).toTuple()

    def own(kind):
        return [child for child in window.findChildren(kind) if child.isVisible() and child.window() is window]

    shown = [child for child in own(QAbstractButton) if child.isEnabled()]
    targets = {child.accessibleName() or child.text(): at(child, child.rect().center()) for child in shown}
    if isinstance(window, QMenu):
        targets = {action.text(): at(window, window.actionGeometry(action).center()) for action in window.actions()}
    labels = [label.text() for label in own(QLabel) if label.text()]
    targets |= {f"row: {row.accessibleName()}": at(row.title, row.title.rect().center()) for row in own(Row)}
    for view in (view for view in own(QAbstractItemView) if not isinstance(view, QHeaderView)):
        for y in range(4, view.viewport().height(), 8):
            index = view.indexAt(QPoint(8, y))
            if index.isValid():
                targets[f"item: {index.data()}"] = at(view.viewport(), view.visualRect(index).center())
    text = "\n".join(labels).replace("\u200b", "")
    cut_off = [at(it, it.rect().center()) for it in shown if not it.visibleRegion().contains(it.rect().center())]
    return {"title": window.windowTitle(), "text": text, "targets": targets, "cut_off": cut_off}


class Observed(Controller):
    def start(self, *arguments):
        def notify(title, lines, *more, **options):
            self._notified.append("\n".join([title, *lines]))
            show(title, lines, *more, **options)

        show = self.tray.notify
        self._notified = []
        self.tray.notify = notify
        super().start(*arguments)
        self._dialogs = []
        self._timer = QTimer(self, interval=50)
        self._timer.timeout.connect(self._write_down)
        self._timer.start()

    @property
    def dialogs_opened(self):
        self._dialogs += [dialog for dialog in self.performer.dialogs.values() if dialog not in self._dialogs]
        return len(self._dialogs)

    def _write_down(self):
        screen = {
            "badge": self.state and self.tray.badge,
            "focus": (focus := QApplication.focusWidget()) and focus.accessibleName(),
            "focused": id(focus),
            "active": (active := QApplication.activeWindow()) and active.windowTitle(),
            "dialogs_opened": self.dialogs_opened,
            "notified": self._notified,
            "icon": self.tray.icon is not None,
            "findings": [finding.id for finding in self.state.report.findings] if self.state else [],
            "windows": [describe(window) for window in QApplication.topLevelWidgets() if window.isVisible()],
        }
        path = Path(os.environ["TRAY_SCREEN"])
        path.with_suffix(".tmp").write_text(json.dumps(screen))
        with contextlib.suppress(PermissionError):  # On Windows, while the test reads it.
            path.with_suffix(".tmp").replace(path)
            self._take_wished_screenshots(path.with_suffix(".wish"))

    def _take_wished_screenshots(self, wish):
        name = wish.exists() and wish.read_text("utf-8")
        if name:
            for number, window in enumerate(filter(QWidget.isVisible, QApplication.topLevelWidgets())):
                window.grab().save(f"{name}-{number}.png")
            wish.unlink()


if __name__ == "__main__":
    main.Controller = Observed
    sys.exit(main.main())
