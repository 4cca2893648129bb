"""What the companion and the tray add to a Ctrl+C."""

import os
import statistics
import time
from pathlib import Path

from benchmarks import seconds, show
from benchmarks.tray import Tray, spread
from tests.support import places
from tests.support.desktop import Desktop
from tests.support.mock_model import MockModel, Reply, call
from tests.support.web_host import WebHost
from tray_app.engine import settings
from tray_app.features.setup import companion_files as companion


def measure(folder, _, stack):
    home = Path(os.environ["DSH_HOME"])
    home.mkdir()
    companion.install(home)
    model = stack.enter_context(MockModel())
    tray = Tray(Desktop("sni", folder, stack))
    with WebHost(places.NEWEST, home, folder, model) as host:
        host.turn(call("bash", command="sleep 200", description="Wait", run_in_background=True), Reply("Started."))
        holds = []
        for _ in range(10):
            time.sleep(1.5)
            began = time.time()
            host.ctrl_c()
            holds.append(tray.wait("painted")[-1] - began)
            tray.wait("closed", "close")
    show("Ctrl+C to painted popup", spread(holds), "300 ms", max(holds) <= 0.3)

    def safe_quit(is_guarded):
        settings.change(hold_ctrl_c=is_guarded)
        with WebHost(places.NEWEST, home, folder, model) as host:
            time.sleep(2.5)
            return seconds(lambda: (host.ctrl_c(), os.waitid(os.P_PID, host.pid, os.WEXITED | os.WNOWAIT)))

    plain, guarded = map(statistics.median, zip(*((safe_quit(False), safe_quit(True)) for _ in range(5)), strict=True))
    show(
        "delay of a safe quit",
        f"{(guarded - plain) * 1000:.0f} ms on top of {plain * 1000:.0f} ms",
        "300 ms",
        guarded - plain <= 0.3,
    )
