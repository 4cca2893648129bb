"""What holds up a logout or a shutdown. None of it outlasts Closeout."""

import contextlib
import os
import subprocess
import sys
import threading

from tray_app.system import programs


class _Holder:
    """Runs an inhibitor program around `cat`. It holds its lock until its input closes, so it ends with Closeout."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def set(self, name: str, *arguments: str, is_wanted: bool) -> None:
        if self._child and not is_wanted:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.communicate(timeout=2)
            programs.end(self._child)
            self._child = None
        elif is_wanted and not self._child:
            program = programs.find(name)
            if program:
                self._child = programs.start(
                    [program, *arguments, "cat"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )


class Inhibitors:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._logout = _Holder()
        self._shutdown = _Holder()
        self._activity: int | None = None
        self.reason: str | None = None  # why a logout should wait
        self.delays_shutdown = False

    def apply(self) -> None:
        """Starts or stops the inhibitors to match the fields. It runs programs, so keep it off the UI thread."""
        with self._lock:
            is_gnome = "GNOME" in os.environ.get("XDG_CURRENT_DESKTOP", "").upper()
            logout = "--app-id", "closeout", "--inhibit", "logout", "--reason", self.reason or ""
            self._logout.set("gnome-session-inhibit", *logout, is_wanted=is_gnome and bool(self.reason))
            shutdown = "--what=shutdown", "--mode=delay", "--who=Closeout", "--why=Quitting DSH"
            self._shutdown.set("systemd-inhibit", *shutdown, is_wanted=self.delays_shutdown)
            if sys.platform == "darwin":
                self._stay_awake(self.delays_shutdown)

    def _stay_awake(self, has_hosts: bool) -> None:
        from tray_app.system import app_nap

        if has_hosts and self._activity is None:
            self._activity = app_nap.begin_activity()
        elif not has_hosts and self._activity is not None:
            app_nap.end_activity(self._activity)
            self._activity = None


def block_windows_logout(window: int, reason: str | None) -> None:
    """Sets or clears the reason why a logout should wait. Call it on the window's own thread.

    Without a reason, Windows ends a program that has no visible window after 5 seconds.
    """
    if sys.platform == "win32":
        import ctypes

        user32 = ctypes.WinDLL("user32")
        handle = ctypes.c_void_p(window)
        if reason:
            user32.ShutdownBlockReasonCreate(handle, reason)
        else:
            user32.ShutdownBlockReasonDestroy(handle)
