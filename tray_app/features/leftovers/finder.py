"""Processes that DSH started and that outlive it, known by its markers or by remembered ancestry."""

import contextlib
import os
import re
import sys
from collections.abc import Callable

import psutil
from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.home import chosen_home, default_home
from tray_app.dsh.process_table import Origin, ProcessInfo, ancestors, memory_kb, parent_of
from tray_app.dsh.session_facts import logs_by_id
from tray_app.engine.facts import LIVE, fact
from tray_app.engine.jobs import attempt
from tray_app.features import agent_windows
from tray_app.features.leftovers import tmux_panes
from tray_app.model.secrets import mask_prose
from tray_app.model.text import Message, msg, plural, shortened
from tray_app.system import desktop_programs
from tray_app.system.files import (
    canonical,
    fold_case,
)
from tray_app.system.processes import listening_ports

# Names only ever protect a process. They never make it a leftover.
_EDITORS_AND_BROWSERS = re.compile(
    r"(code|codium|cursor|zed|sublime_text|idea|pycharm|webstorm|notepad(\+\+)?|[gn]?vim?|emacs|nano"
    r"|(google[- ])?chrome|chromium|msedge|firefox|safari|brave|opera|explorer)(\W.*|64)?",
    re.IGNORECASE,
)
# Its server holds all of the user's terminals, so it is never stopped. What runs in each terminal can be.
_MULTIPLEXERS = re.compile(r"(tmux|screen|zellij)(\W.*)?", re.IGNORECASE)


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
    is_guess: bool = False  # nor is one that only timing ties to its session
    command: str = ""
    cwd: str | None = None
    place: str = ""  # its workspace and port, by which it can be meant to stay
    is_meant_to_stay: bool = False

    @property
    def is_certain(self) -> bool:
        return not (self.is_users_own or self.is_guess or self.is_meant_to_stay)

    @property
    def title(self) -> Message:
        """For a row, where a port tells it from the others as well as its PID would."""
        text = plural("{name} · port {ports}", "{name} · ports {ports}", len(self.ports))
        return (
            text.filled(name=shortened(self.command or self.name, 42), ports=self.ports) if self.ports else self.label
        )

    @property
    def label(self) -> Message:
        if self.ports:
            text = plural("{name} (PID {pid}, port {ports})", "{name} (PID {pid}, ports {ports})", len(self.ports))
            return text.filled(name=shortened(self.command or self.name, 50), pid=self.pid, ports=self.ports)
        return msg("{name} (PID {pid})", name=shortened(self.command or self.name, 50), pid=self.pid)


def _ends_with_its_host(record: ProcessInfo, records: dict[int, ProcessInfo]) -> bool:
    """A host ends each command's process group as it quits, so only what left that group lives on."""
    chain = [record]
    for above in ancestors(record, records):
        if above.launch or above.is_app:
            if sys.platform == "win32" or len(chain) == 1:
                return True
            with contextlib.suppress(OSError):  # a runner may stand between the host and the command
                command = next((link for link in reversed(chain) if link.marker("DSH_SESSION_ID")), chain[-1])
                return os.getsid(record.pid) == os.getsid(command.pid)
            return True
        chain.append(above)
    with contextlib.suppress(OSError):  # an MCP server that has lost its wrapper is still in use
        return sys.platform != "win32" and bool((leader := records.get(os.getpgid(record.pid))) and leader.launch)
    return False


def _is_users_own(record: ProcessInfo, records: dict[int, ProcessInfo]) -> bool:
    parent = parent_of(record, records)
    if parent and _MULTIPLEXERS.fullmatch(parent.name):  # The user's terminals get the marks of a server's starter too.
        return True
    origin = record.inheritance()
    if origin and origin.from_users_terminal:
        return True
    return bool(_EDITORS_AND_BROWSERS.fullmatch(record.name)) or desktop_programs.has_window(record.process)


