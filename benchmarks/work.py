"""What recording adds to a tool call on real DSH, and how the session check grows."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import medians, show
from benchmarks.session import fill
from tests.support import places, repos
from tests.support.commands import shell
from tests.support.drive import Dsh
from tests.support.logs import Log, frame
from tests.support.mock_model import MockModel, Reply, call
from tests.support.profile_states import insert
from tray_app.engine import stored
from tray_app.features.recording import record_files
from tray_app.features.recording.records import WorkRecord
from tray_app.features.setup import companion_files
from tray_app.model.reports import Standing
from tray_app.service import Service
from tray_app.system import folders

# Inside and outside the companion's hook: the difference is what a tool waits for Closeout.
TIMER = """
import { appendFileSync } from 'node:fs'
export function apply(ctx) {
  let inner = 0
  const timed = note => async (exec, next) => {
    const start = performance.now()
    try { return await next() } finally { note(performance.now() - start) }
  }
  ctx.on('tools/execute', timed(time => { inner = time }), { global: true })
  const outer = timed(time => appendFileSync(process.env.TIMES, `${time - inner}\\n`))
  setTimeout(() => ctx.on('tools/execute', outer, { global: true, prepend: true }), 2000)
}
"""


def recording(folder, home, stack):
    workspace = repos.make(folder / "large")
    times = folder / "times"
    fill(workspace, 50_000)
    time.sleep(1)
    repos.git(workspace, "add", ".")
    repos.git(workspace, "commit", "-m", "Fill")
    repos.git(workspace, "push")
    companion_files.install(home)
    (folder / "timer.mjs").write_text(TIMER)
    (folder / "timer.yml").write_text(insert("timer", "./timer.mjs"))
    tray = subprocess.Popen([sys.executable, "-m", "tray_app.ui"], env=os.environ | {"QT_QPA_PLATFORM": "offscreen"})
    stack.callback(tray.kill)
    command = [places.dsh(), "--profile", "sdk", "--patch", folder / "timer.yml"]
    with MockModel() as model, Dsh(command, home, workspace, model, {"TIMES": str(times)}) as dsh:
        time.sleep(5)

        def added(step):
            times.write_text("")
            dsh.turn("session-a", "Work", *[step] * 21, Reply("Done."))
            return statistics.median(map(float, times.read_text().split()))

        writing = added(shell("sh -c 'date +%N >> main.py'; python3 -V"))
        reading = added(shell("ls main.py"))
        read_tool = added(call("read", file_path="main.py"))
    assert len(stored.load(record_files.record_path(home, "session-a"), WorkRecord).coverage[0].calls) >= 4 * 19
    [status] = medians(lambda: subprocess.check_output(["git", "-C", workspace, "status"]), runs=21)
    ratio = writing / status / 1000
    measured = f"{writing:.0f} ms, {ratio:.1f}× a `git status` of {status * 1000:.0f} ms"
    show("recording a command, in 50,000 files", measured, "3×", ratio <= 3)
    measured = f"{reading:.1f} ms for `ls`, {read_tool:.1f} ms for the read tool"
    show("recording a call that only reads", measured, "5 ms", max(reading, read_tool) < 5)
    tray.kill()


def many_sessions(home, workspace, count):
    """Each has run a command and written a file, and one in ten has not been pushed."""
    repos.make(workspace)
    for number in range(count):
        if number == count * 9 // 10:
            repos.git(workspace, "add", ".")
            repos.git(workspace, "commit", "-m", "Work")
            repos.git(workspace, "push")
        Log(home, workspace).shell("npm test").write(workspace / f"file-{number}.txt").end()


def every_session(folder, home):
    def check_all():
        service = Service()
        return [it.standing for it in service.judge_sessions(row.id for row in service.session_rows().sessions)]

    for count in (200, 2000):
        many_sessions(folder / f"home-{count}", folder / f"ws-{count}", count)

    def check(count):
        os.environ["DSH_HOME"] = str(folder / f"home-{count}")
        assert check_all().count(Standing.KEEP) >= count // 10

    few, many = medians(lambda: check(200), lambda: check(2000), runs=3)
    os.environ["DSH_HOME"] = str(home)
    show(
        "every session of a workspace",
        f"2,000 in {many:.1f} s, {many / few:.1f}× the {few:.2f} s of 200",
        "12×",
        many <= 12 * few,
    )


def listing(folder):
    environment = os.environ | {"DSH_HOME": str(folder / "home-2000")}
    peaks = []

    def run(*words):
        command = ["/usr/bin/time", "-f", "%M", *places.CLOSEOUT, *words]
        peaks.append(int(subprocess.run(command, env=environment, capture_output=True, check=True).stderr) >> 10)

    status = partial(subprocess.check_output, ["git", "-C", folder / "ws-2000", "status"])
    # Without the workspace, `app` has no unsaved work to judge, which would make it as slow as the list.
    (folder / "ws-2000").rename(folder / "away")
    [app] = medians(lambda: run("app", "--max-sessions", "2000"), runs=3)
    (folder / "away").rename(folder / "ws-2000")
    git, listed = medians(status, lambda: run("sessions"), runs=3)
    measured = f"{listed:.1f} s, {(listed - git) / app:.1f}× a warm `app` of {app:.2f} s; {peaks[-1]} MB"
    show("`closeout sessions`, 2,000 sessions", measured, "10×, 200 MB", listed <= 10 * app + git and peaks[-1] < 200)


def long_session(folder, home):
    workspace = repos.make(folder / "long")
    log = Log(home, workspace)
    with log.path.open("ab") as file:
        for number in range(100_000):
            arguments = {"command": f"python tool.py {number}", "description": "Run"}
            called = {"callId": f"c{number}", "name": "bash", "arguments": json.dumps(arguments)}
            answered = {"message": {"source": {"callId": f"c{number}"}, "content": []}}
            rows = enumerate((("tool/call", called), ("tool/result", answered)), 2 * number + 2)
            file.write(
                frame(*({"type": kind, "seq": seq, "time": log.time, "data": data} for seq, (kind, data) in rows))
            )
    log.write(workspace / "main.py")

    def check(is_cold):
        if is_cold:
            shutil.rmtree(folders.cache(), ignore_errors=True)
        assert b"do not delete" in subprocess.check_output([*places.CLOSEOUT, "--session", log.id], cwd=workspace)

    cold, warm = medians(lambda: check(True), lambda: check(False), runs=3)
    show(
        "a session with 100,000 calls",
        f"warm {warm:.2f} s, {warm / cold:.2f}× the cold {cold:.1f} s",
        "0.2×",
        warm <= cold / 5,
    )


def measure(folder, _, stack):
    home = Path(os.environ["DSH_HOME"])
    home.mkdir()
    recording(folder, home, stack)
    every_session(folder, home)
    listing(folder)
    long_session(folder, home)
