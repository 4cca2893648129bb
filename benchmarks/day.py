"""End the day with 200 sessions in 30 workspaces."""

import itertools
import os
import subprocess
import time
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from benchmarks import show
from tests.support import places, repos
from tests.support.logs import Log
from tray_app.model.state import END_DAY_KEY
from tray_app.ui.controller import Controller


def crowded_day(home, folder):
    workspaces = [repos.make(folder / f"ws-{number}") for number in range(30)]
    for number in range(200):
        workspace = workspaces[number % 30]
        Log(home, workspace, f"Task {number}").shell("npm test").write(workspace / f"{number}.txt").end()


def measure(folder, *_):
    def seconds_until(probe):
        began = time.perf_counter()
        while not probe():
            app.processEvents()
            time.sleep(0.001)
        return time.perf_counter() - began

    crowded_day(Path(os.environ["DSH_HOME"]), folder)
    subprocess.run([*places.CLOSEOUT, "end-day", "--dry-run"], capture_output=True, check=True)  # fills the index
    app = QApplication(["closeout", "-platform", "offscreen"])
    tray = Controller()
    tray.service.start()
    tray.show_popup()
    seconds_until(lambda: tray.state and tray.state.has_read_unsaved and not app.processEvents())
    ticks = []
    timer = QTimer(interval=1)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    tray.request(tray.service.end_day_in_tray)
    planning = seconds_until(lambda: tray.performer.dialogs)
    tray.performer.dialogs[END_DAY_KEY].go.click()
    running = seconds_until(lambda: END_DAY_KEY in tray.performer.results)
    assert tray.performer.results[END_DAY_KEY].outcome.succeeded
    stall = 1000 * max(later - earlier for earlier, later in itertools.pairwise(ticks))
    tray.stop()
    show("End the day, 200 sessions in 30 workspaces: the plan", f"{planning:.1f} s", "2 s", planning <= 2)
    show("its local part", f"{running:.1f} s", "5 s", running <= 5)
    show("longest stall of the UI meanwhile", f"{stall:.0f} ms", "100 ms", stall <= 100)
