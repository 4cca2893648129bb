"""The workspaces that DSH knows, and the sessions in each."""

import os
from pathlib import Path

from msgspec import Struct

from tray_app.checks.app_facts import AppFacts, AppOptions
from tray_app.checks.dsh_facts import Readers
from tray_app.checks.sources import attempt
from tray_app.dsh.logs import LogFile
from tray_app.system.files import fold_case, within
from tray_app.text import Message, verbatim


class SessionEntry(Struct, frozen=True):
    id: str
    name: Message
    written_at: float
    is_open: bool = False  # running, unfinished or blocked
    is_archived: bool = False


class WorkspaceEntry(Struct, frozen=True):
    path: Path
    title: str
    logs: list[LogFile] = []  # of its top-level sessions, newest first


def known_workspaces(facts: AppFacts) -> list[WorkspaceEntry]:
    """Most recent first. Paths are compared by spelling, so that no workspace's disk is touched."""
    stored = [
        entry for store in attempt(lambda: facts.workspace_stores, []) for entry in store.tables.workspaces.values()
    ]
    titles = {fold_case(entry.path): entry.title for entry in stored}
    found: dict[str, WorkspaceEntry] = {}

    def entry_for(path: str) -> WorkspaceEntry:
        if (key := fold_case(path)) not in found:
            found[key] = WorkspaceEntry(Path(path), titles.get(key) or os.path.basename(path) or path)
        return found[key]

    for log in facts.listing.logs:
        if (header := facts.readers.store.header(log)) and header.cwd and not header.is_child:
            entry_for(header.cwd).logs.append(log)
    for entry in stored:
        entry_for(entry.path)
    return list(found.values())


def session_entries(facts: AppFacts, logs: list[LogFile]) -> list[SessionEntry]:
    archived = attempt(lambda: facts.archived, set())
    read = {session.log.path: session for session in facts.readers.store.read(logs).sessions}
    entries = []
    for log in logs:
        if session := read.get(log.path):
            is_open = session.summary.turn_open or session.is_unfinished(False) or session.summary.goal == "blocked"
            entries.append(
                SessionEntry(
                    log.id, session.name, log.written_at, is_open and log.id not in archived, log.id in archived
                )
            )
        else:
            entries.append(SessionEntry(log.id, verbatim(log.short_id), log.written_at, True))
    return entries


def sessions_in(folder: Path, readers: Readers, sessions_dir: Path | None = None) -> list[SessionEntry]:
    """The sessions that ran in this folder or below it; failing that, in the nearest workspace above it."""
    facts = AppFacts(AppOptions(sessions_dir=sessions_dir), readers)
    here = readers.resolve(str(folder))
    workspaces = [(readers.resolve(str(entry.path)), entry) for entry in known_workspaces(facts) if entry.logs]
    wanted = [entry for path, entry in workspaces if path == here] or [
        e for path, e in workspaces if within(path, here)
    ]
    above = sorted(((path, entry) for path, entry in workspaces if within(here, path)), key=lambda pair: -len(pair[0]))
    logs = [log for entry in wanted or [entry for _, entry in above[:1]] for log in entry.logs]
    return session_entries(facts, sorted(logs, key=lambda log: -log.written_at))
