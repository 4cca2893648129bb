"""A throw-away X11 desktop with a real tray, real clicks and real notifications."""

import contextlib
import ctypes
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import places
from tests.support.places import until
from tray_app.engine import settings

POPUP = "DSH status"


class Desktop:
    _screen = {"badge": None, "findings": [], "windows": []}

    def __init__(self, kind, folder, stack):
        if sys.platform != "linux":
            pytest.skip("the test desktop is X11")
        places.program("Xvfb")
        self.folder = folder
        self.clicks = 0
        self._stack = stack
        script = Path(__file__).with_name("desktop.sh")
        command = ["timeout", "1500", "bash", script, kind, "sh", "-c", "env; echo ready; cat"]
        session = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        stack.callback(session.wait, 30)
        stack.callback(session.stdin.close)
        self.env = {}
        while (line := session.stdout.readline()) != "ready\n":
            assert line, "the desktop did not start"
            self.env.update([line.rstrip("\n").partition("=")[::2]])
        self._bus = folder / "notifications.txt"
        self.start("dbus-monitor", "member=Notify", stdout=stack.enter_context(self._bus.open("w")))

    def start(self, *command, env=None, **options):
        child = subprocess.Popen([str(word) for word in command], env=self.env | (env or {}), **options)
        self._stack.callback(child.wait, 10)
        self._stack.callback(child.kill)
        return child

    def run(self, *command):
        words = [str(word) for word in command]
        return subprocess.run(words, env=self.env, check=True, timeout=60, capture_output=True, text=True).stdout

    def start_tray(self, *arguments, offers=False, **env):
        if not offers:
            seen = Path(os.environ["CLOSEOUT_HOME"], "data", "seen.json")
            seen.parent.mkdir(parents=True, exist_ok=True)
            seen.write_text('{"version": 1, "offered": ["companion", "welcome"]}')
        (self.folder / "screen.json").unlink(missing_ok=True)
        self._screen = Desktop._screen
        env["TRAY_SCREEN"] = str(self.folder / "screen.json")
        self.tray = self.start(sys.executable, "-m", "tests.support.observed_tray", *arguments, env=env)
        until(lambda: self.screen["badge"])

    @property
    def screen(self):
        with contextlib.suppress(FileNotFoundError, PermissionError):  # Windows refuses while it is being replaced.
            self._screen = json.loads((self.folder / "screen.json").read_text())
        return self._screen

    def text(self, title=POPUP):
        return next((window["text"] for window in self.screen["windows"] if title in window["title"]), "")

    def click_at(self, x, y, button=1):
        self.clicks += 1
        self.run("xdotool", "mousemove", x, y, "sleep", 0.1, "click", button)

    def click_icon(self, button=1):
        time.sleep(0.7)  # the panel places the icon a moment after it is registered
        self.click_at(self.env["TRAY_X"], self.env["TRAY_Y"], button)

    def find(self, name):
        targets = (target for window in self.screen["windows"] for target in window["targets"].items())
        return next((place for label, place in targets if re.search(name, label)), None)

    def click(self, name, button=1):
        until(lambda: self.find(name) and "Looking for unsaved work" not in self.text())  # The popup grows by it.
        self.click_at(*until(lambda: self._point_at(name)), button)

    def _point_at(self, name):
        """Returns the target's place if it stays there. The popup may resize as the pointer leaves a button."""
        place = until(lambda: self.find(name))
        if any(place in window["cut_off"] for window in self.screen["windows"]):
            self.rest_pointer()
            return None
        self.move_to(*place)
        time.sleep(0.3)
        return place if self.find(name) == place else None

    def move_to(self, x, y):
        self.run("xdotool", "mousemove", x, y)

    def keys(self, *keys):
        self.run("xdotool", "sleep", 0.3, "key", "--delay", 120, *keys)

    def tab_to(self, name):
        def is_there():
            before = self.screen
            found = re.search(name, before["focus"] or "")
            if not found:
                self.keys("Tab")
                until(lambda: self.screen["focused"] != before["focused"])
            return found

        time.sleep(0.3)
        until(is_there, 90)

    def icon_colours(self):
        """The colours where the panel shows its first icon."""
        pixels = self.run("import", "-window", "root", "-crop", "32x32+0+0", "-depth", 8, "txt:-")
        return set(re.findall(r"#[0-9A-F]{6}", pixels.upper()))

    def rest_pointer(self):
        self.move_to(1270, 790)

    def notifications(self):
        """Each as its title and body."""
        calls = self._bus.read_text().split("member=Notify")[1:]
        return ["\n".join(re.findall(r'^   string "(.*?)"$', call, re.DOTALL | re.MULTILINE)[2:4]) for call in calls]

    def screenshot(self, name):
        """Kept where $CLOSEOUT_SCREENSHOTS names a folder."""
        folder = os.environ.get("CLOSEOUT_SCREENSHOTS")
        if folder:
            time.sleep(0.4)
            grab = ("grim",) if "WAYLAND_DISPLAY" in self.env else ("import", "-window", "root")
            self.run(*grab, Path(folder, f"{name}.png"))


class WindowsDesktop(Desktop):
    """The desktop that is there. Windows hides its icons, so a second launch stands in for that click."""

    def __init__(self, _kind, folder, stack):
        self.folder = folder
        self.clicks = 0
        self._stack = stack
        self.env = dict(os.environ) | {"QT_QPA_PLATFORM": "windows"}
        settings.change(language="en")  # The system's may be Chinese.

    def move_to(self, x, y):
        ctypes.windll.user32.SetCursorPos(x, y)

    def click_at(self, x, y, button=1):
        self.clicks += 1
        self.move_to(x, y)
        for event in {1: (0x2, 0x4), 3: (0x8, 0x10)}[button]:  # down, up
            time.sleep(0.1)
            ctypes.windll.user32.mouse_event(event, 0, 0, 0, 0)

    def click_icon(self):
        self.clicks += 1
        self.run(sys.executable, "-m", "tray_app.ui")

    def keys(self, *keys):
        for key in keys:
            time.sleep(0.3)
            for flags in (0, 2):  # down, up
                ctypes.windll.user32.keybd_event({"Escape": 0x1B, "Tab": 0x09, "Return": 0x0D}[key], 0, flags, 0)

    def notifications(self):
        """Those that the tray has asked for. Windows does not tell which it has shown."""
        return self.screen["notified"]

    def screenshot(self, name):
        folder = os.environ.get("CLOSEOUT_SCREENSHOTS")
        if folder:
            wish = self.folder / "screen.wish"
            wish.write_text(str(Path(folder, f"windows-{name}")), "utf-8")
            until(lambda: not wish.exists())
