"""The main window on a real desktop, with 2,000 sessions."""

import os
import time
from pathlib import Path

from benchmarks import show
from benchmarks.tray import Tray, against_bare, bare_memory, show_stall
from benchmarks.work import many_sessions
from tests.support.desktop import Desktop
from tray_app.model import pages


def measure(folder, _, stack):
    home = Path(os.environ["DSH_HOME"])
    many_sessions(home, folder / "ws", 2000)
    for number, log in enumerate(home.glob("sessions/*/*/*")):
        os.utime(log, (time.time() - 3600 - number,) * 2)
    desktop = Desktop("sni", folder, stack)
    bare = bare_memory(desktop)
    tray = Tray(desktop, "--login")
    time.sleep(5)
    tray.order("pulse")
    opened = tray.wait("opened", "open sessions")[0]
    show("the window, opened for the first time", f"{opened * 1000:.0f} ms", "300 ms", opened <= 0.3)
    listed, in_sight, judged = (tray.wait(event)[0] for event in ("listed", "in-sight", "judged"))
    show("its 2,000 rows, the verdicts in sight, all verdicts", f"{listed:.1f} s, {in_sight:.1f} s, {judged:.0f} s")
    tray.order("select")
    time.sleep(4)
    for order in ("select_all", "search f", "search fix", "search"):
        tray.order(order)
        time.sleep(1)
    for name in list(pages.NAMED)[1:]:
        tray.wait("opened", f"open {name}")
        time.sleep(1)
    show_stall("through all that, selecting, searching and each other page", tray)
    measured, ratio = against_bare(tray, bare)
    show("resident memory with the window open", measured, "2.5×", ratio <= 2.5)
