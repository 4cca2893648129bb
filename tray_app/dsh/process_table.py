"""The user's processes that have to do with DSH. Each process is inspected once and then remembered."""

import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Set
from typing import TypeVar

import psutil
from msgspec import Struct

from tray_app.dsh import launches
from tray_app.dsh.desktop_app import DesktopApp, app_with_executable
from tray_app.dsh.launches import Launch
from tray_app.engine import stored
from tray_app.system.processes import group_exists, is_alive, is_gone, is_orphaned, is_same_start_time

T = TypeVar("T")

# The environment holds API keys: these names are all that is kept of it.
_MARKERS = ("DSH_HOME", "DSH_SESSION_ID", "DSH_SHELL", "DSH_SUBPROCESS_RUNNER", "DSH_PTC_RUNTIME_NODE", "PM2_HOME")
REHEARSAL_MARKER = "CLOSEOUT_REHEARSAL"
_INSTALLS = {"add", "install", "i", "remove", "rm", "uninstall", "update", "up"}
_FULL_SCAN = 1800  # seconds between looks at every process, in case a pid was reused between two scans
_SETTLED_AFTER = 10  # seconds; until then a launcher may still become the program that it launches


class Origin(Struct, frozen=True):
    """The home and session that a process comes from. It is remembered, since the ancestors that show it may exit."""

    home: str | None
    session: str | None = None
    from_users_terminal: bool = False
    is_guess: bool = False  # the only evidence is that it appeared while a call of that session ran


class _Ancestry(stored.Document):
    """The stored origins by PID, each with the start time of its process."""

    file = stored.OwnFile.ANCESTRY
    origins: dict[int, tuple[float, Origin]] = {}
    hosts: dict[int, tuple[float, Origin]] = {}


class ProcessInfo(Struct):
    process: psutil.Process
    name: str
    started_at: float
    launch: Launch | None = None
    markers: dict[str, str] | None = None  # None where the environment cannot be read
    is_app: bool = False
    official_app: DesktopApp | None = None  # set for each process that runs the official desktop app's executable
    is_window: bool = False  # It is that app's main process, which shows the window and starts the host.
    is_node_of_app: bool = False  # It is the app's executable in the role of Node, as the host is.
    is_closeout: bool = False
    is_runner: bool = False
    hidden: bool = False  # could be a host, but its command line cannot be read
    origin: Origin | None = None
    installs_in: str | None = None  # the folder of a pnpm that is changing packages

    @property
    def pid(self) -> int:
        return self.process.pid

    def marker(self, name: str) -> str | None:
        """Returns one of DSH's environment variables, or None if it is empty or unknown."""
        return (self.markers or {}).get(name) or None

    @property
    def matters(self) -> bool:
        """Whether the process has to do with DSH, and so is kept in the table."""
        return bool(self.is_app or self.hidden or self.installs_in or self.inheritance())

    def inheritance(self) -> Origin | None:
        """The origin of this process's children, and its own unless it is a host."""
        if self.launch:
            return Origin(self.marker("DSH_HOME"))
        session = self.marker("DSH_SESSION_ID")
        if session:
            home = self.marker("DSH_HOME") or (self.origin.home if self.origin else None)
            from_users_terminal = not self.marker("DSH_SHELL") or bool(self.origin and self.origin.from_users_terminal)
            return Origin(home, session, from_users_terminal)
        return self.origin


def _is_closeout(argv: list[str]) -> bool:
    names = [launches.image_name(word) for word in argv[:3]]
    return any(name in ("closeout", "closeout-tray", "dsh-closeout") or name.startswith("tray_app.") for name in names)


def _unless_refused(read: Callable[[], T]) -> T | None:
    """Returns None if the system refuses the read. Windows refuses single reads, with several kinds of error."""
    try:
        return read()
    except (psutil.AccessDenied, OSError):
        return None


def _absolute_path(process: psutil.Process, path: str) -> str:
    """Resolves a path against the process's working directory, if that can be read."""
    with contextlib.suppress(psutil.AccessDenied, OSError):
        return path if os.path.isabs(path) else os.path.join(process.cwd(), path)
    return path


def _is_pnpm_changing_packages(argv: list[str]) -> bool:
    if not _INSTALLS.intersection(argv[1:]):
        return False
    return any(launches.image_name(word).startswith("pnpm") for word in argv[:3])


