"""What unsaved work costs an open popup, and how listing and restoring grow with the number of sessions."""

import os
import subprocess
import time
from pathlib import Path

from benchmarks import medians, seconds, show
from benchmarks.tray import Tray
from tests.support import places, repos
from tests.support.desktop import Desktop
from tests.support.logs import Log
from tests.support.recording import Recorded
from tray_app.dsh.process_table import ProcessTable
from tray_app.features.recording import Recorder

WATCHED = 120  # seconds


def much_unsaved_work(home, workspace):
    session = Recorded(Recorder(ProcessTable()), home, repos.make(workspace))
    for commit in range(41):
        with session.call():
            for number in range(300) if commit == 40 else range(commit * 5, commit * 5 + 5):
                lines = (f"value_{commit}_{number}_{line} = {line}\n" for line in range(300))
                (workspace / f"module_{number}.py").write_text("".join(lines))
            if commit < 40:
                repos.git(workspace, "add", ".")
                repos.git(workspace, "commit", "-m", "Work")
    session.log.end()


def cpu_with_children(process):
    return sum(process.cpu_times()[:4])


def open_popup(folder, stack):
    much_unsaved_work(Path(os.environ["DSH_HOME"]), folder / "unsaved")
    desktop = Desktop("sni", folder, stack)
    tray = Tray(desktop)
    time.sleep(3)
    desktop.run("xdotool", "mousemove", desktop.env["TRAY_X"], desktop.env["TRAY_Y"], "click", 1)
    tray.wait("painted")
    time.sleep(25)
    memory = tray.resources()[0]
    used = cpu_with_children(tray.process)
    time.sleep(WATCHED)
    share = 100 * (cpu_with_children(tray.process) - used) / WATCHED
    later = tray.resources()[0]
    show("an open popup, with 300 unsaved files and 40 commits", f"{share:.2f}% of a core", "1%", share < 1)
    show(f"its memory after {WATCHED} s more", f"{memory:.0f} MB, then {later:.0f} MB", "flat", later - memory < 2)
    tray.child.kill()


def sessions_with_scratch_files(home, workspace, count):
    repos.make(workspace)
    (workspace / ".git" / "info" / "exclude").write_text("tmp")
    (workspace / "tmp").mkdir()
    ids = []
    for number in range(count):
        log = Log(home, workspace, minutes_ago=10 * (count - number)).shell("npm test")
        for file in range(6):
            path = workspace / "tmp" / f"{number}-{file}.txt"
            log.write(path)
            os.utime(path, (log.time / 1000,) * 2)
        ids.append(log.end().id)
    return ids


def many_sessions(folder):
    ids = {
        count: sessions_with_scratch_files(folder / f"home-{count}", folder / f"ws-{count}", count)
        for count in (200, 2000)
    }

    def run(count, *words):
        environment = os.environ | {"DSH_HOME": str(folder / f"home-{count}")}
        subprocess.run([*places.CLOSEOUT, "sessions", *words], env=environment, capture_output=True, check=True)

    def show_growth(what, few, many):
        show(what, f"2,000 in {many:.1f} s, {many / few:.1f}× the {few:.2f} s of 200", "12×", many <= 12 * few)

    show_growth(
        "listing sessions that each wrote six scratch files", *medians(lambda: run(200), lambda: run(2000), runs=3)
    )
    times = []
    for count, names in ids.items():
        run(count, "delete", *names, "--yes", "--force")
        times.append(seconds(lambda count=count, names=names: run(count, "restore", *names, "--yes")))
    show_growth("restoring them from the bin", *times)


def measure(folder, _, stack):
    Path(os.environ["DSH_HOME"]).mkdir()
    many_sessions(folder)
    open_popup(folder, stack)
