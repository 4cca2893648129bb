"""The tray on a real desktop, with the heavy store, a real DSH and 500 other processes."""

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil

from benchmarks import big_store, show
from tests.support import places
from tests.support.desktop import Desktop
from tests.support.logs import Log, unfinished
from tests.support.mock_model import MockModel, Reply, call
from tests.support.web_host import WebHost
from tray_app.engine.facts import SAFETY_NET
from tray_app.features.setup import companion_files as companion

BARE = """
from PySide6.QtWidgets import QApplication, QMenu, QStyle, QSystemTrayIcon
app = QApplication([]); menu = QMenu(); menu.addAction("Quit")
icon = QSystemTrayIcon(app.style().standardIcon(QStyle.StandardPixmap.SP_ComputerIcon))
icon.setContextMenu(menu); icon.show(); app.exec()
"""


class Tray:
    def __init__(self, desktop, *words, env=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.child = desktop.start(sys.executable, "-m", "benchmarks.measured_tray", *words, env=env, **pipes)
        self.process = psutil.Process(self.child.pid)
        self.wait("badge")

    def order(self, words):
        print(words, file=self.child.stdin)

    def wait(self, event, order=None):
        """The event's numbers, of which the last is its time."""
        if order:
            self.order(order)
        return next(
            [float(word) for word in words[1:]] for words in map(str.split, self.child.stdout) if words[0] == event
        )

    def share_of_a_core(self, duration):
        used, began = self.wait("cpu", "cpu")
        time.sleep(duration)
        more, ended = self.wait("cpu", "cpu")
        return 100 * (more - used) / (ended - began)

    def resources(self):
        time.sleep(3)
        watches = sum(
            path.read_text().count("inotify wd") for path in Path(f"/proc/{self.process.pid}/fdinfo").iterdir()
        )
        return self.process.memory_info().rss / 2**20, self.process.num_threads(), self.process.num_fds(), watches


def spread(times):
    return f"median {statistics.median(times) * 1000:.0f} ms, worst {max(times) * 1000:.0f} ms"


def age_logs(home, seconds):
    for log in home.glob("sessions/--srv*/*/*"):
        os.utime(log, (time.time() - seconds,) * 2)


def bare_memory(desktop):
    bare = desktop.start(sys.executable, "-c", BARE)
    time.sleep(3)
    memory = psutil.Process(bare.pid).memory_info().rss / 2**20
    bare.kill()
    return memory


def show_stall(what, tray):
    stall = tray.wait("stall", "stall")[0]
    show(f"longest stall of the UI thread {what}", f"{stall * 1000:.0f} ms", "100 ms", stall < 0.1)


def against_bare(tray, bare):
    memory = tray.resources()[0]
    return f"{memory:.0f} MB, {memory / bare:.2f}× a bare tray's {bare:.0f} MB", memory / bare


def clicks(tray, desktop):
    times = []
    desktop.run("xdotool", "mousemove", desktop.env["TRAY_X"], desktop.env["TRAY_Y"])
    for _ in range(10):
        time.sleep(1)
        began = time.time()
        desktop.run("xdotool", "click", 1)
        times.append(tray.wait("painted")[-1] - began)
        time.sleep(0.7)
        tray.wait("closed", "close")
    show("click to painted popup, with 200 recent sessions", spread(times), "100 ms", max(times) <= 0.1)


def changes_to_badge(what, tray, home):
    times = []
    for pause in (2, 0, 0, 2, 0.3, 0, 0.6, 0.7):
        time.sleep(pause)
        unfinished(home)
        began = time.time()
        times.append(tray.wait("badge")[-1] - began)
    show(what, spread(times), "1 s", max(times) <= 1)


def real_agent(tray, host, session, home):
    queue = host.model.queues[session]
    host.model.queue(session, *(call("glob", pattern=f"{number}") for number in range(100_000)))
    host.prompt(session, "Go on")
    time.sleep(3)
    left = len(queue)
    busy = tray.share_of_a_core(30)
    calls = left - len(queue)
    show(f"while a real agent makes {calls / 30:.0f} calls a second", f"{busy:.2f}% of a core", "3%", busy < 3)
    changes_to_badge("a change on disk to the badge, meanwhile", tray, home)
    queue.clear()


def flood(tray, home):
    """Far faster than DSH."""
    logs = [Log(home) for _ in range(2)]
    done = threading.Event()
    appends = itertools.count()

    def write():
        while not done.wait(0.004):
            logs[next(appends) % 2].calls(1)

    writer = threading.Thread(target=write)
    writer.start()
    busy = tray.share_of_a_core(30)
    done.set()
    writer.join()
    show(f"while two logs get {next(appends) / 30:.0f} appends a second", f"{busy:.2f}% of a core", "3%", busy < 3)


def endurance(tray):
    before = tray.resources()
    tray.wait("refreshed", "refresh"), tray.wait("popped", "popups")
    tray.wait("closed", "close")
    time.sleep(30)  # Qt keeps its painting threads that long, and they had ended before as well
    grown = [after - earlier for after, earlier in zip(tray.resources(), before, strict=True)]
    measured = "{:+.1f} MB, {:+} threads, {:+} handles, {:+} watches".format(*grown)
    show("10,000 refreshes and 1,000 popups", measured, "5 MB, none", grown[0] < 5 and max(grown[1:]) <= 0)


def tenfold_watches(desktop, folder, store):
    home = folder / "tenfold"
    big_store.tenfold(store, home)
    tray = Tray(desktop, env={"DSH_HOME": str(home), "CLOSEOUT_HOME": str(folder / "second")})
    watches = tray.resources()[3]
    show("watches for ten times the store", f"{watches:,}", "well under 8,192", 0 < watches < 4096)


def measure(folder, arguments, stack):
    home = Path(os.environ["DSH_HOME"])
    desktop = Desktop("sni", folder, stack)
    shutil.copytree(arguments.store, home, copy_function=os.link)
    companion.install(home)
    bare = bare_memory(desktop)
    for _ in range(500):
        desktop.start("sleep", "1800")
    host = stack.enter_context(WebHost(places.NEWEST, home, folder, stack.enter_context(MockModel())))
    session = host.turn(Reply("Done."))
    age_logs(home, 600)  # recent, so that the tray has to index and list them all

    tray = Tray(desktop, "--pulse", env={"CLOSEOUT_HOME": str(folder / "first")})
    time.sleep(6)
    show_stall("at a first start, while indexing 200 logs", tray)
    show("resident memory then, with the welcome open", against_bare(tray, bare)[0])
    tray.child.kill()
    tray = Tray(desktop, "--login")
    time.sleep(6)
    measured, ratio = against_bare(tray, bare)
    show("resident memory after indexing, started at login", measured, "1.8×", ratio <= 1.8)
    tray.order("pulse")
    clicks(tray, desktop)
    show_stall("during those clicks", tray)
    show("resident memory once the popup has been drawn", against_bare(tray, bare)[0])

    age_logs(home, 86400)
    time.sleep(20)
    idle = tray.share_of_a_core(SAFETY_NET)
    show(f"idle for {SAFETY_NET:.0f} s, with DSH and 500 other processes", f"{idle:.3f}% of a core", "0.3%", idle < 0.3)
    real_agent(tray, host, session, home)
    flood(tray, home)
    changes_to_badge("a change on disk to the badge, with no agent at work", tray, home)
    endurance(tray)
    tray.child.kill()
    tenfold_watches(desktop, folder, arguments.store)