def _is_desktop_app(process_name: str, app_name: str) -> bool:
    if launches.image_name(process_name).startswith(launches.DESKTOP_APPS):
        return True
    return bool(app_name) and app_name in process_name.lower()


def _inspect(pid: int, app_name: str) -> ProcessInfo | None:
    """Reads one process. Returns None if it belongs to another user or to a rehearsal."""
    process = psutil.Process(pid)
    with process.oneshot():
        if sys.platform != "win32" and process.uids().real != os.getuid():
            return None
        command_line = _unless_refused(process.cmdline)
        name = _unless_refused(process.name)
        argv = command_line or []
        started_at = (_unless_refused(process.create_time) or 0) * 1000
        record = ProcessInfo(process, name or os.path.basename(argv[0] if argv else ""), started_at)
        record.hidden = command_line is None and launches.is_runtime(record.name)
    if not argv and sys.platform == "linux" and not record.hidden:
        return record  # It is a kernel thread, a zombie, or a launcher that is just becoming its program.
    record.is_closeout = _is_closeout(argv)
    record.is_runner = launches.is_runner(argv)
    record.is_app = _is_desktop_app(record.name, app_name) and not record.is_closeout
    if record.is_app or launches.is_runtime(record.name):
        record.official_app = app_with_executable(_unless_refused(process.exe) or "")
        has_other_role = any(word.startswith(("--type=", "--expose-internals")) for word in argv)
        record.is_window = record.official_app is not None and command_line is not None and not has_other_role
    with contextlib.suppress(psutil.AccessDenied, OSError):
        environment = process.environ()
        if REHEARSAL_MARKER in environment:
            return None
        record.is_node_of_app = record.official_app is not None and "ELECTRON_RUN_AS_NODE" in environment
        record.is_window &= not record.is_node_of_app
        if environment or sys.platform != "darwin":  # macOS hides that of Apple's own programs, with no error.
            record.markers = {name: environment[name] for name in _MARKERS if name in environment}
    if _is_pnpm_changing_packages(argv):
        record.installs_in = os.path.normpath(_absolute_path(process, "."))
    if not (record.marker("DSH_SUBPROCESS_RUNNER") or record.marker("DSH_PTC_RUNTIME_NODE")):
        record.launch = launches.recognise(argv, lambda path: _absolute_path(process, path))
    return record


