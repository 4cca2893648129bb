"""Loads a page in a browser that is already installed, without a window and without the user's own browser profile."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tray_app.system import programs

_ON_PATH = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge", "brave-browser")
_INSTALLED = {
    "win32": (
        r"%ProgramFiles(x86)%\Microsoft\Edge\Application\msedge.exe",
        r"%ProgramFiles%\Microsoft\Edge\Application\msedge.exe",
        r"%ProgramFiles%\Google\Chrome\Application\chrome.exe",
        r"%LOCALAPPDATA%\Google\Chrome\Application\chrome.exe",
    ),
    "darwin": tuple(
        f"/Applications/{name}.app/Contents/MacOS/{name}"
        for name in ("Google Chrome", "Microsoft Edge", "Chromium", "Brave Browser")
    ),
}
_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-extensions",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-breakpad",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # The page can reach nothing but this computer.
    "--use-mock-keychain",
    "--password-store=basic",
)


def find_browser() -> str | None:
    """Returns Edge, Chrome or another browser that is built on Chromium."""
    installed = (os.path.expandvars(path) for path in _INSTALLED.get(sys.platform, ()))
    on_path = (programs.find(name) for name in _ON_PATH)
    return next(filter(os.path.isfile, installed), None) or next(filter(None, on_path), None)


def load(browser: str, address: str, folder: Path, environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    """Starts the browser with its data in `folder`, which must not exist yet. The caller ends it."""
    folder.mkdir()
    command = [browser, *_FLAGS, f"--user-data-dir={folder}", address]
    if sys.platform != "win32" and os.geteuid() == 0:
        command.insert(1, "--no-sandbox")  # Chromium does not start as root otherwise.
    # Chromium makes a socket in this folder, and a socket's path must be short.
    environment = {**environment, "TMPDIR": "."}
    return programs.start(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
