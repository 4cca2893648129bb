"""Starts a DSH process, or the desktop app, and waits until it answers."""

import contextlib
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

from tray_app.dsh import companion, desktop_app
from tray_app.dsh.crashes import has_lost_its_host
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.launches import LaunchKind
from tray_app.engine.jobs import Job, attempt
from tray_app.model.actions import Progress
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system import folders
from tray_app.system.files import canonical
from tray_app.system.lock import locked
from tray_app.system.processes import listening_ports

PATIENCE = 120.0  # seconds for a page to be served, which on a busy machine takes far longer than usual
_APP_PATIENCE = 45_000  # milliseconds for the desktop app to start its host
_STAYS_UP = 1.5  # seconds that a new host must keep answering before it counts as started


class EndedAtOnce(Unreadable):
    def __init__(self) -> None:
        super().__init__(msg("DSH exited during startup. `closeout profile rehearse` looks for the cause"))


def port_of(host: Host) -> int | None:
    """Returns the port of the host's page. Of several, it prefers one in its flags, then 3080, then the lowest."""
    process = host.process()
    ports = listening_ports(process) if process else set()
    for word in (*host.launch.flags, "3080"):
        if word in map(str, ports):
            return int(word)
    return min(ports, default=None)


def answers(host: Host) -> bool:
    """Returns whether the host serves its page and, if the companion is installed, whether that answers too.

    The companion is only waited for during the first part of the host's life.
    """
    if port_of(host) is None:
        return False
    has_companion = companion.plugin_file(host.home).exists() and time.time() - host.started_at / 1000 < PATIENCE / 4
    return not has_companion or attempt(lambda: companion.host_memory(host), None) is not None


def await_host(
    dsh: DshFacts, is_expected: Callable[[Host], bool], is_alive: Callable[[], bool], progress: Progress
) -> Host:
    """Waits until the expected host answers and stays up. Raises Unreadable if it ends or takes too long."""
    deadline = time.monotonic() + PATIENCE
    up_since = math.inf
    while is_alive():
        hosts = DshFacts(dsh.options, dsh.readers).all_hosts
        host = next((host for host in hosts if is_expected(host) and answers(host)), None)
        up_since = min(up_since, time.monotonic()) if host else math.inf
        if host and time.monotonic() - up_since > _STAYS_UP:
            return host
        if time.monotonic() > deadline:
            raise Unreadable(
                msg("DSH was started, but its page did not answer within {seconds} s", seconds=round(PATIENCE))
            )
        progress.pause()
    raise EndedAtOnce


def launch(dsh: DshFacts, command: Sequence[str], progress: Progress, **options: Any) -> Host:
    """Starts DSH and waits until it answers. Its output holds an access token, so it goes to a terminal or nowhere."""

    def is_expected(host: Host) -> bool:
        with contextlib.suppress(psutil.Error):
            return child.pid in (host.pid, *(parent.pid for parent in psutil.Process(host.pid).parents()))
        return False

    progress.say(msg("Starting DSH…"))
    if sys.platform == "win32":
        options |= {"creationflags": subprocess.CREATE_NEW_CONSOLE, "stdin": None}
    else:
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    child = desktop_app.start_dsh(command, **options)
    Job("reap", child.wait)
    return await_host(dsh, is_expected, lambda: child.returncode is None, progress)


def only_start() -> contextlib.AbstractContextManager[None]:
    """Returns the lock for starting DSH, which raises Busy if it is taken.

    Two starts or restarts at once would compete for the port and the sessions.
    """
    return locked(folders.data() / "locks" / "start")


def start_folder(cwd: Path | str | None) -> Path:
    """Returns the folder where DSH ran before, or the user's home if that folder has been removed since."""
    return Path(cwd) if cwd and os.path.isdir(cwd) else Path.home()


def launch_app(dsh: DshFacts, command: Sequence[str], home: Path, progress: Progress) -> Host:
    """Starts the desktop app, and waits until its host answers."""

    def is_expected(host: Host) -> bool:
        return host.launch.kind is LaunchKind.DESKTOP and canonical(host.home) == canonical(home)

    def may_still_come() -> bool:
        facts = dsh.fresh()
        return not any(has_lost_its_host(window, facts, _APP_PATIENCE) for window in facts.app_windows)

    progress.say(msg("Starting the desktop app…"))
    desktop_app.open_app(command)
    return await_host(dsh, is_expected, may_still_come, progress)
