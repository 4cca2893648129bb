"""The user's processes that have to do with DSH. Each process is inspected once and then remembered."""

import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Set
from pathlib import Path
from typing import TypeVar

import psutil
from msgspec import Struct

from tray_app.dsh import launches
from tray_app.dsh.launches import Launch
from tray_app.engine import stored
from tray_app.system import folders
from tray_app.system.processes import is_alive, is_gone, is_group, is_orphaned, is_same

T = TypeVar("T")

# The environment holds API keys: these names are all that is kept of it.
_MARKERS = ("DSH_HOME", "DSH_SESSION_ID", "DSH_SHELL", "DSH_SUBPROCESS_RUNNER", "DSH_PTC_RUNTIME_NODE")
REHEARSAL_MARKER = "CLOSEOUT_REHEARSAL"
_INSTALLS = {"add", "install", "i", "remove", "rm", "uninstall", "update", "up"}
_FULL_SCAN = 1800  # seconds between looks at every process, in case a pid was reused between two scans
_SETTLED_AFTER = 10  # seconds; until then a launcher may still become the program that it launches


class Origin(Struct, frozen=True):
    """What a process owes to its ancestors, remembered since it loses them when they exit."""

    home: str | None
    session: str | None = None
    from_users_terminal: bool = False
    is_guess: bool = False  # it only appeared while a call of that session ran


class _Ancestry(stored.Versioned, frozen=True):
    origins: dict[int, tuple[float, Origin]]
    hosts: dict[int, tuple[float, Origin]] = {}


def _ancestry_file() -> Path:
    return folders.cache() / "ancestry.json"


class ProcessInfo(Struct):
    process: psutil.Process
    name: str
    started_at: float
    launch: Launch | None = None
    markers: dict[str, str] | None = None  # None where the environment cannot be read
    is_app: bool = False
    is_closeout: bool = False
    hidden: bool = False  # could be a host, but its command line cannot be read
    origin: Origin | None = None
    installs_in: str | None = None  # the folder of a pnpm that is changing packages

    @property
    def pid(self) -> int:
        return self.process.pid

    def marker(self, name: str) -> str | None:
        return (self.markers or {}).get(name) or None

    @property
    def matters(self) -> bool:
        return bool(self.is_app or self.hidden or self.installs_in or self.inheritance())

    def inheritance(self) -> Origin | None:
        """The origin of this process's children, and its own unless it is a host."""
        if self.launch:
            return Origin(self.marker("DSH_HOME"))
        session = self.marker("DSH_SESSION_ID")
        if session:
            home = self.marker("DSH_HOME") or (self.origin.home if self.origin else None)
            users = not self.marker("DSH_SHELL") or bool(self.origin and self.origin.from_users_terminal)
            return Origin(home, session, users)
        return self.origin


def _is_closeout(argv: list[str]) -> bool:
    names = [launches.image_name(word) for word in argv[:3]]
    return any(name in ("closeout", "closeout-tray", "dsh-closeout") or name.startswith("tray_app.") for name in names)


def _unless_refused(read: Callable[[], T]) -> T | None:
    """Windows refuses single questions about single processes, in more ways than one."""
    try:
        return read()
    except (psutil.AccessDenied, OSError):
        return None


