"""Finds the processes that appeared during a tool call and are still running."""

import contextlib
from collections.abc import Set

import psutil
from msgspec import Struct

from tray_app.system.files import canonical, within
from tray_app.system.processes import is_alive, is_orphaned


class Started(Struct):
    marked: list[psutil.Process] = []  # with the session's id in their environment
    guessed: list[psutil.Process] = []  # daemons that have lost their parent and the marks in their environment


def started_since(pids: Set[int], session: str, cwd: str) -> Started:
    """Returns the session's processes among those that are not in `pids`."""
    started = Started()
    for pid in set(psutil.pids()) - pids:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if not is_alive(process) or not process.cmdline():
                continue
            environment = process.environ()
            if environment.get("DSH_SESSION_ID") == session:
                started.marked.append(process)
            elif "DSH_SESSION_ID" not in environment and is_orphaned(process):
                # A process that the system started meanwhile has no parent either, but it has a full environment.
                has_full_environment = "PATH" in environment and {"HOME", "USERPROFILE"} & environment.keys()
                if not has_full_environment or within(canonical(process.cwd()), canonical(cwd)):
                    started.guessed.append(process)
    return started
