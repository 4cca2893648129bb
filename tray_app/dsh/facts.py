"""The facts about DSH that every feature starts from."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh import companion
from tray_app.dsh.companion import HostMemory
from tray_app.dsh.home import WorkspaceStore, chosen_home, main_home, workspace_store
from tray_app.dsh.hosts import AppWindow, Host, endpoints_folder, find_app_windows, find_hosts
from tray_app.dsh.logs import Listing, LogFile
from tray_app.dsh.moved_folders import MovedFolders
from tray_app.dsh.process_table import ProcessInfo, ProcessTable
from tray_app.dsh.sessions import Session, SessionsRead, SessionStore, short_name
from tray_app.engine import settings as settings_file
from tray_app.engine.facts import LIVE, SAFETY_NET, TICK, Facts, Files, fact
from tray_app.engine.jobs import Job, attempt
from tray_app.model.options import Options
from tray_app.model.problems import Unreadable
from tray_app.model.settings import Settings
from tray_app.model.text import Message
from tray_app.system import sandbox
from tray_app.system.files import canonical, fold_case

INDEXING_LIMIT = 600
# Linux needs a watch for each session, from a budget that DSH draws on too. Its oldest default is 8,192.
MAX_WATCHED_SESSIONS = 2500


class Readers:
    """The readers that keep a cache between checks and detect changes themselves. The tray shares one set."""

    def __init__(self) -> None:
        self.store = SessionStore()
        self.table = ProcessTable()
        self.homes_seen: dict[str, Path] = {}  # a host's home still matters after the host has gone
        self.users_homes: set[str] = set()  # those among them in which the user started a DSH
        self._resolved: dict[str, Job[str]] = {}

    def resolve(self, workspace: str) -> str:
        """A workspace's canonical path, or its spelling if it lies on a mount that hangs."""
        if workspace not in self._resolved:
            self._resolved[workspace] = Job("resolve", lambda: canonical(workspace), limit=1)
        return attempt(self._resolved[workspace].result, fold_case(workspace))


def _is_too_long_to_watch(listing: Listing | None) -> bool:
    return sys.platform == "linux" and listing is not None and len(listing.logs) > MAX_WATCHED_SESSIONS


def _log_files(dsh: "DshFacts") -> Iterator[Files]:
    is_deep = not _is_too_long_to_watch(dsh.peek(DshFacts.listing))
    return (Files(folder, recursive=is_deep) for folder in dsh.session_folders)


