"""The tray on a real desktop, with the heavy store, a real DSH and 500 other processes."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks import show
from tests.support import places
from tests.support.desktop import Desktop
from tests.support.logs import Log
from tests.support.mock_model import MockModel, Reply, call
from tests.support.web_host import WebHost
from tray_app.actions import companion
from tray_app.watch.monitor import FULL_REFRESH

BARE = """
from PySide6.QtWidgets import QApplication, QMenu, QStyle, QSystemTrayIcon
app = QApplication([]); menu = QMenu(); menu.addAction("Quit")
icon = QSystemTrayIcon(app.style().standardIcon(QStyle.StandardPixmap.SP_ComputerIcon))
icon.setContextMenu(menu); icon.show(); app.exec()
"""


class Tray:
    def __init__(self, desktop, *words):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.child = desktop.start(sys.executable, "-m", "benchmarks.measured_tray", *words, **pipes)
        self.process = psutil.Process(self.child.pid)
        self.wait("badge")

    def wait(self, event, order=None):
        """The event's numbers, of which the last is its time."""
        if order:
            print(order, file=self.child.stdin)
        return next(
            [float(word) for word in words[1:]] for words in map(str.split, self.child.stdout) if words[0] == event
        )

    def share_of_a_core(self, duration):
        used, began = self.wait("cpu", "cpu")
        time.sleep(duration)
        more, ended = self.wait("cpu", "cpu")
        return 100 * (more - used) / (ended - began)

    def holdings(self):
        time.sleep(3)
        watches = sum(
            path.read_text().count("inotify wd") for path in Path(f"/proc/{self.process.pid}/fdinfo").iterdir()
        )
        return self.process.memory_info().rss / 2**20, self.process.num_threads(), self.process.num_fds(), watches


def spread(times):
    return f"median {statistics.median(times) * 1000:.0f} ms, worst {max(times) * 1000:.0f} ms"


def responsiveness(tray, desktop, home):
    clicks, badges = [], []
    desktop.run("xdotool", "mousemove", desktop.env["TRAY_X"], desktop.env["TRAY_Y"])
    for _ in range(10):
        time.sleep(1)
        began = time.time()
        desktop.run("xdotool", "click", 1)
        clicks.append(tray.wait("painted")[-1] - began)
        tray.wait("closed", "close")
    show("click to painted popup", spread(clicks), "100 ms", max(clicks) <= 0.1)
    for pause in (2, 0, 0, 2, 0.3, 0):
        time.sleep(pause)
        Log(home).calls(50).end("error")
        began = time.time()
        badges.append(tray.wait("badge")[-1] - began)
    show("a change on disk to the badge", spread(badges), "1 s", max(badges) <= 1)


def measure(folder, arguments, stack):
    home, desktop = Path(os.environ["DSH_HOME"]), Desktop("sni", folder, stack)
    shutil.copytree(arguments.store, home, copy_function=os.link)
    companion.install(home)
    bare = desktop.start(sys.executable, "-c", BARE)
    time.sleep(3)
    baseline = psutil.Process(bare.pid).memory_info().rss / 2**20
    bare.kill()
    for _ in range(500):
        desktop.start("sleep", "1800")
    model = stack.enter_context(MockModel())
    host = stack.enter_context(WebHost(places.NEWEST, home, folder, model))
    session = host.turn(Reply("Done."))
    for log in home.glob("sessions/--srv*/*/*"):  # recent, so that the tray has to index them all
        os.utime(log, (time.time() - 840,) * 2)

    tray = Tray(desktop, "--pulse")
    time.sleep(3)
    stall = tray.wait("stall", "stall")[0]
    show("longest stall of the UI thread while indexing 200 logs", f"{stall * 1000:.0f} ms", "50 ms", stall < 0.05)
    memory = tray.holdings()[0]
    show(
        "resident memory after indexing",
        f"{memory:.0f} MB, {memory / baseline:.2f}× a bare tray's {baseline:.0f} MB",
        "1.5×",
        memory <= 1.5 * baseline,
    )
    for log in home.glob("sessions/--srv*/*/*"):
        os.utime(log, (time.time() - 86400,) * 2)
    time.sleep(20)
    idle = tray.share_of_a_core(FULL_REFRESH)
    show(
        f"idle for {FULL_REFRESH:.0f} s, with DSH and 500 other processes", f"{idle:.3f}% of a core", "0.1%", idle < 0.1
    )

    model.queue(session, *(call("glob", pattern=f"{number}") for number in range(100_000)))
    host.prompt(session, "Go on")
    time.sleep(3)
    left = len(model.queues[session])
    busy, calls = tray.share_of_a_core(30), left - len(model.queues[session])
    model.queues[session].clear()
    show(f"while a real agent makes {calls / 30:.0f} calls a second", f"{busy:.2f}% of a core", "2%", busy < 2)

    responsiveness(tray, desktop, home)
    before = tray.holdings()
    tray.wait("refreshed", "refresh"), tray.wait("popped", "popups")
    tray.wait("closed", "close")
    grown = [after - earlier for after, earlier in zip(tray.holdings(), before, strict=True)]
    measured = "{:+.1f} MB, {:+} threads, {:+} handles, {:+} watches".format(*grown)
    show("10,000 refreshes and 1,000 popups", measured, "5 MB, none", grown[0] < 5 and max(grown[1:]) <= 0)
    show("watches for 200 sessions", f"{before[3]}", "well under 8,192 at ten times", before[3] * 10 < 4096)
