"""A week of evenings, on real DSH and a real tray, with the default ticks."""

import shutil
import sys
import time

import pytest

from tests.support import week
from tests.support.commands import is_served
from tests.support.places import until
from tests.support.repos import everything_in, git, remote_of, working_files
from tests.support.web_host import free_port
from tray_app.features.setup import companion_files


def files_in(folder):
    return {name: file for name, file in working_files(folder).items() if not name.endswith(".log")}


@pytest.fixture
def workspace(tmp_path):
    if sys.platform == "win32":
        git(tmp_path, "config", "--global", "core.autocrlf", "true")
    return tmp_path.resolve() / "我的 项目"


@pytest.mark.journey
@pytest.mark.timeout(900)
@pytest.mark.long
def test_a_week(desktop, web, home, workspace, tmp_path, closeout, monkeypatch):
    def end_the_day(*ticks):
        screen.clicks = 0
        screen.click_icon()
        until(lambda: screen.find("^End the day…"))
        screen.screenshot(f"week-popup-{day.__name__}")
        screen.click("^End the day…")
        for tick in ticks:
            screen.click(tick)
        until(lambda: screen.find("^End the day$"))
        screen.screenshot(f"week-plan-{day.__name__}")
        screen.click("^End the day$")
        assert screen.clicks == 3 + len(ticks)

    def check_the_evening():
        host.process.wait(60)
        until(lambda: screen.text().startswith("Everything is saved"))
        screen.screenshot(f"week-evening-{day.__name__}")
        screen.keys("Escape")
        for folder in filter(lambda folder: folder.exists(), (workspace, tmp_path.resolve() / "feature")):
            newest = next(row for row in closeout("saved")["saved"] if row["repo"] == str(folder) and row["local"])
            copy = tmp_path / "copy"
            assert closeout("saved", "bring-back", newest["id"], "--to", copy, "--yes").code == 0
            assert files_in(copy) == files_in(folder)
            git(workspace, "worktree", "remove", "--force", copy)
        paths, contents = everything_in(remote)
        assert (b"private: " in contents, paths & {".env", "notes.md", "server.log"}) == (False, set())
        assert (is_served(port), closeout("leftovers")["leftovers"]) == (False, [])

    week.make_project(workspace)
    remote = remote_of(workspace)
    companion_files.install(home)
    screen = desktop()
    screen.start_tray()
    port = free_port()
    for day in (week.monday, week.tuesday, week.wednesday, week.thursday, week.friday):
        host = web()
        until(lambda: screen.screen["badge"][0] != "dimmed" and "no-companion" not in screen.screen["findings"])
        time.sleep(1)  # until the tray records
        day(host, port)
        if day is week.thursday:
            away = remote.rename(tmp_path / "away")
            end_the_day()
            until(lambda: screen.text().startswith("Saved, but not pushed"))
            screen.screenshot("week-failed-push")
            assert host.is_running
            away.rename(remote)
            screen.click("^Try again…")
            screen.click("^End the day$")
        else:
            end_the_day(*["^我的 项目, to "] * (day is week.monday))
        check_the_evening()

    assert len(git(remote, "branch", "--list", "closeout/*").split()) == 1
    answer = closeout("app")
    plan = "".join(closeout("end-day", "--dry-run")["plan"])
    assert (answer.ids("must", "glance"), "[x]" in plan, "feature" in plan) == ([], False, False), plan
    assert [finding["text"] for finding in answer["findings"] if finding["id"] == "left-off"] == [
        "You left off in “Release”"
    ]

    git(tmp_path, "clone", remote, "laptop")
    shutil.rmtree(home / "sessions")
    monkeypatch.setenv("CLOSEOUT_HOME", str(tmp_path / "second computer"))
    closeout("saved", "fetch", "--cwd", tmp_path / "laptop")
    [row] = closeout("saved")["saved"]
    assert closeout("saved", "bring-back", row["id"], "--yes").code == 0
    here, there = (
        {name: content.splitlines() for name, (content, _) in files_in(folder).items()}  # git may convert line endings
        for folder in (workspace, tmp_path / "laptop")
    )
    assert {name for name in here if here[name] != there.get(name)} == {".env", "notes.md", "pluggy/retry.py"}
