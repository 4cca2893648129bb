"""The facts about DSH that both scopes use."""

from pathlib import Path

from tray_app import settings as settings_file
from tray_app.background import Task
from tray_app.checks.sources import Facts, attempt, source
from tray_app.dsh import companion, trials
from tray_app.dsh.companion import HostMemory
from tray_app.dsh.home import chosen_home, main_home
from tray_app.dsh.hosts import Host, find_hosts
from tray_app.dsh.logs import Listing, LogFile
from tray_app.dsh.process_table import ProcessTable, Record
from tray_app.dsh.sessions import Session, SessionStore
from tray_app.problems import Unreadable
from tray_app.settings import Settings
from tray_app.system.files import canonical, fold_case


class Readers:
    """What remembers between checks. The tray has one for all of them."""

    def __init__(self) -> None:
        self.store = SessionStore()
        self.table = ProcessTable()
        self.homes_seen: dict[str, Path] = {}  # a host's home still matters after the host has gone
        self._resolved: dict[str, Task[str]] = {}

    def resolve(self, workspace: str) -> str:
        """A workspace's canonical path, or its spelling if it lies on a mount that hangs."""
        if workspace not in self._resolved:
            self._resolved[workspace] = Task(lambda: canonical(workspace), limit=1)
        return attempt(self._resolved[workspace].result, fold_case(workspace))


class DshFacts(Facts):
    def __init__(self, readers: Readers | None, sessions_dir: Path | None = None, app_name: str = "") -> None:
        super().__init__()
        self.readers = readers or Readers()
        self._sessions_dir, self._app_name = sessions_dir, app_name

    @source()
    def stored_settings(self) -> Settings:
        return settings_file.load()

    @property
    def settings(self) -> Settings:
        return attempt(lambda: self.stored_settings, Settings())

    @property
    def home(self) -> Path:
        return main_home(self.settings)

    @source()
    def processes(self) -> dict[int, Record]:
        return self.readers.table.scan(self._app_name or self.settings.app_name)

    @source()
    def all_hosts(self) -> list[Host]:
        return find_hosts(self.processes, self.home)

    @source()
    def hosts(self) -> list[Host]:
        """Those that Closeout answers for: all of them, unless the user named one home."""
        if chosen := chosen_home(self.settings):
            return [host for host in self.all_hosts if canonical(host.home) == canonical(chosen)]
        return self.all_hosts

    @source()
    def homes(self) -> list[Path]:
        if chosen := chosen_home(self.settings):
            return [chosen]
        self.readers.homes_seen |= {canonical(host.home): host.home for host in attempt(lambda: self.hosts, [])}
        others = (home for key, home in self.readers.homes_seen.items() if key != canonical(self.home))
        return [self.home, *(home for home in others if home.is_dir())]

    @property
    def active_home(self) -> Path:
        """That of the newest running host, if there is one."""
        hosts = attempt(lambda: self.hosts, [])
        return hosts[-1].home if hosts else self.home

    @property
    def session_folders(self) -> list[Path]:
        return [self._sessions_dir] if self._sessions_dir else [home / "sessions" for home in self.homes]

    @source()
    def listing(self) -> Listing:
        return self.readers.store.listing(self.session_folders)

    @source()
    def host_memory(self) -> dict[int, HostMemory | Unreadable | None]:
        answers: dict[int, HostMemory | Unreadable | None] = {}
        for host in self.hosts:
            try:
                answers[host.pid] = companion.host_memory(host)
            except Unreadable as error:
                answers[host.pid] = error
        return answers

    @source()
    def trials(self) -> trials.Trials:
        return trials.read_trials(self.homes if chosen_home(self.settings) else [])

    def holder_of(self, log: LogFile, turn_started_at: float | None = None) -> Host | None:
        for host in attempt(lambda: self.hosts, []):
            memory = attempt(lambda: self.host_memory, {}).get(host.pid) if host.loaded is None else None
            if isinstance(memory, HostMemory) and memory.sessions is not None:
                if any(session.id == log.id for session in memory.sessions):
                    return host
            elif host.holds(log, turn_started_at):
                return host
        return None

    def is_running(self, session: Session) -> bool:
        return session.summary.turn_open and self.holder_of(session.log, session.summary.last_turn_at) is not None
