"""The real tray, which prints when things happen and takes orders on standard input. It adds no timer of its own."""

import sys
import threading
import time
from functools import partial

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QApplication

from tray_app.model import pages
from tray_app.ui import main
from tray_app.ui.controller import Controller
from tray_app.ui.threads import on_ui_thread


def say(*words):
    print(*words, time.time(), flush=True)


class Measured(Controller):
    def start(self, *arguments):
        self._badge = None
        self._is_painted = False
        self._longest = 0
        self._last = time.perf_counter()
        self._pulse = QTimer(self, interval=1)
        self._pulse.timeout.connect(self._beat)
        self.popup.installEventFilter(self)
        self.tray.clicked.connect(lambda: say("clicked"))
        threading.Thread(target=self._obey, daemon=True).start()
        super().start(*arguments)
        if "--pulse" in sys.argv:
            self._pulse.start()

    def _beat(self):
        now = time.perf_counter()
        self._longest = max(self._longest, now - self._last)
        self._last = now

    def _obey(self):
        for order in map(str.strip, sys.stdin):
            if order == "refresh":
                for number in range(10_000):
                    if number % 100 == 0:
                        self.service.watch.check_now()
                    else:
                        self.service.watch.monitor.refresh()
                say("refreshed")
            else:
                verb, *arguments = order.split()
                on_ui_thread(partial(getattr(self, f"do_{verb}"), *arguments))

    def do_pulse(self):
        self._longest = 0
        self._last = time.perf_counter()
        self._pulse.start()

    def do_open(self, name):
        began = time.perf_counter()
        window = self.open(pages.NAMED[name])

        def report(event, is_reached, then=lambda: None):
            if not is_reached():
                return QTimer.singleShot(5, lambda: report(event, is_reached, then))
            say(event, time.perf_counter() - began)
            return then()

        def has_verdicts(ids):
            return ids and all(name in window.view.model.judged for name in ids)

        def follow_verdicts():
            view = window.view
            every = partial(report, "judged", lambda: len(view.model.judged) == len(view.model.rows))
            in_sight = partial(report, "in-sight", lambda: has_verdicts(view.verdicts.in_sight), every)
            report("listed", lambda: view.model.rows, in_sight)

        is_exposed = window.windowHandle().isExposed
        report("opened", is_exposed, follow_verdicts if name == "sessions" else lambda: None)

    def do_select(self):
        self.open(pages.SessionPage(session=self.window.view.model.rows[0].id))

    def do_search(self, words=""):
        self.window.view.search.setText(words)

    def do_select_all(self):
        self.window.view.tree.selectAll()

    def do_stall(self):
        self._pulse.stop()
        say("stall", self._longest)

    def do_cpu(self):
        say("cpu", time.process_time())

    def do_close(self):
        for window in QApplication.topLevelWidgets():
            window.close()
        say("closed")

    def do_popups(self, left=1000):
        self.popup.close()
        if not left:
            return say("popped")
        self.show_popup()
        QApplication.processEvents()
        return QTimer.singleShot(5, lambda: self.do_popups(left - 1))

    def eventFilter(self, _, event):
        if event.type() == QEvent.Type.Hide:
            self._is_painted = False
        elif event.type() == QEvent.Type.Paint and not self._is_painted:
            self._is_painted = True
            QTimer.singleShot(0, lambda: say("painted"))  # once the whole window is drawn
        return False

    def display(self, state):
        super().display(state)
        if self._badge != self.tray.badge:
            self._badge = self.tray.badge
            say("badge")


if __name__ == "__main__":
    main.Controller = Measured
    sys.exit(main.main())