def _inspect(pid: int, app_name: str) -> ProcessInfo | None:
    process = psutil.Process(pid)
    with process.oneshot():
        if sys.platform != "win32" and process.uids().real != os.getuid():
            return None
        readable = _unless_refused(process.cmdline)
        name = _unless_refused(process.name)
        argv = readable or []
        started_at = (_unless_refused(process.create_time) or 0) * 1000
        record = ProcessInfo(process, name or os.path.basename(argv[0] if argv else ""), started_at)
        record.hidden = readable is None and launches.is_runtime(record.name)
    if not argv and sys.platform == "linux" and not record.hidden:
        return record  # a kernel thread, a zombie, or a launcher in the very moment of becoming its program
    image = launches.image_name(record.name)
    record.is_app = image.startswith(launches.DESKTOP_APPS) or bool(app_name and app_name in record.name.lower())
    record.is_closeout = _is_closeout(argv)
    record.is_app &= not record.is_closeout
    with contextlib.suppress(psutil.AccessDenied, OSError):
        environment = process.environ()
        if REHEARSAL_MARKER in environment:
            return None
        record.markers = {name: environment[name] for name in _MARKERS if name in environment}

    def absolute(path: str) -> str:
        with contextlib.suppress(psutil.AccessDenied, OSError):
            return path if os.path.isabs(path) else os.path.join(process.cwd(), path)
        return path

    if _INSTALLS.intersection(argv[1:]) and any(launches.image_name(word).startswith("pnpm") for word in argv[:3]):
        record.installs_in = os.path.normpath(absolute("."))
    if not (record.marker("DSH_SUBPROCESS_RUNNER") or record.marker("DSH_PTC_RUNTIME_NODE")):
        record.launch = launches.recognise(argv, absolute)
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
        self._hosts: dict[int, tuple[float, Origin]] = {}  # for as long as their process groups exist
        self.shares_ancestry = False

    def _save_ancestry(self) -> None:
        """The tray is there to see who starts whom, and the command reads what it saw. Either notes the hosts."""
        unmarked = (record for record in self._records.values() if not record.marker("DSH_SESSION_ID"))
        origins = {record.pid: (record.started_at, record.origin) for record in unmarked if record.origin}
        ancestry = _Ancestry(origins, self._hosts)
        if self._saved and ancestry != self._saved and (self.shares_ancestry or self._hosts.keys() - self._saved.hosts):
            self._saved = ancestry
            with contextlib.suppress(OSError):
                stored.save(_ancestry_file(), ancestry)

    def _recall_ancestry(self, fresh: list[ProcessInfo]) -> None:
        saved = self._saved = stored.load_or_none(_ancestry_file(), _Ancestry) or _Ancestry({})
        booted = psutil.boot_time() * 1000
        self._hosts = {
            pid: host for pid, host in saved.hosts.items() if host[0] >= booted - 2000 and is_gone(pid, math.inf)
        }
        for record in (record for record in fresh if record.pid in saved.origins):
            started_at, origin = saved.origins[record.pid]
            record.origin = origin if is_same(record.started_at, started_at) else None

    def scan(self, app_name: str = "") -> dict[int, ProcessInfo]:
        with self._lock:
            app_name = launches.image_name(app_name.strip())
            if app_name != self._app_name or time.monotonic() - self._scanned_all_at > _FULL_SCAN:
                self._seen = set()
                self._app_name = app_name
                self._scanned_all_at = time.monotonic()
            pids = set(psutil.pids())
            self._records = {pid: r for pid, r in self._records.items() if pid in pids and is_alive(r.process)}
            hosts = {pid for pid, record in self._records.items() if record.launch}  # which can restart in place
            fresh = self._inspect_all((pids - self._seen) | (self._young & pids) | hosts)
            if self._saved is None:
                self._recall_ancestry(fresh)
            self._trace_ancestry(fresh, everything=not self._seen)
            self._records |= {record.pid: record for record in fresh if record.matters}
            self._seen = pids
            self._hosts = {pid: host for pid, host in self._hosts.items() if pid in self._records or is_group(pid)}
            self._save_ancestry()
            return dict(self._records)

    def suspect(self, pids: Set[int], origin: Origin) -> None:
        """Gives these processes an origin, unless they have one."""
        with self._lock:
            for record in self._inspect_all(set(pids) | self._young):
                record.origin = record.origin or (origin if record.pid in pids and not record.inheritance() else None)
                if record.matters:
                    self._records[record.pid] = record

    def _inspect_all(self, pids: Iterable[int]) -> list[ProcessInfo]:
        fresh = []
        for pid in pids:
            with contextlib.suppress(psutil.Error):
                record = _inspect(pid, self._app_name)
                earlier = self._records.pop(pid, None)
                if earlier and earlier.launch and record and not (record.launch or record.markers):
                    record = earlier  # in the very moment of that restart
                if record:
                    record.origin = earlier.origin if earlier else None
                    fresh.append(record)
        self._young = {record.pid for record in fresh if time.time() - record.started_at / 1000 < _SETTLED_AFTER}
        return sorted(fresh, key=lambda record: (record.started_at, record.pid))

    def _trace_ancestry(self, fresh: list[ProcessInfo], everything: bool) -> None:
        known = self._records | {record.pid: record for record in fresh}
        sources = [record for record in known.values() if record.inheritance()]
        self._hosts |= {it.pid: (it.started_at, Origin(it.marker("DSH_HOME"))) for it in sources if it.launch}
        if everything and sys.platform == "win32":  # where asking for one parent costs as much as asking for all
            below = set()
            for source in (record for record in sources if record.launch):
                with contextlib.suppress(psutil.Error):
                    below |= {child.pid for child in source.process.children(recursive=True)}
            fresh = [record for record in fresh if record.pid in below]
        for record in (record for record in fresh if (sources or self._hosts) and is_alive(record.process)):
            parent = parent_of(record, known)
            if not (parent and parent.is_closeout):
                record.origin = record.origin or (parent and parent.inheritance()) or self._origin_by_group(record)

    def _origin_by_group(self, record: ProcessInfo) -> Origin | None:
        """An MCP server has no marks and may have lost its wrapper, but it stays in its host's process group."""
        with contextlib.suppress(OSError, psutil.Error):
            if (
                sys.platform != "win32"
                and (host := self._hosts.get(os.getpgid(record.pid)))
                and record.pid not in self._hosts
            ):
                return host[1] if record.started_at >= host[0] - 1000 and is_orphaned(record.process) else None
        return None


def parent_of(record: ProcessInfo, among: dict[int, ProcessInfo]) -> ProcessInfo | None:
    try:
        parent = among.get(record.process.ppid())
    except psutil.Error:
        return None
    # Windows keeps the pid of a parent that has exited, and may have given it out again.
    return parent if parent and parent is not record and parent.started_at <= record.started_at else None


def ancestors(record: ProcessInfo, among: dict[int, ProcessInfo]) -> Iterator[ProcessInfo]:
    seen = {record.pid}
    while (parent := parent_of(record, among)) and parent.pid not in seen:
        seen.add(parent.pid)
        yield parent
        record = parent


def memory_kb(record: ProcessInfo) -> int | None:
    try:
        return int(record.process.memory_info().rss >> 10)
    except psutil.Error:
        return None
