"""How a process looks to its user."""

import contextlib
import os
import re
import sys

import psutil

_TOOLKITS = re.compile(rb"/lib(gtk-[\d.]+|gtk-x11[\d.-]+|Qt\dGui|wayland-client|Xt|tk[\d.]+|awt_xawt)\.so")


def has_window(process: psutil.Process) -> bool:
    """Whether it is, or may be, a program with a window."""
    with contextlib.suppress(psutil.Error, OSError):
        if sys.platform == "win32":
            from tray_app.system import windows

            return process.pid in windows.owners_of_visible_windows()
        if sys.platform == "darwin":
            return ".app/Contents/" in process.exe() and "/Python.app/" not in process.exe()
        with open(f"/proc/{process.pid}/maps", "rb") as libraries:
            return bool(_TOOLKITS.search(libraries.read()))
    return False


def display_name(process: psutil.Process, name: str) -> str:
    """Returns the name to show for a process. On Linux Node calls itself MainThread, so its file's name is used."""
    with contextlib.suppress(psutil.Error, OSError):
        return os.path.basename(process.exe()) if name == "MainThread" else name
    return name
