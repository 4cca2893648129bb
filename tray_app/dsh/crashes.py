"""Hosts that crashed or were killed.

The companion records them. An endpoint file whose host has gone stands for a crash that is not recorded yet.
"""

import contextlib
import math
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import AppWindow, endpoints_folder
from tray_app.dsh.last_runs import last_runs
from tray_app.dsh.sessions import Session
from tray_app.engine.facts import LIVE, Files, fact
from tray_app.engine.jobs import attempt
from tray_app.model.problems import Unreadable
from tray_app.system.files import entries, modified_at, read_json
from tray_app.system.processes import is_gone

APP_STARTUP = 15_000  # milliseconds that the desktop app may take to start its host


class Crash(Struct, frozen=True, rename="camel"):
    pid: int
    started_at: float
    at: float = math.inf  # the latest time at which it can have happened
    code: int | None = None  # None for a host that was killed


def crashes_folder(home: Path) -> Path:
    return home / "closeout" / "crashes"


def crashes_in(home: Path) -> Iterator[Crash]:
    for entry in entries(crashes_folder(home)):
        with contextlib.suppress(Unreadable, OSError):
            crash = read_json(Path(entry.path), Crash)
            if crash:
                yield crash
    for entry in entries(endpoints_folder(home)):
        with contextlib.suppress(ValueError, OSError):
            pid = int(entry.name.removesuffix(".json"))
            made_at = entry.stat().st_mtime * 1000
            if is_gone(pid, made_at):
                yield Crash(pid, made_at)


@fact(files=lambda dsh: [Files(crashes_folder(home)) for home in dsh.homes])
def crashes(dsh: DshFacts) -> list[Crash]:
    attempt(lambda: dsh.hosts, [])  # Using the hosts makes this fact be read again when a host exits.
    return [crash for home in dsh.homes for crash in crashes_in(home)]


def has_lost_its_host(window: AppWindow, dsh: DshFacts, patience: float = APP_STARTUP) -> bool:
    """Without a recorded crash, an app is given time, since it also has no host while it starts, quits or updates."""
    if window.host_pid is not None:
        return False
    if any(crash.started_at >= window.started_at - 1000 for crash in crashes(dsh)):
        return True
    host_left_at = modified_at(endpoints_folder(window.home))
    return time.time() * 1000 - max(window.started_at, host_left_at) > patience


@fact(max_age=LIVE)
def crashed_apps(dsh: DshFacts) -> list[AppWindow]:
    """The desktop apps that are open although their host has ended."""
    return [window for window in dsh.app_windows if has_lost_its_host(window, dsh)]


@fact()
def last_host_crashed(dsh: DshFacts) -> bool:
    last_start = max((run.started_at for run in last_runs(dsh)), default=math.inf)
    return not dsh.hosts and any(crash.started_at >= last_start - 2000 for crash in crashes(dsh))


def was_interrupted_by_a_crash(session: Session, dsh: DshFacts) -> bool:
    began = session.summary.last_turn_at or 0
    return any(crash.started_at - 1000 <= began <= crash.at for crash in attempt(lambda: crashes(dsh), []))
