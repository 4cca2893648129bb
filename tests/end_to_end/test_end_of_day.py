"""Ending a day and picking it up again, on a real desktop with real DSH."""

import json
import subprocess
import sys

import pytest

from tests.support import places, repos
from tests.support.commands import detached_server, is_served, shell
from tests.support.desktop import POPUP
from tests.support.mock_model import Reply, call
from tests.support.places import until
from tests.support.repos import git
from tests.support.web_host import free_port
from tests.support.work_scenes import write
from tray_app.features.setup import companion_files
from tray_app.features.store import Store


def make_repository(folder):
    git(repos.make(folder), "config", "user.name", "Test")
    git(folder, "config", "user.email", "test@example.invalid")
    return folder


def saved_files(folder):
    store = Store.of(folder)
    return sorted(store.files(store.newest()))


@pytest.fixture
def quits_dsh(stack):
    stack.callback(subprocess.run, [*places.CLOSEOUT, "quit", "--yes", "--force"], capture_output=True, timeout=99)


@pytest.mark.parametrize("hand", ["mouse", "keyboard"])
@pytest.mark.journey(hand="mouse")
def test_three_clicks_end_the_day_and_one_picks_it_up(hand, desktop, web, home, workspace, model, bsk, quits_dsh):
    def press(name):
        if hand == "mouse":
            screen.click(name)
        else:
            until(lambda: screen.find(name))
            screen.tab_to(name)
            screen.keys("space")

    api, shop = make_repository(workspace / "api"), make_repository(workspace / "shop")
    companion_files.install(home)
    orphan = bsk.journalled("abcd")
    bsk.seed(orphan)
    screen = desktop()
    host = web(on_windows_node=True)
    screen.start_tray()
    until(lambda: "host-memory" in screen.screen["findings"])
    port = free_port()
    server = shell(detached_server(port))
    host.turn(write("api/test_auth.py"), Reply("Done."), prompt="Add tests")
    host.turn(write("shop/pay.py"), write("shop/.env", "KEY=1"), Reply("Done."), prompt="Add payments")
    host.turn(write("shop/index.html"), server, Reply("Done."), prompt="Landing page")
    running = host.turn(call("glob", pattern="*"), Reply(hang=True), prompt="Migrate the database")
    until(lambda: screen.screen["badge"] == ["number", 2] and "turn-running" in screen.screen["findings"])

    host.ctrl_c()
    until(lambda: "Quit DSH? " in screen.text() and screen.screen["active"] == POPUP)
    needs = "1 thing needs you" if sys.platform == "win32" else "2 things need you"  # There Ctrl+C ends the server.
    assert needs in screen.text()
    until(lambda: needs in host.output)
    until(lambda: screen.find("^Save: api"))
    screen.screenshot(f"day-held-{hand}")
    press("^End the day…")
    press("^Wait for running turns")
    screen.screenshot(f"day-plan-{hand}")
    press("^End the day$")
    host.process.wait(60)
    until(lambda: "Everything is saved" in screen.text() and screen.screen["badge"] == ["dimmed", 0])
    screen.screenshot(f"day-over-{hand}")
    assert screen.clicks == (3 if hand == "mouse" else 0)
    assert screen.screen["dialogs_opened"] == 1
    assert (saved_files(api), saved_files(shop)) == (["test_auth.py"], [".env", "index.html", "pay.py"])
    assert bsk.stops() == [orphan["request_id"]]
    assert not is_served(port)

    screen.run(sys.executable, "-m", "tray_app.ui", "--quit")
    screen.tray.wait(10)
    screen.start_tray(**host.model_environment)
    screen.run(sys.executable, "-m", "tray_app.ui")
    until(lambda: "You: Migrate the database" in screen.text())
    screen.screenshot(f"day-morning-{hand}")
    model.queue(running, Reply("Continued."))
    press("^Start DSH and continue")
    until(lambda: not model.queues[running], 90)
    assert "continue with the task" in json.dumps(model.last_request[running])
    assert screen.screen["dialogs_opened"] == 0


def test_the_command_waits_for_a_long_command_and_saves_what_it_writes(web, home, workspace, closeout, model):
    make_repository(workspace)
    companion_files.install(home)
    host = web()
    slow = call("bash", command="sleep 8; echo done > result.txt", description="Migrate", timeoutMs=1500)
    model.queue(host.turn(slow, Reply("It is still running.")), Reply("It has finished."))
    until(lambda: closeout("jobs")["jobs"])
    answer = closeout("end-day", "--when-idle", "--push", "--yes")
    assert answer.code == 0, answer
    assert host.process.wait(20) == 0
    assert saved_files(workspace) == ["result.txt"]


def test_after_a_failed_push_dsh_keeps_running_and_a_second_run_finishes(web, home, workspace, closeout, bsk):
    make_repository(workspace)
    bsk.seed(bsk.journalled("abcd"))
    host = web()
    host.turn(write("new.txt"), Reply("Done."))
    remote = git(workspace, "remote", "get-url", "origin").decode().strip()
    git(workspace, "remote", "set-url", "origin", remote + "-gone")
    assert closeout("end-day", "--push", "--yes").code == 1
    assert host.is_running
    assert len(bsk.stops()) == 1
    git(workspace, "remote", "set-url", "origin", remote)
    assert closeout("end-day", "--push", "--yes").code == 0
    assert host.process.wait(20) == 0
    assert b"closeout/" in git(workspace, "ls-remote", "origin")


def test_continuing_waits_for_the_command_that_outlived_dsh(web, home, workspace, closeout, model):
    companion_files.install(home)
    host = web()
    command = "trap '' HUP TERM; touch began; until [ -e go ]; do sleep 0.1; done; touch ended"
    session = host.turn(call("bash", command=command, description="Migrate"))
    until((workspace / "began").exists)
    host.process.kill()
    host.process.wait(20)
    web()
    assert "still running" in "".join(closeout("resume", session, "--dry-run")["plan"])
    model.queue(session, Reply("Continued."))
    resuming = subprocess.Popen([*places.CLOSEOUT, "resume", session, "--yes"])
    with pytest.raises(subprocess.TimeoutExpired):
        resuming.wait(4)
    assert model.queues[session]
    (workspace / "go").touch()
    assert resuming.wait(40) == 0
    until(lambda: not model.queues[session])
    assert "has now ended" in json.dumps(model.last_request[session])
