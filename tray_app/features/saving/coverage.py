"""Decides which workspaces End the day covers. One stays covered although its sessions are deleted."""

import contextlib
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.engine import stored
from tray_app.engine.jobs import attempt
from tray_app.features.saving.workspaces import Workspaces, find_workspaces, root_of
from tray_app.features.store import Store
from tray_app.model.options import typed_path
from tray_app.model.paths import without_long_prefix
from tray_app.model.problems import Problem
from tray_app.system.files import fold_case

_RECENT_DAYS = 30
_DAY_MS = 86_400_000


class _WorkedIn(stored.Document):
    """For each folder of sessions, when one of them last worked in each workspace."""

    file = stored.OwnFile.WORKED_IN
    times: dict[str, dict[str, float]] = {}

    def lately(self, sessions: str) -> dict[str, float]:
        return {folder: at for folder, at in self.times.get(sessions, {}).items() if at >= _recent_since()}


def _recent_since() -> float:
    return time.time() * 1000 - _RECENT_DAYS * _DAY_MS


def _recent(logs: Sequence[LogFile], dsh: DshFacts) -> list[LogFile]:
    """Returns the logs of the last 30 days, and older ones that were written after their workspace's last save."""
    saved_at: dict[str, float] = {}

    def is_newer_than_its_save(log: LogFile) -> bool:
        header = dsh.readers.store.header(log)
        cwd = header.cwd if header else None
        if cwd and cwd not in saved_at:
            root = attempt(lambda: root_of(cwd, dsh), None)
            newest = Store.of(root).newest() if root else None
            saved_at[cwd] = newest.note.at if newest else time.time() * 1000
        return bool(cwd and log.written_at > saved_at[cwd])

    since = _recent_since()
    return [log for log in logs if log.written_at >= since or is_newer_than_its_save(log)]


def _remember(workspaces: Workspaces) -> None:
    """A partial workspace is left out, since only the logs tell which of its files are saved."""
    known = _WorkedIn.read().times
    news = []
    for workspace in workspaces.found.values():
        log = next(iter(workspace.logs.values()), None)
        if log is None or workspace.is_partial:
            continue
        sessions = str(Path(without_long_prefix(log.path)).parents[2])
        if log.written_at > known.get(sessions, {}).get(str(workspace.folder), _recent_since()):
            news.append((sessions, str(workspace.folder), log.written_at + _DAY_MS))  # So it is written once a day.
    if news:
        with contextlib.suppress(OSError, Problem), _WorkedIn.changing() as worked_in:
            for sessions, folder, worked_at in news:
                worked_in.times[sessions] = worked_in.lately(sessions) | {folder: worked_at}


def workspaces_to_save(logs: Sequence[LogFile], dsh: DshFacts, more_folders: Iterable[str] = ()) -> Workspaces:
    """Returns where these sessions have worked lately, without the folders that the user never saves."""
    never_saved = {dsh.readers.resolve(str(typed_path(it))) for it in dsh.settings.unsaved_folders if it.strip()}
    more_folders = [folder for folder in more_folders if fold_case(folder) not in never_saved]
    workspaces = find_workspaces(_recent(logs, dsh), dsh, more_folders=more_folders)
    _remember(workspaces)
    for place in never_saved:
        workspaces.found.pop(place, None)
    return workspaces


def remembered_folders(dsh: DshFacts) -> list[str]:
    worked_in = _WorkedIn.read()
    return [folder for sessions in dsh.session_folders for folder in worked_in.lately(str(sessions))]


def all_workspaces_to_save(dsh: DshFacts) -> Workspaces:
    return workspaces_to_save(dsh.listing.logs, dsh, remembered_folders(dsh))
