"""Running hosts: the processes that run DSH's agents."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

import psutil
from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.home import default_home
from tray_app.dsh.launches import SAFE_PREFIX, Launch, LaunchKind, is_dshs_own
from tray_app.dsh.logs import LogFile, session_id
from tray_app.dsh.process_table import ProcessInfo, ancestors, parent_of
from tray_app.model.options import typed_path
from tray_app.model.problems import Unreadable
from tray_app.system.confinement import is_confined
from tray_app.system.files import canonical, read_json, within
from tray_app.system.processes import is_gone


class Host(Struct, frozen=True):
    pid: int
    started_at: float
    launch: Launch
    home: Path
    home_is_known: bool
    cwd: Path | None
    loaded: frozenset[str] | None  # session ids; None where that cannot be seen from outside
    window: "AppWindow | None" = None  # the official desktop app that it belongs to
    is_started_by_user: bool = True  # The user started it. Only then does its launch have a command and patches.

    @property
    def profile_dir(self) -> Path | None:
        if self.launch.profile_dir:
            return Path(self.launch.profile_dir)
        return self.home / "profiles" / self.launch.profile if self.launch.profile else None

    @property
    def is_in_safe_mode(self) -> bool:
        return (self.launch.profile or "").startswith(SAFE_PREFIX)

    def runs_on(self, profile: Path) -> bool:
        return self.profile_dir is not None and canonical(self.profile_dir) == canonical(profile)

    def process(self) -> psutil.Process | None:
        """Returns the host's process, or None if it has ended."""
        with contextlib.suppress(psutil.NoSuchProcess):
            return None if is_gone(self.pid, self.started_at) else psutil.Process(self.pid)
        return None

    def holds(self, log: LogFile, turn_started_at: float | None = None) -> bool:
        """Whether this host has the session loaded. Without lock files, whether it can have written it."""
        if self.loaded is not None and log.has_lock_file:
            return log.id in self.loaded
        if (turn_started_at or log.written_at) < self.started_at:
            return False
        if not self.home_is_known or within(log.path, str(self.home)):  # This spares resolving the links.
            return True
        return within(canonical(log.path), canonical(self.home))


def _loaded_sessions(process: psutil.Process) -> frozenset[str] | None:
    """Returns the ids of the sessions whose lock files the host has open, or None if that cannot be seen.

    Opening a lock file to test it would shut DSH out of the session.
    """
    if sys.platform == "win32":
        return None
    try:
        locks = [file.path for file in process.open_files() if file.path.endswith("/session.lock")]
    except (psutil.Error, OSError):
        return None
    return frozenset(session_id(os.path.basename(os.path.dirname(lock))) for lock in locks)


def endpoints_folder(home: Path) -> Path:
    return home / "closeout" / "hosts"


def _began_at(record: ProcessInfo, home: Path) -> float:
    """Returns when this DSH began. A restart in place keeps the process, so only the endpoint file shows it."""
    with contextlib.suppress(Unreadable, OSError, TypeError):
        endpoint = read_json(endpoints_folder(home) / f"{record.pid}.json", dict[str, Any]) or {}
        if endpoint.get("startedAt", 0) > record.started_at + 2000:
            return float(endpoint["startedAt"])
    return record.started_at


def _is_started_by_user(record: ProcessInfo, records: dict[int, ProcessInfo]) -> bool:
    """Whether the user started this host, and not an agent.

    An agent can start a program that looks like DSH, even with a forged manifest. Closeout must never run that.
    """
    if record.markers is None or record.marker("DSH_SESSION_ID") or record.marker("DSH_SHELL"):
        return False
    if record.origin and record.origin.session:
        return False
    if any(ancestor.launch for ancestor in ancestors(record, records)):
        return False
    return not is_confined(record.pid)  # An agent can shed its marks and its parent, but not its sandbox.


