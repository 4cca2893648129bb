"""A day's end on a real desktop with real DSH, by mouse and by keyboard alone."""

import os
import sys

import pytest

from tests.support import repos
from tests.support.commands import shell, wait_for
from tests.support.desktop import POPUP
from tests.support.mock_model import Reply
from tests.support.places import until
from tests.support.repos import git, working_files
from tests.support.work_scenes import write
from tray_app.features.setup import companion_files
from tray_app.system.files import remove_tree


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
    host = web(on_windows_node=True)
    screen.start_tray()
    user = hand(screen)
    saver = host.turn(write("new.txt"), Reply("Done."), prompt="Add tests")
    model.queue(host.turn(shell(wait_for("../go"))), Reply("Done."))
    until(lambda: "turn-running" in screen.screen["findings"])

    host.ctrl_c()
    until(lambda: "Quit DSH? " in screen.text() and screen.screen["active"] == POPUP)
    user.press("^Save: ws")
    until(lambda: "1 file saved" in screen.text() and "as long as you need" in screen.text())
    screen.rest_pointer()
    until(lambda: not screen.find("^Save: "))
    git(workspace, "add", ".")
    git(workspace, "commit", "-m", "Add tests")
    git(workspace, "push")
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


@pytest.mark.journey
@pytest.mark.long
def test_two_workspaces_are_saved_destroyed_and_brought_back(desktop, web, home, workspace):
    api = repos.make(workspace.parent / "api").rename(workspace / "api")
    (workspace / "论文.docx").write_bytes(os.urandom(9 << 20))
    companion_files.install(home)
    screen = desktop()
    host = web()
    screen.start_tray()
    changes = shell("cd api; git mv main.py app.py; git -c user.name=T -c user.email=t@t.invalid commit -m move")
    host.turn(changes, write("api/run.sh"), write("api/.env", "KEY=1"), write("一.md"), Reply("Done."), prompt="Go")
    (api / "app.py").write_bytes(b"by hand\r\n")
    (api / "run.sh").chmod(0o755)
    if sys.platform != "win32":  # There, a link needs a privilege.
        (api / "link").symlink_to("run.sh")

    def files():
        return {name: file for name, file in working_files(workspace).items() if not name.startswith("api/.git/")}

    expected = files()
    screen.click_icon()
    screen.click("^End the day…")
    screen.click("^End the day$")
    host.process.wait(60)
    until(lambda: "Everything is saved" in screen.text())
    remove_tree(workspace)

    screen.run(sys.executable, "-m", "tray_app.ui", "--open", "saved")
    for count in (2, len(expected) - 2 + 1):  # The rename counts twice.
        screen.click(f"^item: .*{count} files")
        until(lambda: screen.find(r"^Bring back \d files"))
        screen.screenshot(f"saved-{count}")
        screen.click(r"^Bring back \d files")
        if count > 2:
            screen.click("^Bring back$")
        until(lambda: "Your folder has all of its files" in screen.text("Saved work"))
    assert files() == expected
