"""Loads a page in a browser that is already installed, without a window and without the user's own browser profile."""

import itertools
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tray_app.system import programs

# Chromium comes last. On Ubuntu it is a snap, which cannot write in Closeout's folders.
_ON_PATH = ("google-chrome", "google-chrome-stable", "microsoft-edge", "brave-browser", "chromium", "chromium-browser")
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
    "--disable-features=MacAppCodeSignClone",  # A Chrome that is killed would leave a copy of itself.
)
# On Windows, a new profile logs on with an empty password to test for one. A few such failures lock the account.
# It does not, if it has tested since the password was last changed. This time is in the far future.
_LOCAL_STATE = {"password_manager": {"os_password_blank": False, "os_password_last_changed": str(2**63 - 1)}}
_POLICY_KEYS = {"msedge": r"Microsoft\Edge", "chrome": r"Google\Chrome"}


def _takes_our_profile(browser: str) -> bool:
    """With the policy UserDataDir, it would open the user's real profile instead."""
    if sys.platform == "win32":
        from tray_app.system import windows

        return not windows.has_policy(_POLICY_KEYS.get(Path(browser).stem, "Chromium"), "UserDataDir")
    return True


def find_browser() -> str | None:
    """Returns Edge, Chrome or another browser that is built on Chromium."""
    installed = (os.path.expandvars(path) for path in _INSTALLED.get(sys.platform, ()))
    on_path = (programs.find(name) for name in _ON_PATH)
    found = itertools.chain(filter(os.path.isfile, installed), filter(None, on_path))
    return next(filter(_takes_our_profile, found), None)


def load(browser: str, address: str, folder: Path, environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    """Starts the browser with its data in `folder`, which must not exist yet. The caller ends it."""
    folder.mkdir()
    (folder / "Local State").write_text(json.dumps(_LOCAL_STATE))
    command = [browser, *_FLAGS, f"--user-data-dir={folder}", address]
    if sys.platform != "win32" and os.geteuid() == 0:
        command.insert(1, "--no-sandbox")  # Chromium does not start as root otherwise.
    # Chromium makes a socket in this folder, and a socket's path must be short.
    environment = {**environment, "TMPDIR": "."}
    return programs.start(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
