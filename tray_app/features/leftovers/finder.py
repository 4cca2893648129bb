"""Processes that DSH started and that outlive it, known by its markers or by remembered ancestry."""

import contextlib
import math
import os
import re
import sys
import time
from collections.abc import Callable
from functools import partial

import psutil
from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.process_table import Origin, ProcessInfo, ancestors, memory_kb, parent_of
from tray_app.dsh.session_facts import logs_by_id
from tray_app.engine.facts import LIVE, fact
from tray_app.engine.jobs import attempt
from tray_app.features import agent_windows
from tray_app.features.leftovers import pm2, tmux_panes
from tray_app.features.leftovers.origins import is_of_a_watched_home
from tray_app.model.secrets import mask_prose
from tray_app.model.text import Message, msg, plural, shortened
from tray_app.system import desktop_programs
from tray_app.system.files import fold_case
from tray_app.system.processes import is_alive, is_in_job, listening_ports

# A process with one of these names may be the user's own. A name alone never makes a process a leftover.
_EDITORS = re.compile(
    r"(code|codium|cursor|zed|sublime_text|idea|pycharm|webstorm|notepad(\+\+)?|[gn]?vim?|emacs|nano"
    r"|explorer)(\W.*|64)?",
    re.IGNORECASE,
)
_BROWSERS = re.compile(r"((google[- ])?chrome|chromium|msedge|firefox|safari|brave|opera)(\W.*|64)?", re.IGNORECASE)
# A multiplexer's server holds all of the user's terminals, so it is never stopped. What runs in a terminal can be.
_MULTIPLEXERS = re.compile(r"(tmux|screen|zellij)(\W.*)?", re.IGNORECASE)
_SHORT_COMMAND_MS = 5000


class Leftover(Struct, frozen=True):
    """One process, with the helpers that belong to it and are stopped with it."""

    pid: int
    started_at: float
    name: str
    session: str | None
    ports: tuple[int, ...]
    memory_kb: int
    members: tuple[int, ...]
    is_users_own: bool  # opened from the user's terminal, or has a window: never part of a bulk stop
    is_guess: bool = False  # only timing ties it to its session: never part of a bulk stop either
    command: str = ""
    cwd: str | None = None
    place: str = ""  # its workspace and port, by which it can be meant to stay
    is_meant_to_stay: bool = False
    ends_with_dsh: bool = False

    @property
    def is_certain(self) -> bool:
        return not (self.is_users_own or self.is_guess or self.is_meant_to_stay)

    @property
    def title(self) -> Message:
        """The short name for a row. It shows the ports if there are any, and otherwise the PID."""
        if not self.ports:
            return self.label
        text = plural("{name} · port {ports}", "{name} · ports {ports}", len(self.ports))
        return text.filled(name=shortened(self.command or self.name, 28), ports=self.ports)

    @property
    def label(self) -> Message:
        if self.ports:
            text = plural("{name} (PID {pid}, port {ports})", "{name} (PID {pid}, ports {ports})", len(self.ports))
            return text.filled(name=shortened(self.command or self.name, 50), pid=self.pid, ports=self.ports)
        return msg("{name} (PID {pid})", name=shortened(self.command or self.name, 50), pid=self.pid)


def _ends_with_its_host(record: ProcessInfo, records: dict[int, ProcessInfo]) -> bool:
    """Returns whether a running host will end this process when it quits.

    A host ends each command's process group as it quits, so only a process that has left that group lives on.
    """
    chain = [record]
    for ancestor in ancestors(record, records):
        if ancestor.launch or ancestor.is_app:
            if sys.platform == "win32" or len(chain) == 1:
                return True
            with contextlib.suppress(OSError):  # A runner process may stand between the host and the command.
                command = next((link for link in reversed(chain) if link.marker("DSH_SESSION_ID")), chain[-1])
                return os.getsid(record.pid) == os.getsid(command.pid)
            return True
        chain.append(ancestor)
    if sys.platform != "win32":
        # An MCP server that has lost its wrapper process is still in the host's process group, and still in use.
        with contextlib.suppress(OSError):
            leader = records.get(os.getpgid(record.pid))
            return bool(leader and leader.launch)
    return False


