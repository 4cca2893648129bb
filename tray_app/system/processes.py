"""Whether a process lives, and ending it. psutil refuses to signal a pid that has been reused."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Sequence

import psutil

from tray_app.model.actions import Outcome, Result
from tray_app.model.text import msg

GRACE = 2.0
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


def is_same(started_at: float, seen_started_at: float) -> bool:
    """Start times are derived from the boot time, which is only known to the second."""
    return abs(started_at - seen_started_at) <= 1000


def survivors(processes: Sequence[psutil.Process], timeout: float) -> list[psutil.Process]:
    deadline = time.monotonic() + timeout
    while (alive := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.03)
    return alive


def _signal(processes: Sequence[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            send(process)


def kill_processes(processes: Sequence[psutil.Process]) -> Result:
    _signal(processes, psutil.Process.kill)
    if survivors(processes, GRACE):
        return Result(Outcome.FAILED, msg("it could not be stopped"))
    return Result(Outcome.KILLED, msg("it did not end when asked, so it was killed"))


def end_processes(processes: Sequence[psutil.Process]) -> Result:
    if not survivors(processes, 0):
        return GONE
    _signal(processes, psutil.Process.terminate)
    if stubborn := survivors(processes, GRACE):
        return kill_processes(stubborn)
    # Windows has no way of asking: terminate() is a kill there.
    return Result(Outcome.KILLED if sys.platform == "win32" else Outcome.STOPPED, msg("stopped"))


def listening_ports(process: psutil.Process) -> set[int]:
    try:
        sockets = process.net_connections("tcp")
    except (psutil.Error, OSError):
        return set()
    return {socket.laddr.port for socket in sockets if socket.status == psutil.CONN_LISTEN and socket.laddr}


def is_orphaned(process: psutil.Process) -> bool:
    parent = process.parent()
    return parent is None or parent.pid == 1 or parent.name() in ("systemd", "launchd", "init")


def is_group(leader: int) -> bool:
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