def _runnable(launch: Launch, record: ProcessInfo) -> Launch:
    """Returns the launch with a command that Closeout may run, or with none if the program is not DSH's.

    The command uses the Node that runs the host, which need not be the one on Closeout's PATH.
    """
    process = record.process
    if record.official_app:
        return replace(launch, command=(str(record.official_app.launcher),))
    if not (launch.command and is_dshs_own(launch.command[-1])):
        return replace(launch, command=())
    if len(launch.command) > 1:
        with contextlib.suppress(psutil.Error, OSError):
            return replace(launch, command=(process.exe() or launch.command[0], *launch.command[1:]))
    return launch


def _name_only(launch: Launch) -> Launch:
    """Strips a launch of everything that could lead to a file outside DSH's home."""
    is_plain_name = launch.profile is not None and launch.profile.replace("-", "").replace("_", "").isalnum()
    return Launch(launch.kind, launch.profile if is_plain_name else None, flags=launch.flags)


def _known_home(record: ProcessInfo, cwd: Path | None) -> Path | None:
    """Returns the home that follows from the process's environment, or None if that does not tell."""
    named = (record.marker("DSH_HOME") or "").strip()
    if named:
        return typed_path(named, cwd)
    if record.launch and record.markers is not None:
        return default_home()
    return None


def _host(record: ProcessInfo, launch: Launch, records: dict[int, ProcessInfo], fallback_home: Path) -> Host:
    is_started_by_user = _is_started_by_user(record, records)
    launch = _runnable(launch, record) if is_started_by_user else _name_only(launch)
    cwd = None
    with contextlib.suppress(psutil.Error, OSError):
        cwd = Path(record.process.cwd())
    parent = parent_of(record, records)
    known_home = _known_home(record, cwd)
    home = known_home or fallback_home
    loaded = _loaded_sessions(record.process) if record.launch else None
    return Host(
        pid=record.pid,
        started_at=_began_at(record, home),
        launch=launch,
        home=home,
        home_is_known=known_home is not None,
        cwd=cwd,
        loaded=loaded,
        window=AppWindow(parent.pid, parent.started_at, home, record.pid) if parent and parent.is_window else None,
        is_started_by_user=is_started_by_user,
    )


class AppWindow(Struct, frozen=True):
    """The desktop app's main process. It stays open behind an error dialog when its host has ended."""

    pid: int
    started_at: float
    home: Path
    host_pid: int | None

    @property
    def is_gone(self) -> bool:
        return is_gone(self.pid, self.started_at)


def find_app_windows(records: dict[int, ProcessInfo], fallback_home: Path) -> list[AppWindow]:
    host_by_parent = {}
    for record in records.values():
        parent = parent_of(record, records) if record.launch or record.hidden or record.is_node_of_app else None
        if parent:
            host_by_parent[parent.pid] = record.pid
    return [
        AppWindow(
            record.pid, record.started_at, _known_home(record, None) or fallback_home, host_by_parent.get(record.pid)
        )
        for record in records.values()
        if record.is_window and _is_started_by_user(record, records)
    ]


def find_hosts(records: dict[int, ProcessInfo], fallback_home: Path) -> list[Host]:
    """Returns the hosts among these processes, oldest first."""
    hosts = []
    apps_with_a_host = set()
    for record in records.values():
        launch = record.launch
        if launch:
            ancestor = parent_of(record, records)
            if ancestor and ancestor.is_app and not ancestor.launch and launch.kind is LaunchKind.TERMINAL:
                launch = Launch(LaunchKind.APP, launch.profile, launch.command, launch.patches)
            hosts.append(_host(record, launch, records, fallback_home))
            while ancestor:
                apps_with_a_host.add(ancestor.pid)
                ancestor = parent_of(ancestor, records)
    # The official app runs its host in a child. If that is not recognised, it may be of a later release.
    may_have_a_host = {window.pid for window in find_app_windows(records, fallback_home) if window.host_pid}
    for record in records.values():  # Some apps hide their host. The app then counts as the host.
        if record.official_app and not record.hidden and record.pid not in may_have_a_host:
            continue
        if record.is_app and not record.launch and not record.inheritance() and record.pid not in apps_with_a_host:
            parent = parent_of(record, records)
            if not (parent and parent.is_app):
                hosts.append(_host(record, Launch(LaunchKind.APP), records, fallback_home))
    return sorted(hosts, key=lambda host: host.started_at)
