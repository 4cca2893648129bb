"""What holds up a logout or a shutdown. None of it outlasts Closeout."""

import contextlib
import os
import subprocess
import sys
import threading

from tray_app.system import programs


class _Holder:
    """A program that holds its lock for as long as `cat` runs, and that ends with its input."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def set(self, name: str, *arguments: str, is_wanted: bool) -> None:
        if self._child and not is_wanted:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.communicate(timeout=2)
            programs.end(self._child)
            self._child = None
        elif is_wanted and not self._child and (program := programs.find(name)):
            quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
            self._child = programs.start([program, *arguments, "cat"], stdin=subprocess.PIPE, **quiet)


class Inhibitors:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._logout = _Holder()
        self._shutdown = _Holder()
        self.reason: str | None = None  # why a logout should wait
        self.delays_shutdown = False

    def apply(self) -> None:
        """For Linux. It starts programs, so it belongs off the UI thread."""
        with self._lock:
            is_gnome = "GNOME" in os.environ.get("XDG_CURRENT_DESKTOP", "").upper()
            logout = "--app-id", "closeout", "--inhibit", "logout", "--reason", self.reason or ""
            self._logout.set("gnome-session-inhibit", *logout, is_wanted=is_gnome and bool(self.reason))
            shutdown = "--what=shutdown", "--mode=delay", "--who=Closeout", "--why=Quitting DSH"
            self._shutdown.set("systemd-inhibit", *shutdown, is_wanted=self.delays_shutdown)


def block_windows_logout(window: int, reason: str | None) -> None:
    """On the window's own thread. Without a reason, Windows ends a program that has no visible window after 5 s."""
    if sys.platform == "win32":
        import ctypes

        user32 = ctypes.WinDLL("user32")
        handle = ctypes.c_void_p(window)
        if reason:
            user32.ShutdownBlockReasonCreate(handle, reason)
        else:
            user32.ShutdownBlockReasonDestroy(handle)
