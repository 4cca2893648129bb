"""Saving beside git, and how the store's cost grows."""

import itertools
import os
import shutil
import subprocess
import time
from pathlib import Path

from benchmarks import medians, seconds, show
from benchmarks.saving import much_unsaved_work
from tests.support import places, repos
from tests.support.logs import Log
from tray_app.features.store import stores_folder
from tray_app.model.actions import Progress
from tray_app.model.options import SaveChoices, SessionOptions
from tray_app.service import Service


def closeout(*words):
    """Returns its peak memory in MB."""
    command = ["/usr/bin/time", "-f", "%M", *places.CLOSEOUT, *map(str, words)]
    return int(subprocess.run(command, capture_output=True, check=True).stderr.split()[-1]) >> 10


def new_home(folder, name):
    os.environ.update(DSH_HOME=str(folder / f"home-{name}"), CLOSEOUT_HOME=str(folder / f"closeout-{name}"))
    return Path(os.environ["DSH_HOME"])


def workspace_with(folder, home, count):
    log = Log(home, repos.make(folder)).write(folder / "first.txt").end()
    for number in range(count):
        file = folder / f"d{number // 100}" / f"{number}.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join(f"value_{number}_{line} = {line}\n" for line in range(100)))
    return SessionOptions(folder, log.id)


def save(options):
    service = Service()
    action = service.save_work(options, SaveChoices(pushes=False))
    assert service.run(action, action.plan(), Progress(), is_fresh=True).outcome.succeeded


def first_save(options):
    shutil.rmtree(stores_folder(), ignore_errors=True)
    save(options)


def show_ratio(what, own, baseline, name, target):
    measured = f"{own:.2f} s, {own / baseline:.1f}× the {baseline:.3f} s of {name}"
    show(what, measured, f"{target}×", own <= target * baseline)


def beside_git(folder):
    home = new_home(folder, "git")
    few, many = (workspace_with(folder / f"ws-{count}", home, count) for count in (3000, 30_000))
    time.sleep(2)
    numbers = itertools.count()

    def git_add():
        other = folder / f"added-{next(numbers)}.git"
        repos.git(folder, "init", "--bare", other)
        repos.git(few.cwd, "--git-dir", other, "--work-tree", ".", "add", ".")

    first, added, tenfold = medians(lambda: first_save(few), git_add, lambda: first_save(many), runs=3)
    show_ratio("a first save of 3,000 files", first, added, "`git add`", 2)
    show_ratio("ten times the files", tenfold, first, "3,000", 12)
    save(few)
    repos.git(few.cwd, "add", ".")
    again, status = medians(lambda: save(few), lambda: repos.git(few.cwd, "status"))
    show_ratio("a save with nothing new", again, status, "`git status`", 2)


def many_repositories(folder):
    times = []
    for count in (3, 30):
        home = new_home(folder, count)
        for number in range(count):
            workspace_with(folder / f"many-{count}-{number}", home, 100)
        times.append(seconds(lambda: closeout("end-day", "--yes")))
    show_ratio("End the day in 30 repositories", times[1], times[0], "3", 12)


def a_year_of_saves(folder):
    home = new_home(folder, "year")
    for name in ("api", "shop", "thesis"):
        options = workspace_with(folder / name, home, 20)
        for day in range(365):
            (options.cwd / "first.txt").write_text(f"day {day}")
            save(options)
    [listed] = medians(lambda: closeout("saved"))
    show("`closeout saved`, with 365 saves in each of 3 workspaces", f"{listed:.2f} s", "1 s", listed < 1)


def large_file(folder):
    options = workspace_with(folder / "large", new_home(folder, "large"), 0)
    with (options.cwd / "data.bin").open("wb") as file:
        file.writelines(os.urandom(1 << 20) for _ in range(500))
    saving = closeout("save", "--session", options.session, "--yes")
    (options.cwd / "data.bin").unlink()
    bringing = closeout("saved", "bring-back", options.session, "--yes")
    measured = f"{saving} MB to save it, {bringing} MB to bring it back"
    show("peak memory with a file of 500 MB", measured, "150 MB", max(saving, bringing) < 150)


def measure(folder, *_):
    much_unsaved_work(new_home(folder, "app"), folder / "unsaved")
    [app] = medians(lambda: closeout("app"))
    show("`closeout app`, with 40 unpushed commits and 300 files", f"{app:.2f} s", "1 s", app <= 1)
    beside_git(folder)
    many_repositories(folder)
    a_year_of_saves(folder)
    large_file(folder)
