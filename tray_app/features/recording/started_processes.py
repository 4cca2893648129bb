"""The processes that appeared during a tool call and are still there."""

import contextlib
from collections.abc import Set

import psutil
from msgspec import Struct

from tray_app.system.files import canonical, within
from tray_app.system.processes import is_alive, is_orphaned


class Started(Struct):
    marked: list[psutil.Process] = []  # with the session's id in their environment
    guessed: list[psutil.Process] = []  # daemons that have lost their parent, and their environment with its marks


def started_since(pids: Set[int], session: str, cwd: str) -> Started:
    found = Started()
    for pid in set(psutil.pids()) - pids:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if not is_alive(process) or not process.cmdline():
                continue
            environment = process.environ()
            if environment.get("DSH_SESSION_ID") == session:
                found.marked.append(process)
            elif "DSH_SESSION_ID" not in environment and is_orphaned(process):
                # What the system starts meanwhile has no parent either, but has a whole environment.
                is_whole = "PATH" in environment and {"HOME", "USERPROFILE"} & environment.keys()
                if not is_whole or within(canonical(process.cwd()), canonical(cwd)):
                    found.guessed.append(process)
    return found