def _is_in_a_commands_job(record: ProcessInfo, records: dict[int, ProcessInfo]) -> bool:
    """On Windows, all that a command starts is in a job, which ends with DSH. Its runner lives as long as the job."""
    if not is_in_job(record.pid):
        return False
    runners = (other for other in records.values() if other.is_runner and other.started_at <= record.started_at)
    return any(parent and parent.launch for parent in (parent_of(runner, records) for runner in runners))


def _is_headless(record: ProcessInfo) -> bool:
    with contextlib.suppress(psutil.Error, OSError):
        if _BROWSERS.fullmatch(record.name):
            return any(re.fullmatch(r"--?headless(=.*)?", word) for word in record.process.cmdline())
    return False


def _is_users_own(record: ProcessInfo, records: dict[int, ProcessInfo]) -> bool:
    """Returns whether the user may have opened this process themselves, or may be working in it."""
    parent = parent_of(record, records)
    # If DSH started a multiplexer's server, the user's own terminals in it inherit DSH's markers too.
    if parent and _MULTIPLEXERS.fullmatch(parent.name):
        return True
    origin = record.inheritance()
    if origin and origin.from_users_terminal:
        return True
    if any(map(_is_headless, (record, *ancestors(record, records)))):
        return False
    is_known = _EDITORS.fullmatch(record.name) or _BROWSERS.fullmatch(record.name)
    return bool(is_known) or desktop_programs.has_window(record.process)


def _candidates(
    records: dict[int, ProcessInfo], wanted: Callable[[Origin], bool], spared: set[int]
) -> dict[int, ProcessInfo]:
    """Returns the processes that may be leftovers, by PID.

    Hosts, Closeout and the `spared` daemons never are, and neither is what launched them. What runs under Closeout or
    a daemon is left out too, as is what a host will end itself.
    """
    exempt: set[int] = set()
    tools: set[int] = set()
    for record in records.values():
        if record.launch or record.is_closeout or record.pid in spared or record.pid == os.getpid():
            exempt.add(record.pid)
            exempt.update(ancestor.pid for ancestor in ancestors(record, records))
            if not record.launch:
                tools.add(record.pid)

    candidates = {}
    for record in records.values():
        origin = record.inheritance()
        if not origin or record.pid in exempt or _MULTIPLEXERS.fullmatch(record.name):
            continue
        if record.name.lower() == "conhost.exe":  # Windows' own host of a console ends with the console's last program.
            continue
        if not wanted(origin) or _ends_with_its_host(record, records):
            continue
        if is_alive(record.process) and not any(ancestor.pid in tools for ancestor in ancestors(record, records)):
            candidates[record.pid] = record
    return candidates


def _command_and_folder(process: psutil.Process) -> tuple[str, str | None]:
    """Returns the process's command line, shortened and with secrets masked, and its working folder."""
    with contextlib.suppress(psutil.Error, OSError):
        words = [
            os.path.basename(word) if os.path.isabs(word) and " " not in word else word for word in process.cmdline()
        ]
        return shortened(mask_prose(" ".join(filter(None, words))[:1000]), 200), process.cwd()
    return "", None


def _with_place(leftover: Leftover, dsh: DshFacts) -> Leftover:
    """Adds the leftover's workspace and port, and whether the user has marked that place as meant to stay."""
    log = attempt(lambda: logs_by_id(dsh), {}).get(leftover.session or "")
    header = dsh.readers.store.header(log) if log else None
    folder = header.cwd if header and header.cwd else leftover.cwd
    place = f"{folder}:{min(leftover.ports, default=leftover.name)}"
    return replace(
        leftover, place=place, is_meant_to_stay=fold_case(place) in map(fold_case, dsh.settings.meant_to_stay)
    )


