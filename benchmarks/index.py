"""`closeout app` on the heavy store, against the plain Node reader."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from benchmarks import big_store, medians, show
from tests.support.logs import frame
from tray_app.dsh.sessions import SessionStore
from tray_app.system import folders

CLOSEOUT = Path(sys.executable).with_name("closeout")
UNPACK = """
import sys, zstandard
buffer = bytearray(1 << 18)
for log in sys.argv[1:]:
    with zstandard.ZstdDecompressor().stream_reader(open(log, "rb"), read_across_frames=True) as reader:
        while reader.readinto(buffer):
            pass
"""


def only_unpack(store):
    """What no reader can do without, on as many cores as Closeout uses."""
    logs = sorted(store.glob("sessions/*/*/*"), key=os.path.getsize)
    cores = min(4, os.cpu_count())
    children = [subprocess.Popen([sys.executable, "-c", UNPACK, *logs[core::cores]]) for core in range(cores)]
    assert {child.wait() for child in children} == {0}


def app(home, sessions=200, cold=False):
    """Returns the peak memory in MB."""
    if cold:
        shutil.rmtree(folders.cache(), ignore_errors=True)
    command = ["/usr/bin/time", "-f", "%M", CLOSEOUT, "app", "--max-sessions", str(sessions)]
    done = subprocess.run(command, env=os.environ | {"DSH_HOME": str(home)}, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("You can quit"), done.stdout
    return int(done.stderr) / 1024


def measure(folder, arguments, _):
    store = arguments.store
    baseline = [arguments.node, Path(__file__).with_name("baseline.mjs"), store]
    node, cold, warm, floor = medians(
        lambda: subprocess.check_output(baseline),
        lambda: app(store, cold=True),
        lambda: app(store),
        lambda: only_unpack(store),
    )
    show(
        "cold `closeout app --max-sessions 200`",
        f"{cold:.2f} s, {node / cold:.1f}× Node's {node:.2f} s",
        "5×",
        node / cold >= 5,
    )
    show("the same, warm", f"{warm:.3f} s, {node / warm:.1f}×", "30×", node / warm >= 30)
    show("only unpacking those logs", f"{floor:.2f} s, {node / floor:.1f}×")
    peak = app(store, cold=True)
    show("its peak memory, cold", f"{peak:.0f} MB", "150 MB", peak < 150)

    largest = max(store.glob("sessions/*/*/*"), key=os.path.getsize)
    copy = folder / "one" / "key" / "id" / largest.name
    copy.parent.mkdir(parents=True)
    shutil.copy(largest, copy)
    sessions = SessionStore()
    sessions.read(sessions.listing([folder / "one"]).logs)
    with copy.open("ab") as log:
        appended = log.write(frame({"type": "turn/start", "data": {}}))
    sessions.touch()
    logs = sessions.listing([folder / "one"]).logs
    before = psutil.Process().io_counters().read_chars
    sessions.read(logs)
    read = psutil.Process().io_counters().read_chars - before
    show(
        f"after appending {appended} bytes to the largest log ({copy.stat().st_size >> 20} MB)",
        f"{read} bytes read",
        "only new frames",
        read < 4096,
    )

    big_store.tenfold(store, folder / "tenfold")
    peaks = []
    cold, tenfold = medians(
        lambda: app(store, cold=True), lambda: peaks.append(app(folder / "tenfold", 2000, cold=True)), runs=3
    )
    measured = f"{tenfold / cold:.1f}× the time, {max(peaks) / peak:.2f}× the memory"
    show("ten times the store, cold", measured, "10×, 2×", tenfold / cold <= 10 and max(peaks) / peak <= 2)
