"""Whether a process lives, and ending it. psutil refuses to signal a pid that has been reused."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence

import psutil

from tray_app.model.actions import Outcome, Result
from tray_app.model.text import msg

GONE = Result(Outcome.GONE, msg("already gone"))


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and (sys.platform == "win32" or process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def is_gone(pid: int, known_alive_at: float) -> bool:
    """Whether the process that had this pid at that time has ended. In doubt it has not."""
    try:
        process = psutil.Process(pid)
        return process.create_time() * 1000 > known_alive_at + 1000 or not is_alive(process)
    except psutil.NoSuchProcess:
        return True
    except (psutil.Error, ValueError, OverflowError):
        return False


def is_same_start_time(started_at: float, seen_started_at: float) -> bool:
    """Whether two start times are the same. They derive from the boot time, which is only known to the second."""
    return abs(started_at - seen_started_at) <= 1000


def survivors(
    processes: Sequence[psutil.Process], timeout: float, cancel: threading.Event | None = None
) -> list[psutil.Process]:
    """Waits for them to end, and returns those that have not."""
    deadline = time.monotonic() + timeout
    cancel = cancel or threading.Event()
    while True:
        alive = [process for process in processes if is_alive(process)]
        if not alive or time.monotonic() >= deadline or cancel.wait(0.03):
            return alive


def _signal(processes: Sequence[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            send(process)


def terminate(processes: Sequence[psutil.Process]) -> None:
    assert sys.platform != "win32"  # There, this is a kill.
    _signal(processes, psutil.Process.terminate)


def kill(processes: Sequence[psutil.Process]) -> None:
    _signal(processes, psutil.Process.kill)


def listening_ports(process: psutil.Process) -> set[int]:
    try:
        sockets = process.net_connections("tcp")
    except (psutil.Error, OSError):
        return set()
    return {socket.laddr.port for socket in sockets if socket.status == psutil.CONN_LISTEN and socket.laddr}


def is_in_job(pid: int) -> bool:
    """Whether the process is in one of Windows' job objects."""
    if sys.platform == "win32":
        from tray_app.system import windows

        return windows.is_in_job(pid)
    return False


def is_orphaned(process: psutil.Process) -> bool:
    parent = process.parent()
    return parent is None or parent.pid == 1 or parent.name() in ("systemd", "launchd", "init")


def group_exists(leader: int) -> bool:
    """Whether any process is left in the group. Until then the system gives its number to no other."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(leader, 0)
            return True
    return False


def wait_for_exit(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        try:
            process.wait()
        except psutil.AccessDenied:  # Windows lets nobody wait for an elevated process
            while is_alive(process):
                time.sleep(1)
