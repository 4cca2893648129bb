"""The facts behind the check before quit."""

import time
from pathlib import Path

from msgspec import Struct

from tray_app.browser import windows as agent_windows
from tray_app.browser.daemon import find_daemon
from tray_app.checks.dsh_facts import DshFacts, Readers
from tray_app.checks.sources import attempt, source
from tray_app.dsh import home as home_files
from tray_app.dsh.home import chosen_home
from tray_app.dsh.leftovers import Leftover, find_leftovers
from tray_app.dsh.process_table import Origin
from tray_app.dsh.profile import history
from tray_app.dsh.profile.faults import Examination, Target
from tray_app.dsh.profile.targets import ProfileChoice, choose_targets
from tray_app.dsh.sessions import Reading
from tray_app.problems import Unreadable
from tray_app.system.files import canonical
from tray_app.text import Message, msg

INDEXING_LIMIT = 600


class AppOptions(Struct, frozen=True):
    cwd: Path | None = None
    sessions_dir: Path | None = None
    restart_dir: Path | None = None
    local: Path | None = None
    app_name: str = ""
    recent_minutes: float = 15
    max_sessions: int = 20
    min_calls: int = 50
    profile: ProfileChoice = ProfileChoice()


class AppFacts(DshFacts):
    def __init__(self, options: AppOptions | None = None, readers: Readers | None = None) -> None:
        self.options = options or AppOptions()
        super().__init__(readers, self.options.sessions_dir, self.options.app_name)

    @property
    def recent_since(self) -> float:
        return (time.time() - self.options.recent_minutes * 60) * 1000

    @source(INDEXING_LIMIT)
    def sessions(self) -> Reading:
        """The newest, the recent, and whichever a host has loaded or can have written."""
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
        known = (s.name for s in attempt(lambda: self.sessions.sessions, ()) if s.id == session_id)
        return next(known, msg("session {id}", id=(session_id or "?").removeprefix("session-")[:8]))

    def folder_of(self, session_id: str) -> Path:
        headers = (self.readers.store.header(log) for log in self.listing.logs if log.id == session_id)
        for header in headers:
            if header and header.cwd:
                return Path(header.cwd)
        raise Unreadable(
            msg("{wanted} was not found in {places}", wanted=session_id, places=tuple(self.session_folders))
        )

    @source()
    def has_a_home(self) -> bool:
        return any(home.is_dir() for home in self.homes)

    @source()
    def workspace_stores(self) -> list[home_files.WorkspaceStore]:
        return [home_files.workspace_store(folder.parent) for folder in self.session_folders]

    @property
    def archived(self) -> set[str]:
        return {session for store in self.workspace_stores for session in store.overall.archived_session_ids}

    @property
    def restart_folder(self) -> Path:
        return self.options.restart_dir or self.active_home / home_files.RESTART_FOLDER

    @source()
    def pending_restart(self) -> home_files.PendingRestart | None:
        return home_files.pending_restart(self.restart_folder)

    @source()
    def last_restart(self) -> home_files.RestartResult | None:
        return home_files.last_restart(self.restart_folder)

    @source()
    def targets(self) -> list[Target]:
        return choose_targets(self.options.profile, self.homes, attempt(lambda: self.hosts, []), self.settings)

    @source()
    def profiles(self) -> list[Examination]:
        if not self.targets:
            return []
        from tray_app.dsh.profile.examine import examine  # with YAML, a tenth of the start-up

        return [examine(target) for target in self.targets]

    @source()
    def rehearsals(self) -> history.Rehearsals:
        return history.rehearsals()

    @source(30)
    def daemon(self) -> agent_windows.Poll:
        return agent_windows.poll()

    @source(INDEXING_LIMIT)
    def windows(self) -> agent_windows.Windows:
        return agent_windows.classify(self.daemon, self._window_evidence)

    def _window_evidence(self, since: float, owners: set[str]) -> agent_windows.DshFacts:
        listing = self.listing
        reading = self.readers.store.read([log for log in listing.logs if log.written_at >= since or log.id in owners])
        hosts = attempt(lambda: None if any(r.hidden for r in self.processes.values()) else self.all_hosts, None)
        return agent_windows.DshFacts(hosts, reading, not (listing.problems or reading.unreadable))

    @source()
    def leftovers(self) -> list[Leftover]:
        chosen = chosen_home(self.settings)

        def wanted(origin: Origin) -> bool:
            if not chosen:
                return True
            if origin.home or not origin.session:
                return canonical(origin.home or home_files.default_home()) == canonical(chosen)
            return any(log.id == origin.session for log in self.listing.logs)

        daemon = attempt(find_daemon, None)
        return find_leftovers(self.processes, wanted, {daemon.pid} if daemon else set())
