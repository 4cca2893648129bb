"""What a session did, and the places to hold that against."""

import os
from collections.abc import Iterator
from pathlib import Path

import psutil
from msgspec import Struct

from tray_app.dsh.activity import Activity, Run, Write
from tray_app.dsh.digests import Digests
from tray_app.dsh.facts import INDEXING_LIMIT, DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_facts import SessionFacts, same_tree
from tray_app.engine.facts import fact
from tray_app.engine.jobs import Job, attempt
from tray_app.features.work import repositories, scratch
from tray_app.features.work.ownership import Actor, Ownership, hours_window
from tray_app.model.options import as_folder
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg

DISK_LIMIT = 120


class Disk:
    """Reads each log, repository and scratch folder once, however many sessions are checked against them."""

    def __init__(self) -> None:
        self.activities = Digests(Activity)  # too large for the tray to keep between checks
        self._repositories: dict[Path, Job[repositories.Repository]] = {}
        self._scratch: dict[Path, tuple[float, Job[scratch.Scratch]]] = {}

    def repository(self, folder: Path) -> Job[repositories.Repository]:
        if folder not in self._repositories:
            self._repositories[folder] = Job("repository", lambda: repositories.read_repository(folder), DISK_LIMIT)
        return self._repositories[folder]

    def scratch(self, folder: Path, since: float) -> Job[scratch.Scratch]:
        if folder not in self._scratch or self._scratch[folder][0] > since:
            self._scratch[folder] = since, Job("scratch", lambda: scratch.scan(folder, since), DISK_LIMIT)
        return self._scratch[folder][1]


@fact()
def disk(dsh: DshFacts) -> Disk:
    return Disk()


class Family(Struct):
    """A session with its subagents."""

    actors: list[Actor] = []
    ids: set[str] = set()
    problems: list[Message] = []


def _later_logs(facts: SessionFacts) -> list[LogFile]:
    session = facts.session
    began = min(session.header.created_at, session.log.written_at)
    return [log for log in facts.dsh.listing.logs if log.written_at >= began - 2000 and log.id != session.log.id]


def _open_until(run: Run) -> float:
    """No command outlives the machine's restart."""
    booted = psutil.boot_time() * 1000
    return booted if run.started_at < booted - 2000 else float("inf")


@fact(INDEXING_LIMIT)
def family(facts: SessionFacts) -> Family:
    found, store = Family(problems=list(facts.dsh.listing.problems)), facts.dsh.readers.store
    children: dict[str | None, list[LogFile]] = {}
    for log in _later_logs(facts):
        if (header := store.header(log)) and header.is_child:
            children.setdefault(header.parent_session, []).append(log)
        elif header is None and not log.id.startswith("session-"):  # which is how DSH names top-level ones
            found.problems.append(msg("{path}: {reason}", path=Path(log.path), reason=msg("it has no valid header")))
    logs = [facts.session.log]
    for log in logs:
        found.ids.add(log.id)
        logs += children.pop(log.id, [])
    for log, activity in zip(logs, disk(facts.dsh).activities.read(logs), strict=True):
        if isinstance(activity, Unreadable):
            found.problems.append(activity.cause)
        else:
            found.actors.append(Actor(activity, log is not logs[0], _open_until))
    return found


def _rival_writes(facts: SessionFacts) -> Iterator[Write]:
    store, ours, own = facts.dsh.readers.store, facts.session.header.cwd or "", family(facts).ids
    others = ((log, store.header(log)) for log in _later_logs(facts) if log.id not in own)
    logs = [log for log, header in others if header and header.cwd and same_tree(header.cwd, ours)]
    activities = (found for found in disk(facts.dsh).activities.read(logs) if not isinstance(found, Unreadable))
    yield from sorted((w for found in activities for w in found.writes.values()), key=lambda w: w.started_at)


@fact(INDEXING_LIMIT)
def ownership(facts: SessionFacts) -> Ownership:
    if facts.readable_session is None or facts.options.hours:
        return Ownership(since=hours_window(facts.now, facts.hours, bool(facts.options.hours)))
    family(facts)  # indexing may take long, but following paths only does on a mount that hangs
    return _traced_ownership(facts)


@fact()
def _traced_ownership(facts: SessionFacts) -> Ownership:
    doubt = None
    if family(facts).problems or facts.session.is_newer_format:
        doubt = facts.since, msg("changed since the session began, and not all of its logs could be read")
    return Ownership(family(facts).actors, lambda: _rival_writes(facts), doubt)


@fact()
def main_repositories(facts: SessionFacts) -> list[Path]:
    if not facts.options.repos:
        return repositories.discover(facts.real_cwd)
    named = (Path(os.path.realpath(as_folder(folder, facts.cwd))) for folder in facts.options.repos)
    return list(dict.fromkeys((f.is_dir() and repositories.repository_around(f)) or f for f in named))


@fact()
def other_repositories(facts: SessionFacts) -> list[Path]:
    """Those that the session wrote into or ran a command in."""
    own = attempt(lambda: Ownership(family(facts).actors), Ownership()) if facts.options.hours else ownership(facts)
    places = {os.path.dirname(path) for path in own.written} | own.places()
    around = {repositories.repository_around(Path(os.path.realpath(place))) for place in places}
    return sorted(folder for folder in around if folder)


@fact()
def scratch_folders(facts: SessionFacts) -> dict[Path, Path | None]:
    """Each with its real path, or None if it does not exist."""
    named = [as_folder(folder, facts.cwd) for folder in facts.options.temp or ("tmp",)]
    return {folder: Path(os.path.realpath(folder)) if folder.is_dir() else None for folder in named}