class ProcessTable:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen: set[int] = set()
        self._young: set[int] = set()
        self._records: dict[int, ProcessInfo] = {}
        self._app_name = ""
        self._scanned_all_at = time.monotonic()
        self._saved: _Ancestry | None = None
        self._hosts: dict[int, tuple[float, Origin]] = {}  # each kept for as long as its process group exists
        self.shares_ancestry = False

    def _save_ancestry(self) -> None:
        """Stores the origins, so that the command can read who started whom while the tray was watching.

        The tray stores every change. The command stores them only when it has seen a new host.
        """
        unmarked = (record for record in self._records.values() if not record.marker("DSH_SESSION_ID"))
        origins = {record.pid: (record.started_at, record.origin) for record in unmarked if record.origin}
        ancestry = _Ancestry(origins, self._hosts)
        if self._saved and ancestry != self._saved and (self.shares_ancestry or self._hosts.keys() - self._saved.hosts):
            self._saved = ancestry
            ancestry.save_if_possible()

    def _recall_ancestry(self, fresh: list[ProcessInfo]) -> None:
        """Loads the stored origins of these processes, and the hosts that have exited since the system started."""
        saved = _Ancestry.read()
        self._saved = saved
        booted_at = psutil.boot_time() * 1000
        self._hosts = {}
        for pid, (started_at, origin) in saved.hosts.items():
            if started_at >= booted_at - 2000 and is_gone(pid, math.inf):
                self._hosts[pid] = started_at, origin
        for record in fresh:
            if record.pid in saved.origins:
                started_at, origin = saved.origins[record.pid]
                record.origin = origin if is_same_start_time(record.started_at, started_at) else None

    def scan(self, app_name: str = "") -> dict[int, ProcessInfo]:
        """Returns the processes that have to do with DSH, by PID. Only new or young ones, and hosts, are inspected."""
        with self._lock:
            app_name = launches.image_name(app_name.strip())
            if app_name != self._app_name or time.monotonic() - self._scanned_all_at > _FULL_SCAN:
                self._seen = set()
                self._app_name = app_name
                self._scanned_all_at = time.monotonic()
            pids = set(psutil.pids())
            self._records = {
                pid: record for pid, record in self._records.items() if pid in pids and is_alive(record.process)
            }
            hosts = {pid for pid, record in self._records.items() if record.launch}  # A host can restart in place.
            fresh = self._inspect_all((pids - self._seen) | (self._young & pids) | hosts)
            if self._saved is None:
                self._recall_ancestry(fresh)
            self._trace_ancestry(fresh, everything=not self._seen)
            self._records |= {record.pid: record for record in fresh if record.matters}
            self._seen = pids
            self._hosts = {pid: host for pid, host in self._hosts.items() if pid in self._records or group_exists(pid)}
            self._save_ancestry()
            return dict(self._records)

    def assign_origin(self, pids: Set[int], origin: Origin) -> None:
        """Gives these processes an origin, unless they have one."""
        with self._lock:
            for record in self._inspect_all(set(pids) | self._young):
                if record.pid in pids and not record.inheritance():
                    record.origin = origin
                if record.matters:
                    self._records[record.pid] = record

    def _inspect_all(self, pids: Iterable[int]) -> list[ProcessInfo]:
        fresh = []
        for pid in pids:
            with contextlib.suppress(psutil.Error):
                record = _inspect(pid, self._app_name)
                earlier = self._records.pop(pid, None)
                if earlier and earlier.launch and record and not (record.launch or record.markers):
                    record = earlier  # The host is just restarting in place.
                if record:
                    record.origin = earlier.origin if earlier else None
                    fresh.append(record)
        self._young = {record.pid for record in fresh if time.time() - record.started_at / 1000 < _SETTLED_AFTER}
        return sorted(fresh, key=lambda record: (record.started_at, record.pid))

    def _trace_ancestry(self, fresh: list[ProcessInfo], everything: bool) -> None:
        """Gives each newly inspected process the origin of its parent, or else that of its process group."""
        known = self._records | {record.pid: record for record in fresh}
        sources = [record for record in known.values() if record.inheritance()]
        hosts = [record for record in sources if record.launch]
        self._hosts |= {host.pid: (host.started_at, Origin(host.marker("DSH_HOME"))) for host in hosts}
        if not sources and not self._hosts:
            return
        if everything and sys.platform == "win32":  # There, asking for one parent costs as much as asking for all.
            descendants = _descendant_pids(hosts)
            fresh = [record for record in fresh if record.pid in descendants]
        for record in fresh:
            if not is_alive(record.process):
                continue
            parent = parent_of(record, known)
            if record.origin or (parent and parent.is_closeout):
                continue
            inherited = parent.inheritance() if parent else None
            record.origin = inherited or self._origin_by_group(record)

    def _origin_by_group(self, record: ProcessInfo) -> Origin | None:
        """Returns the origin of an orphan that is in a host's process group.

        An MCP server has no markers and may have lost its wrapper, but it stays in that group.
        """
        with contextlib.suppress(OSError, psutil.Error):
            if sys.platform != "win32":
                group = os.getpgid(record.pid)
                if group in self._hosts and record.pid not in self._hosts:
                    host_started_at, origin = self._hosts[group]
                    if record.started_at >= host_started_at - 1000 and is_orphaned(record.process):
                        return origin
        return None


def _descendant_pids(records: list[ProcessInfo]) -> set[int]:
    pids = set()
    for record in records:
        with contextlib.suppress(psutil.Error):
            pids |= {child.pid for child in record.process.children(recursive=True)}
    return pids


def parent_of(record: ProcessInfo, among: dict[int, ProcessInfo]) -> ProcessInfo | None:
    try:
        parent = among.get(record.process.ppid())
    except psutil.Error:
        return None
    # Windows keeps the pid of a parent that has exited, and may have given it out again.
    return parent if parent and parent is not record and parent.started_at <= record.started_at else None


def ancestors(record: ProcessInfo, among: dict[int, ProcessInfo]) -> Iterator[ProcessInfo]:
    seen = {record.pid}
    parent = parent_of(record, among)
    while parent and parent.pid not in seen:
        seen.add(parent.pid)
        yield parent
        parent = parent_of(parent, among)


def memory_kb(record: ProcessInfo) -> int | None:
    try:
        return int(record.process.memory_info().rss >> 10)
    except psutil.Error:
        return None