def _group_into_trees(candidates: dict[int, ProcessInfo], users_own: set[int]) -> dict[int, list[ProcessInfo]]:
    """Groups the processes by the PID of their topmost ancestor. A process of the user's starts a tree of its own.

    Each tree lists its root first, and then the rest from oldest to newest.
    """
    trees: dict[int, list[ProcessInfo]] = {}
    for record in candidates.values():
        lineage = [record, *ancestors(record, candidates)]
        root = next((link for link in reversed(lineage) if link.pid in users_own), lineage[-1])
        trees.setdefault(root.pid, []).append(record)
    for root_pid, members in trees.items():
        members.sort(key=lambda member: (member.pid != root_pid, member.started_at, member.pid))
    return trees


def _as_leftover(main: ProcessInfo, members: list[ProcessInfo], ports: set[int], is_users_own: bool) -> Leftover:
    origin = main.inheritance()
    command, cwd = _command_and_folder(main.process)
    return Leftover(
        pid=main.pid,
        started_at=main.started_at,
        name=desktop_programs.display_name(main.process, main.name),
        session=origin.session if origin else None,
        ports=tuple(sorted(ports)),
        memory_kb=sum(memory_kb(member) or 0 for member in members),
        members=tuple(member.pid for member in members),
        is_users_own=is_users_own,
        is_guess=bool(origin and origin.is_guess),
        command=command,
        cwd=cwd,
    )


def find_leftovers(
    records: dict[int, ProcessInfo], wanted: Callable[[Origin], bool], spared: set[int]
) -> list[Leftover]:
    """Returns one leftover for each tree of processes, oldest first.

    For example, `bash -c "npm run dev"` is one leftover, which is named after the process that listens on a port.
    """
    candidates = _candidates(records, wanted, spared)
    ports = {pid: listening_ports(record.process) for pid, record in candidates.items()}
    users_own = {pid for pid, record in candidates.items() if _is_users_own(record, records)}
    # Stopping the shell that waits for an editor could close the editor too.
    protected = set(users_own)
    for pid in users_own:
        protected.update(ancestor.pid for ancestor in ancestors(candidates[pid], candidates))

    results = []
    for root_pid, members in _group_into_trees(candidates, users_own).items():
        listeners = [member for member in members if ports[member.pid]]
        main = listeners[0] if listeners and root_pid not in users_own else members[0]
        tree_ports = set[int]().union(*(ports[member.pid] for member in listeners))
        leftover = _as_leftover(main, members, tree_ports, is_users_own=root_pid in protected)
        results.append(replace(leftover, ends_with_dsh=_is_in_a_commands_job(main, records)))
    return sorted(results, key=lambda leftover: (leftover.started_at, leftover.pid))


@fact(max_age=LIVE)
def records(dsh: DshFacts) -> dict[int, ProcessInfo]:
    """The process table, with the processes that only a session's log ties to DSH."""
    known = dsh.processes
    guessed = {}
    for pid, origin in tmux_panes.guessed_origins(dsh).items():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            guessed[pid] = ProcessInfo(process, process.name(), process.create_time() * 1000, origin=origin)
    return guessed | known


@fact(max_age=LIVE)
def all_leftovers(dsh: DshFacts) -> list[Leftover]:
    """The leftovers of the chosen DSH home, or of every home if none is chosen, however young."""
    wanted = partial(is_of_a_watched_home, dsh=dsh)
    daemon = attempt(lambda: agent_windows.running_daemon(dsh), None)
    spared = pm2.daemons(dsh) | ({daemon.pid} if daemon else set())
    return [_with_place(leftover, dsh) for leftover in find_leftovers(records(dsh), wanted, spared)]


@fact(max_age=LIVE)
def running_leftovers(dsh: DshFacts) -> list[Leftover]:
    """A running DSH has short commands of its own, such as git. They belong to no session, and are soon gone."""
    settled = time.time() * 1000 - _SHORT_COMMAND_MS if dsh.hosts else math.inf
    return [leftover for leftover in all_leftovers(dsh) if leftover.session or leftover.started_at < settled]
