"""The facts behind the check of one session."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from msgspec import Struct

from tray_app.background import Task
from tray_app.checks.app_facts import INDEXING_LIMIT
from tray_app.checks.dsh_facts import DshFacts, Readers
from tray_app.checks.ownership import Actor, Ownership, hours_window
from tray_app.checks.sources import attempt, source
from tray_app.dsh.activity import Activity, Run, Write
from tray_app.dsh.digests import Digests
from tray_app.dsh.home import as_folder
from tray_app.dsh.logs import LogFile
from tray_app.dsh.sessions import Session
from tray_app.problems import Unreadable
from tray_app.system.files import canonical, within
from tray_app.text import Message, msg
from tray_app.workspace import ledger, repositories, scratch

FALLBACK_HOURS = 12
DISK_LIMIT = 120
NEWEST = "last"


class SessionOptions(Struct, frozen=True):
    cwd: Path
    session: str = NEWEST
    cwd_from_session: bool = False
    repos: tuple[str, ...] = ()
    temp: tuple[str, ...] = ()
    hours: float | None = None
    handoffs: str = ""
    threshold: int = 300
    token_threshold: int = 0
    min_calls: int = 50
    sessions_dir: Path | None = None
    local: Path | None = None


class Disk:
    """Reads each log, repository and scratch folder once, however many sessions are checked against them."""

    def __init__(self) -> None:
        self.activities = Digests(Activity)  # too large for the tray to keep between checks
        self._repositories: dict[Path, Task[repositories.Repository]] = {}
        self._scratch: dict[Path, tuple[float, Task[scratch.Scratch]]] = {}

    def repository(self, folder: Path) -> Task[repositories.Repository]:
        if folder not in self._repositories:
            self._repositories[folder] = Task(lambda: repositories.read_repository(folder), DISK_LIMIT)
        return self._repositories[folder]

    def scratch(self, folder: Path, since: float) -> Task[scratch.Scratch]:
        if folder not in self._scratch or self._scratch[folder][0] > since:
            self._scratch[folder] = since, Task(lambda: scratch.scan(folder, since), DISK_LIMIT)
        return self._scratch[folder][1]


class Family(Struct):
    """A session with its subagents."""

    actors: list[Actor] = []
    ids: set[str] = set()
    problems: list[Message] = []


def same_tree(one: str, other: str) -> bool:
    return within(one, other) or within(other, one)


class SessionFacts(DshFacts):
    def __init__(self, options: SessionOptions, readers: Readers | None = None, disk: Disk | None = None) -> None:
        super().__init__(readers, options.sessions_dir)
        self.options, self.disk = options, disk or Disk()
        self.now = time.time() * 1000
        self.is_guessed = options.session == NEWEST
        # Filled by the checks, since only they know what is the session's.
        self.repos_json: list[dict[str, object]] = []
        self.temp_json: list[dict[str, object]] = []

    def _newest_here(self) -> LogFile:
        here, store = canonical(self.options.cwd), self.readers.store
        root = canonical(ledger.locate(self.options.cwd, self.home, None).root)
        above = None
        for log in self.listing.logs:
            if (header := store.header(log)) and header.cwd and not header.is_child:
                cwd = self.readers.resolve(header.cwd)
                if within(cwd, root) and same_tree(cwd, here):
                    return log
                above = above or (log if within(here, cwd) else None)
        return above or self.listing.logs[0]

    def _named(self, wanted: str) -> LogFile:
        exact = [log for log in self.listing.logs if log.id == wanted]
        matches = exact[:1] or [log for log in self.listing.logs if wanted.lower() in log.id.lower()]
        if len(matches) > 1:
            ids = tuple(log.id for log in matches[:4])
            raise Unreadable(msg("{wanted} matches several sessions, such as {ids}", wanted=wanted, ids=ids))
        if not matches:
            raise Unreadable(
                msg("{wanted} was not found in {places}", wanted=wanted, places=tuple(self.session_folders))
            )
        return matches[0]

    @source()
    def chosen_log(self) -> LogFile:
        if not self.listing.logs and (self.listing.problems or self.is_guessed):
            nothing = msg("No sessions were found. Looked in {places}", places=tuple(self.session_folders))
            raise Unreadable(next(iter(self.listing.problems), nothing))
        return self._newest_here() if self.is_guessed else self._named(self.options.session)

    @source(INDEXING_LIMIT)
    def session(self) -> Session:
        reading = self.readers.store.read([self.chosen_log])
        if reading.unreadable:
            raise Unreadable(reading.unreadable[0][1])
        return reading.sessions[0]

    @property
    def readable_session(self) -> Session | None:
        return attempt(lambda: self.session, None)

    @property
    def cwd(self) -> Path:
        session = self.readable_session if self.options.cwd_from_session else None
        return Path(session.header.cwd) if session and session.header.cwd else self.options.cwd

    @source()
    def real_cwd(self) -> Path:
        if not self.cwd.is_dir():
            raise Unreadable(msg("the folder {path} does not exist", path=self.cwd))
        return Path(os.path.realpath(self.cwd))

    @property
    def hours(self) -> float:
        return self.options.hours or FALLBACK_HOURS

    @property
    def since(self) -> float:
        session = self.readable_session
        if session is None or self.options.hours:
            return self.now - self.hours * 3_600_000
        return session.summary.first_turn_at or session.header.created_at

    def _later_logs(self) -> list[LogFile]:
        began = min(self.session.header.created_at, self.session.log.written_at)
        return [log for log in self.listing.logs if log.written_at >= began - 2000 and log.id != self.session.log.id]

    def _open_until(self, run: Run) -> float:
        """No command outlives the machine's restart."""
        booted = psutil.boot_time() * 1000
        return booted if run.started_at < booted - 2000 else float("inf")

    @source(INDEXING_LIMIT)
    def family(self) -> Family:
        family, store = Family(problems=list(self.listing.problems)), self.readers.store
        children: dict[str | None, list[LogFile]] = {}
        for log in self._later_logs():
            if (header := store.header(log)) and header.is_child:
                children.setdefault(header.parent_session, []).append(log)
            elif header is None and not log.id.startswith("session-"):  # which is how DSH names top-level ones
                family.problems.append(
                    msg("{path}: {reason}", path=Path(log.path), reason=msg("it has no valid header"))
                )
        logs = [self.session.log]
        for log in logs:
            family.ids.add(log.id)
            logs += children.pop(log.id, [])
        for log, activity in zip(logs, self.disk.activities.read(logs), strict=True):
            if isinstance(activity, Unreadable):
                family.problems.append(activity.cause)
            else:
                family.actors.append(Actor(activity, log is not logs[0], self._open_until))
        return family

    def _rival_writes(self) -> Iterator[Write]:
        store, ours = self.readers.store, self.session.header.cwd or ""
        others = ((log, store.header(log)) for log in self._later_logs() if log.id not in self.family.ids)
        logs = [log for log, header in others if header and header.cwd and same_tree(header.cwd, ours)]
        activities = (found for found in self.disk.activities.read(logs) if not isinstance(found, Unreadable))
        yield from sorted((w for found in activities for w in found.writes.values()), key=lambda w: w.started_at)

    @source(INDEXING_LIMIT)
    def ownership(self) -> Ownership:
        if self.readable_session is None or self.options.hours:
            return Ownership(since=hours_window(self.now, self.hours, bool(self.options.hours)))
        _ = self.family  # indexing may take long, but following paths only does on a mount that hangs
        return self.traced_ownership

    @source()
    def traced_ownership(self) -> Ownership:
        doubt = None
        if self.family.problems or self.session.is_newer_format:
            doubt = self.since, msg("changed since the session began, and not all of its logs could be read")
        return Ownership(self.family.actors, self._rival_writes, doubt)

    @source()
    def main_repositories(self) -> list[Path]:
        if not self.options.repos:
            return repositories.discover(self.real_cwd)
        named = (Path(os.path.realpath(as_folder(folder, self.cwd))) for folder in self.options.repos)
        return list(dict.fromkeys((f.is_dir() and repositories.repository_around(f)) or f for f in named))

    @source()
    def other_repositories(self) -> list[Path]:
        """Those that the session wrote into or ran a command in."""
        ownership = (
            attempt(lambda: Ownership(self.family.actors), Ownership()) if self.options.hours else self.ownership
        )
        folders = {os.path.dirname(path) for path in ownership.written} | ownership.places()
        around = {repositories.repository_around(Path(os.path.realpath(folder))) for folder in folders}
        return sorted(folder for folder in around if folder)

    @source()
    def scratch_folders(self) -> dict[Path, Path | None]:
        """Each with its real path, or None if it does not exist."""
        folders = [as_folder(folder, self.cwd) for folder in self.options.temp or ("tmp",)]
        return {folder: Path(os.path.realpath(folder)) if folder.is_dir() else None for folder in folders}

    @source()
    def workspace(self) -> ledger.Workspace:
        named = as_folder(self.options.handoffs, self.cwd) if self.options.handoffs else None
        session = self.readable_session
        home = next((home for home in self.homes if session and within(session.log.path, str(home))), self.home)
        return ledger.locate(self.cwd, home, named)

    @source()
    def handoffs(self) -> ledger.Ledger:
        return ledger.read_ledger(self.workspace.ledger)

    @source()
    def gate_folder(self) -> Path | None:
        if self.options.local or not self.settings.gate_folders:
            return self.options.local
        opted_in = {canonical(as_folder(folder)) for folder in self.settings.gate_folders}
        return self.workspace.root if canonical(self.workspace.root) in opted_in else None