def _candidates(
    records: dict[int, ProcessInfo], wanted: Callable[[Origin], bool], spared: set[int]
) -> dict[int, ProcessInfo]:
    """Hosts, Closeout and BrowserSkill's daemon are no leftovers, nor is what launched them or runs under them."""
    kept = [r for r in records.values() if r.launch or r.is_closeout or r.pid in spared or r.pid == os.getpid()]
    exempt = {record.pid for record in kept} | {above.pid for record in kept for above in ancestors(record, records)}
    tools = {record.pid for record in kept if not record.launch}
    return {
        record.pid: record
        for record in records.values()
        if (origin := record.inheritance())
        and record.pid not in exempt
        and not _MULTIPLEXERS.fullmatch(record.name)
        and wanted(origin)
        and not _ends_with_its_host(record, records)
        and not any(above.pid in tools for above in ancestors(record, records))
    }


def _command_and_folder(process: psutil.Process) -> tuple[str, str | None]:
    with contextlib.suppress(psutil.Error, OSError):
        words = [
            os.path.basename(word) if os.path.isabs(word) and " " not in word else word for word in process.cmdline()
        ]
        return shortened(mask_prose(" ".join(filter(None, words))[:1000]), 200), process.cwd()
    return "", None


def _placed(leftover: Leftover, dsh: DshFacts) -> Leftover:
    log = attempt(lambda: logs_by_id(dsh), {}).get(leftover.session or "")
    header = dsh.readers.store.header(log) if log else None
    place = f"{(header and header.cwd) or leftover.cwd}:{min(leftover.ports, default=leftover.name)}"
    return replace(
        leftover, place=place, is_meant_to_stay=fold_case(place) in map(fold_case, dsh.settings.meant_to_stay)
    )


def find_leftovers(
    records: dict[int, ProcessInfo], wanted: Callable[[Origin], bool], spared: set[int]
) -> list[Leftover]:
    """`bash -c "npm run dev"` is one leftover, named after the process that listens."""
    candidates = _candidates(records, wanted, spared)
    ports = {pid: listening_ports(record.process) for pid, record in candidates.items()}
    users_own = {pid for pid, record in candidates.items() if _is_users_own(record, records)}
    trees: dict[int, list[ProcessInfo]] = {}
    for record in candidates.values():
        line = [record, *ancestors(record, candidates)]
        root = next((link for link in reversed(line) if link.pid in users_own), line[-1])
        trees.setdefault(root.pid, []).append(record)
    # Stopping the shell that waits for an editor could close the editor too.
    guardians = {above.pid for pid in users_own for above in ancestors(candidates[pid], candidates)}
    found = []
    for root_pid, members in trees.items():
        members.sort(key=lambda member: (member.pid != root_pid, member.started_at, member.pid))
        main = next((member for member in members if ports[member.pid] and root_pid not in users_own), members[0])
        origin = main.inheritance()
        found.append(
            Leftover(
                main.pid,
                main.started_at,
                desktop_programs.display_name(main.process, main.name),
                origin.session if origin else None,
                tuple(sorted({port for member in members for port in ports[member.pid]})),
                sum(memory_kb(member) or 0 for member in members),
                tuple(member.pid for member in members),
                root_pid in users_own | guardians,
                bool(origin and origin.is_guess),
                *_command_and_folder(main.process),
            )
        )
    return sorted(found, key=lambda leftover: (leftover.started_at, leftover.pid))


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
def leftovers(dsh: DshFacts) -> list[Leftover]:
    chosen = chosen_home(dsh.settings)

    def wanted(origin: Origin) -> bool:
        if not chosen:
            return True
        if origin.home or not origin.session:
            return canonical(origin.home or default_home()) == canonical(chosen)
        return any(log.id == origin.session for log in dsh.listing.logs)

    daemon = attempt(lambda: agent_windows.running_daemon(dsh), None)
    return [_placed(it, dsh) for it in find_leftovers(records(dsh), wanted, {daemon.pid} if daemon else set())]
