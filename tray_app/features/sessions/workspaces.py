"""The workspaces that DSH knows, and the sessions in each."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.facts import INDEXING_LIMIT, DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.model.text import verbatim
from tray_app.model.views import SessionEntry, WorkspaceEntry
from tray_app.system.files import fold_case

IN_MENU = 12
SESSIONS_IN_MENU = 5


class _Workspace(Struct, frozen=True):
    path: str
    title: str
    logs: list[LogFile] = []  # of its top-level sessions, newest first

    def entry(self, newest: Sequence[SessionEntry] = ()) -> WorkspaceEntry:
        written_at = self.logs[0].written_at if self.logs else None
        return WorkspaceEntry(Path(self.path), self.title, len(self.logs), written_at, tuple(newest))


def _workspaces(dsh: DshFacts) -> list[_Workspace]:
    """Most recent first. Paths are compared by spelling, so that no workspace's disk is touched."""
    stores = attempt(lambda: dsh.workspace_stores, [])
    listed = [entry for store in stores for entry in store.tables.workspaces.values()]
    titles = {fold_case(entry.path): entry.title for entry in listed}
    found: dict[str, _Workspace] = {}

    def workspace_at(path: str) -> _Workspace:
        key = fold_case(path)
        if key not in found:
            found[key] = _Workspace(path, titles.get(key) or os.path.basename(path) or path)
        return found[key]

    for log in dsh.listing.logs:
        header = dsh.readers.store.header(log)
        if header and header.cwd and not header.is_child:
            workspace_at(header.cwd).logs.append(log)
    for entry in listed:
        workspace_at(entry.path)
    return list(found.values())


def _session_entries(dsh: DshFacts, logs: list[LogFile]) -> Iterator[SessionEntry]:
    archived = attempt(lambda: dsh.archived, set())
    read = {session.log.path: session for session in dsh.readers.store.read(logs).sessions}
    for log in logs:
        session = read.get(log.path)
        if session:
            is_open = session.is_unfinished(False) or session.summary.goal == "blocked"
            is_archived = log.id in archived
            yield SessionEntry(log.id, session.name, log.written_at, is_open and not is_archived, is_archived)
        else:
            yield SessionEntry(log.id, verbatim(log.short_id), log.written_at, True)


@fact(INDEXING_LIMIT)
def recent_workspaces(dsh: DshFacts) -> tuple[WorkspaceEntry, ...]:
    recent = _workspaces(dsh)[:IN_MENU]
    return tuple(place.entry(list(_session_entries(dsh, place.logs[:SESSIONS_IN_MENU]))) for place in recent)
