"""The file check of a profile with 30 plugins, and its rehearsal against a plain start."""

import os
import subprocess
from pathlib import Path

import psutil

from benchmarks import medians, show
from tests.support import files_build, places, profile_states
from tests.support.logs import Log
from tests.support.web_host import free_port
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import StartTarget
from tray_app.features.startup.rehearsal import rehearse
from tray_app.model.actions import Progress


def measure(folder, *_):
    case = profile_states.build("stock", Path(os.environ["DSH_HOME"]))
    for number in range(30):
        helper = f"helper-{number}"
        peers = {profile_states.TOOLS: ">=0.1.0-0"}
        case.install(
            f"dsh-plugin-{number}", head=f"import '{helper}'", dependencies={helper: "1"}, peerDependencies=peers
        )
        profile_states.package(case.modules / helper, helper, "")
    dsh_command = (str(places.node()), str(places.TOOLS / "dsh-files" / files_build.ENTRY))  # Its page loads.
    target = StartTarget(case.home, case.dir, dsh=dsh_command)
    assert not examine(target).faults
    [read] = medians(lambda: examine(target), runs=21)
    show("file check, 30 plugins", f"{read * 1000:.0f} ms", "50 ms", read < 0.05)

    def plain_start():
        command = ["timeout", "60", *dsh_command, "web", "--no-open", "--port", str(free_port())]
        environment = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "DSH_HOME": str(case.home),
            "DSH_TELEMETRY_DISABLED": "1",
        }
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as dsh:
            assert any(line.startswith(b"dsh web: http") for line in dsh.stdout)
            for process in psutil.Process(dsh.pid).children():
                process.kill()

    def rehearsal():
        result = rehearse(target, Progress(), reopens=True)
        assert not result.failures
        assert set(result.gaps) <= {"no-earlier"}  # DSH does not reopen the made-up sessions.

    plain, rehearsed = medians(plain_start, rehearsal)
    measured = f"{rehearsed:.2f} s, {rehearsed / plain:.2f}× a start of {plain:.2f} s"
    show("rehearsal with its turn and page, 30 plugins", measured, "3×", rehearsed <= 3 * plain)

    for _ in range(2000):
        Log(case.home, folder, isSeeded=False, delegationDepth=0).end()
    (case.home / "storages" / "workspace.json").unlink(missing_ok=True)
    plain, rehearsed = medians(plain_start, rehearsal)
    measured = f"{rehearsed:.2f} s, {rehearsed / plain:.2f}× a start of {plain:.2f} s"
    show("the same with 2,000 sessions", measured, "3×", rehearsed <= 3 * plain)