class DshFacts(Facts):
    def __init__(self, options: Options | None = None, readers: Readers | None = None) -> None:
        super().__init__()
        self.options = options or Options()
        self.readers = readers or Readers()

    def fresh(self, profile: Path | str | None = None) -> "DshFacts":
        """Returns facts with nothing read yet. An action needs them, since it must not rely on older answers."""
        self.readers.store.touch()
        choice = replace(self.options.profile, profile=str(profile)) if profile else self.options.profile
        return DshFacts(replace(self.options, profile=choice), self.readers)

    @fact(files=lambda _: [Files(settings_file.path().parent, (settings_file.path().name,))])
    def stored_settings(self) -> settings_file.LoadedSettings:
        return settings_file.read()

    @property
    def settings(self) -> Settings:
        return attempt(lambda: self.stored_settings.settings, Settings())

    @property
    def home(self) -> Path:
        return main_home(self.settings)

    @fact(max_age=LIVE)
    def processes(self) -> dict[int, ProcessInfo]:
        processes = self.readers.table.scan(self.options.app_name or self.settings.app_name)
        if sandbox.is_sandboxed() or (sandbox.is_agents_shell() and not self._has_own_host(processes)):
            raise Unreadable(sandbox.HIDES_PROCESSES)
        return processes

    def _has_own_host(self, records: dict[int, ProcessInfo]) -> bool:
        """Whether a host of the main home is visible. An agent's shell always has one, so otherwise some are hidden."""
        return any(canonical(host.home) == canonical(self.home) for host in find_hosts(records, self.home))

    @fact(max_age=LIVE)
    def all_hosts(self) -> list[Host]:
        return find_hosts(self.processes, self.home)

    @fact(max_age=LIVE)
    def app_windows(self) -> list[AppWindow]:
        """The open desktop apps of the watched homes."""
        homes = set(map(canonical, self.homes))
        return [window for window in find_app_windows(self.processes, self.home) if canonical(window.home) in homes]

    @fact()
    def hosts(self) -> list[Host]:
        """The hosts that Closeout watches: all of them, unless the user named one home."""
        chosen = chosen_home(self.settings)
        if chosen:
            return [host for host in self.all_hosts if canonical(host.home) == canonical(chosen)]
        return self.all_hosts

    @fact()
    def homes(self) -> list[Path]:
        """The main home, followed by the other homes in which a host was seen."""
        chosen = chosen_home(self.settings)
        if chosen:
            return [chosen]
        self.readers.homes_seen |= {canonical(host.home): host.home for host in attempt(lambda: self.hosts, [])}
        others = (home for key, home in self.readers.homes_seen.items() if key != canonical(self.home))
        return [self.home, *(home for home in others if home.is_dir())]

    @fact()
    def trusted_homes(self) -> list[Path]:
        """The homes whose profiles may be checked or started.

        A home that only an agent's own DSH names is left out, since it may lie in the agent's workspace.
        """
        hosts = attempt(lambda: self.hosts, [])
        self.readers.users_homes |= {canonical(host.home) for host in hosts if host.is_started_by_user}
        main, *others = self.homes
        return [main, *(home for home in others if canonical(home) in self.readers.users_homes)]

    @property
    def hosts_in_trusted_homes(self) -> list[Host]:
        trusted = set(map(canonical, self.trusted_homes))
        return [host for host in self.hosts if canonical(host.home) in trusted]

    @property
    def active_home(self) -> Path:
        """The home of the newest running host, or else the main home."""
        hosts = attempt(lambda: self.hosts_in_trusted_homes, [])
        return hosts[-1].home if hosts else self.home

    @fact(files=lambda dsh: [Files(home, ("profiles", "sessions"), is_home=True) for home in dsh.homes])
    def has_a_home(self) -> bool:
        named = self.options.sessions_dir
        return named.is_dir() if named else any(home.is_dir() for home in self.homes)

    @property
    def session_folders(self) -> list[Path]:
        named = self.options.sessions_dir
        return [named] if named else [home / "sessions" for home in self.homes]

    @property
    def trusted_session_folders(self) -> list[Path]:
        if self.options.sessions_dir:
            return [self.options.sessions_dir]
        return [home / "sessions" for home in self.trusted_homes]

    @fact(
        files=_log_files,
        max_age=lambda listing: TICK if _is_too_long_to_watch(listing) or listing.problems else SAFETY_NET,
        on_invalidate=lambda dsh, path: dsh.readers.store.touch(path),
    )
    def listing(self) -> Listing:
        return self.readers.store.listing(self.session_folders)

    @property
    def recent_since(self) -> float:
        return (time.time() - self.options.recent_minutes * 60) * 1000

    @fact(INDEXING_LIMIT)
    def sessions(self) -> SessionsRead:
        """The newest sessions, the recent ones, and those that a running host has loaded or can have written."""
        hosts = attempt(lambda: self.hosts, [])
        loaded = {session for host in hosts for session in host.loaded or ()}
        since = min([self.recent_since, *(host.started_at for host in hosts)])
        wanted = [
            log
            for rank, log in enumerate(self.listing.logs)
            if rank < self.options.max_sessions or log.written_at >= since or log.id in loaded
        ]
        return self.readers.store.read(wanted)

    def session_name(self, session_id: str | None) -> Message:
        for session in attempt(lambda: self.sessions.sessions, ()):
            if session.id == session_id:
                return session.name
        return short_name(session_id or "?")

    @fact(files=MovedFolders.watched)
    def moved(self) -> MovedFolders:
        return MovedFolders.read()

    @fact(files=lambda dsh: [Files(folder.parent / "storages", ("workspace.json",)) for folder in dsh.session_folders])
    def workspace_stores(self) -> list[WorkspaceStore]:
        return [workspace_store(folder.parent) for folder in self.session_folders]

    @fact()
    def archived(self) -> set[str]:
        return {session for store in self.workspace_stores for session in store.overall.archived_session_ids}

    @fact(max_age=LIVE, files=lambda dsh: [Files(endpoints_folder(home)) for home in dsh.homes])
    def host_memory(self) -> dict[int, HostMemory | Message | None]:
        """Maps each host's PID to its answer, to the reason for no answer, or to None without a companion."""
        answers: dict[int, HostMemory | Message | None] = {}
        for host in self.hosts:
            try:
                answers[host.pid] = companion.host_memory(host)
            except Unreadable as error:
                answers[host.pid] = error.cause
        return answers

    @fact(files=lambda dsh: [Files(companion.plugin_file(home).parent) for home in dsh.homes])
    def has_current_companion(self) -> dict[Path, bool]:
        return {home: companion.is_current(home) for home in self.homes}

    def host_that_holds(self, log: LogFile, turn_started_at: float | None = None) -> Host | None:
        """Returns the host that has the session loaded. Where open files cannot be seen, the companion is asked."""
        for host in attempt(lambda: self.hosts, []):
            memory = attempt(lambda: self.host_memory, {}).get(host.pid) if host.loaded is None else None
            if isinstance(memory, HostMemory) and memory.sessions is not None:
                if any(session.id == log.id for session in memory.sessions):
                    return host
            elif host.holds(log, turn_started_at):
                return host
        return None

    def hosts_for(self, log: LogFile) -> list[Host]:
        """Returns the hosts that could continue a session: the one that holds it, or else its home's, newest first."""
        holder = self.host_that_holds(log)
        if holder:
            return [holder]
        home = canonical(Path(log.path).parents[3])
        return [host for host in reversed(self.hosts) if canonical(host.home) == home]

    def is_interrupted(self, session: Session) -> bool:
        """Whether a turn was running when its host ended. DSH closes such a turn when it next loads the session."""
        summary = session.summary
        if summary.turn_open:
            return not self.is_running(session)
        return summary.last_turn_end == "interrupted"

    def is_running(self, session: Session) -> bool:
        """Whether a turn is running. If the hosts cannot be seen, an open turn counts as running."""
        if not session.summary.turn_open:
            return False
        are_hosts_unknown = attempt(lambda: self.hosts, None) is None
        return are_hosts_unknown or self.host_that_holds(session.log, session.summary.last_turn_at) is not None

    def runs_external_subagent(self, session: Session) -> bool:
        """Whether a subagent such as Codex still works for the session. It ends with the host that started it."""
        started = session.summary.external_subagents
        host = self.host_that_holds(session.log) if started else None
        if host is None:
            return False
        memory = attempt(lambda: self.host_memory, {}).get(host.pid)
        ended = (memory.ended_subagents if isinstance(memory, HostMemory) else None) or ()
        return any(began > host.started_at and child not in ended for child, began in started.items())
