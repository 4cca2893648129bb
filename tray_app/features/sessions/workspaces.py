"""Lists the workspaces that DSH knows, and the sessions in each."""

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
    logs: list[LogFile] = []  # the logs of its top-level sessions, newest first

    def entry(self, newest: Sequence[SessionEntry] = ()) -> WorkspaceEntry:
        written_at = self.logs[0].written_at if self.logs else None
        return WorkspaceEntry(
            path=Path(self.path), title=self.title, count=len(self.logs), written_at=written_at, newest=tuple(newest)
        )


def _workspaces(dsh: DshFacts) -> list[_Workspace]:
    """Returns all the workspaces, with the most recently used first.

    Paths are compared by their spelling, so that no workspace's disk is touched.
    """
    stores = attempt(lambda: dsh.workspace_stores, [])
    listed = [entry for store in stores for entry in store.tables.workspaces.values()]
    titles = {fold_case(entry.path): entry.title for entry in listed}
    by_path: dict[str, _Workspace] = {}

    def workspace_at(path: str) -> _Workspace:
        key = fold_case(path)
        if key not in by_path:
            by_path[key] = _Workspace(path, titles.get(key) or os.path.basename(path) or path)
        return by_path[key]

    for log in dsh.listing.logs:
        header = dsh.readers.store.header(log)
        if header and header.cwd and not header.is_child:
            workspace_at(header.cwd).logs.append(log)
    for entry in listed:
        workspace_at(entry.path)
    return list(by_path.values())


def _session_entries(dsh: DshFacts, logs: list[LogFile]) -> Iterator[SessionEntry]:
    archived = attempt(lambda: dsh.archived, set())
    sessions_by_path = {session.log.path: session for session in dsh.readers.store.read(logs).sessions}
    for log in logs:
        session = sessions_by_path.get(log.path)
        if session:
            is_open = session.is_unfinished(False) or session.summary.goal == "blocked"
            is_archived = log.id in archived
            yield SessionEntry(
                log.id, session.name, log.written_at, is_open=is_open and not is_archived, is_archived=is_archived
            )
        else:
            yield SessionEntry(log.id, verbatim(log.short_id), log.written_at, is_open=True)


@fact(INDEXING_LIMIT)
def recent_workspaces(dsh: DshFacts) -> tuple[WorkspaceEntry, ...]:
    """Returns the workspaces for the tray's menu, each with its newest sessions."""
    entries = []
    for workspace in _workspaces(dsh)[:IN_MENU]:
        newest = list(_session_entries(dsh, workspace.logs[:SESSIONS_IN_MENU]))
        entries.append(workspace.entry(newest))
    return tuple(entries)
