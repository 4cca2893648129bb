"""The session check, against `git status` on each repository plus `find` over the scratch folder."""

import os
import subprocess
import time
from pathlib import Path

from benchmarks import medians, show
from tests.support import repos
from tests.support.logs import Log
from tray_app.model.options import DocumentOptions, SessionOptions
from tray_app.service import Service


def fill(folder, count):
    for number in range(count):
        if number % 500 == 0:
            inner = folder / f"d{number}"
            inner.mkdir(parents=True)
        (inner / f"file-{number}.txt").write_text("x")


def measure(folder, *_):
    workspace = folder / "workspace"

    projects = [repos.make(workspace / f"project-{number}") for number in range(5)]
    for project in projects:
        fill(project, 10_000)
        repos.git(project, "add", ".")
        repos.git(project, "commit", "-m", "Fill", hours_ago=1)
    log = Log(Path(os.environ["DSH_HOME"]), workspace).shell("python fill.py", lambda: fill(workspace / "tmp", 100_000))
    log.write(projects[0] / "main.py").end()
    time.sleep(1)
    options = SessionOptions(workspace, repos=tuple(map(str, projects)))

    def baseline():
        for project in projects:
            subprocess.run(["git", "-C", project, "status"], stdout=subprocess.DEVNULL, check=True)
        subprocess.run(
            ["find", workspace / "tmp", "-type", "f", "-printf", "%T@ %p\n"], stdout=subprocess.DEVNULL, check=True
        )

    def check():
        details = Service().check_session(options, DocumentOptions()).report.details
        assert details.temp[0].total == 100_000
        assert len(details.repos) == 5

    baseline(), check()
    tools, ours = medians(baseline, check, runs=9)
    measured = f"{ours:.3f} s, {ours / tools:.2f}× git and find's {tools:.3f} s"
    show("session check: 5 × 10,000 files in git, 100,000 scratch files", measured, "1.5×", ours / tools <= 1.5)
