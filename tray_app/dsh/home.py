"""DSH's home and the small files in it."""

import os
import zlib
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path

from msgspec import UNSET, Struct, UnsetType, field

from tray_app.model.options import typed_path
from tray_app.model.settings import Settings
from tray_app.system import folders
from tray_app.system.files import canonical, read_json
from tray_app.system.lock import locked


def default_home() -> Path:
    return Path.home() / ".dsh"


def chosen_home(settings: Settings) -> Path | None:
    """The home that the user named. Without one, Closeout follows every DSH that runs."""
    text = os.environ.get("DSH_HOME", "").strip() or settings.dsh_home.strip()
    return typed_path(text) if text else None


def main_home(settings: Settings) -> Path:
    return chosen_home(settings) or default_home()


def home_lock(home: Path) -> AbstractContextManager[None]:
    """Takes the lock that every change to a home's patch or a profile's files needs. Raises Busy."""
    return locked(folders.data() / "locks" / f"{zlib.crc32(os.fsencode(canonical(home))):08x}", patience=5)


class StoredWorkspace(Struct, frozen=True):
    path: str
    title: str = ""


class _Global(Struct, frozen=True, rename="camel"):
    archived_session_ids: frozenset[str] = frozenset()


class _Tables(Struct, frozen=True):
    workspaces: dict[str, StoredWorkspace] = {}


class WorkspaceStore(Struct, frozen=True):
    overall: _Global = field(name="global", default=_Global())
    tables: _Tables = field(default_factory=_Tables)


def workspace_store(home: Path) -> WorkspaceStore:
    return read_json(home / "storages" / "workspace.json", WorkspaceStore) or WorkspaceStore()


RESTART_FOLDER = "dsh-plugin-restart"


def iso_ms(text: str | None) -> float | None:
    """Converts an ISO date and time to milliseconds since the epoch. Returns None if it is not valid."""
    try:
        return datetime.fromisoformat(text or "").timestamp() * 1000
    except (ValueError, OverflowError, OSError):
        return None


class PendingRestart(Struct, frozen=True, rename="camel"):
    dismissed_at: str | float | UnsetType | None = UNSET
    reason: str | None = None
    source: str | None = None
    at_ms: float | None = None
    at: str | None = None
    count: int | None = None
    pid: int | None = None

    @property
    def when(self) -> float | None:
        return self.at_ms or iso_ms(self.at)


class RestartResult(Struct, frozen=True, rename="camel"):
    ok: bool | None = None
    phase: str | None = None
    finished_at: str | None = None
    relaunched_pid: int | None = None


def pending_restart(folder: Path) -> PendingRestart | None:
    return read_json(folder / "pending-restart.json", PendingRestart)


def last_restart(folder: Path) -> RestartResult | None:
    return read_json(folder / "restart-result.json", RestartResult)
