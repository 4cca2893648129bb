"""A day's end on a real desktop with real DSH, by mouse and by keyboard alone."""

import sys

import pytest

from tests.support import repos
from tests.support.desktop import POPUP
from tests.support.mock_model import Reply, call
from tests.support.places import until
from tests.support.repos import git
from tests.support.work_scenes import bash, write
from tray_app.features.setup import companion_files


class Mouse:
    def __init__(self, screen):
        self.screen = screen
        self.press = screen.click

    def from_menu_of_row(self, name):
        self.screen.click(f"^row: {name}", button=3)
        self.screen.click("^Stop$")

    def quit_when_idle(self):
        self.press("^Other ways to quit")
        self.press("^Quit when idle")

    def select(self, title):
        self.press(f"^item: {title}")


class Keyboard:
    def __init__(self, screen):
        self.screen = screen

    def press(self, name):
        until(lambda: self.screen.find(name))
        self.screen.tab_to(name)
        self.screen.keys("space")

    def from_menu_of_row(self, name):
        self.screen.tab_to(f"^Stop: {name}")
        self.screen.keys("Menu", "Down", "Return")

    def quit_when_idle(self):
        self.screen.keys("alt+Down", "Down", "Return")

    def select(self, title):
        until(lambda: self.screen.find(f"^item: {title}"))
        self.screen.tab_to("^Sessions$")
        self.screen.keys("Home", "End")  # it is the oldest, and then the only one in the bin


@pytest.mark.parametrize("hand", [Mouse, Keyboard])
@pytest.mark.journey(hand=Mouse)
def test_from_a_held_quit_to_a_session_deleted_and_brought_back(hand, desktop, web, home, workspace, model, bsk):
    git(repos.make(workspace), "config", "user.name", "Test")
    git(workspace, "config", "user.email", "test@example.invalid")
    companion_files.install(home)
    orphan = bsk.journalled("abcd")
    bsk.seed(orphan)
    screen = desktop()
    host = web()
    screen.start_tray()
    user = hand(screen)
    saver = host.turn(write("new.txt"), Reply("Done."), prompt="Add tests")
    model.queue(host.turn(bash("until [ -e ../go ]; do sleep 0.1; done")), Reply("Done."))
    until(lambda: "turn-running" in screen.screen["findings"])

    host.ctrl_c()
    until(lambda: "DSH is waiting to quit" in screen.text() and screen.screen["active"] == POPUP)
    user.press("^Save…: Add tests")
    user.press("^Push to origin")
    screen.screenshot(f"save-{hand.__name__}")
    user.press("^Save$")
    until(lambda: "and pushed to origin" in screen.text() and "as long as you need" in screen.text())
    assert b"closeout/" in git(workspace, "ls-remote", "origin")
    screen.rest_pointer()
    until(lambda: not screen.find("^Save…"))
    user.from_menu_of_row("Agent Window abcd")
    until(lambda: "session stopped" in screen.text())
    assert bsk.stops() == [orphan["request_id"]]
    user.quit_when_idle()
    user.press("^Quit when idle$")
    until(lambda: "Waiting for “Fix login”" in screen.text())
    screen.screenshot(f"idle-{hand.__name__}")
    assert host.is_running
    (workspace.parent / "go").touch()
    assert host.process.wait(40) == 0
    assert not any(model.queues.values())

    screen.run(sys.executable, "-m", "tray_app.ui", "--open", "sessions")
    [log] = home.glob(f"sessions/*/{saver}")
    user.select("Add tests")
    user.press("^Delete$")
    until(lambda: screen.find("^item: Bin") and not log.exists())
    assert len(list(home.glob("sessions/*/*"))) == 1
    user.select("Add tests")
    screen.screenshot(f"bin-{hand.__name__}")
    user.press("^Restore$")
    until(log.exists)


def test_saved_work_is_found_and_brought_back_after_its_session_has_gone(desktop, web, home, workspace, closeout):
    git(repos.make(workspace), "config", "user.name", "Test")
    git(workspace, "config", "user.email", "test@example.invalid")
    companion_files.install(home)
    screen = desktop()
    host = web()
    screen.start_tray()
    steps = (write("new.txt"), write("main.py", "old\nby the agent\n"), write(".env", "KEY=1"), Reply("Done."))
    session = host.turn(call("read", file_path="main.py"), *steps, prompt="Add tests")
    screen.click_icon()
    screen.click("^Save…: Add tests")
    screen.click("^Push to origin")
    screen.screenshot("save-files")
    screen.click("^Save$")
    until(lambda: "and pushed to origin" in screen.text())
    assert closeout("quit", "--yes").code == 0
    assert closeout("sessions", "delete", session, "--yes").code == 0
    git(workspace, "clean", "-f")
    screen.tray.kill()
    screen.tray.wait()

    screen.start_tray()
    screen.run(sys.executable, "-m", "tray_app.ui", "--open", "sessions")
    screen.click("^item: Saved work")
    screen.click("^item: Add tests")
    (workspace / "main.py").write_text("old\nby the user\n")
    screen.click("^Bring back$")
    until(lambda: "same places: main.py" in screen.text("Open closeout/"))
    screen.screenshot("saved-conflict")
    screen.click("^Cancel$")
    assert sorted(path.name for path in workspace.iterdir()) == [".git", "main.py"]
    git(workspace, "checkout", ".")
    screen.click("^Bring back$")
    until(lambda: "2 files were brought back" in screen.text("Saved work"))
    screen.screenshot("saved")
    assert (workspace / "new.txt").read_text() == "by the agent\n"
    assert not (workspace / ".env").exists()
