"""The one settings file."""

import time
from pathlib import Path
from typing import Any, Literal

import msgspec

from tray_app import folders, stored
from tray_app.problems import Unreadable


class Settings(stored.Versioned, frozen=True, forbid_unknown_fields=True):
    language: Literal["system", "en", "zh"] = "system"
    dsh_home: str = ""
    dsh_command: str = ""
    app_name: str = ""
    notifications: bool = True
    hold_ctrl_c: bool = True
    guard_desktop_quit: bool = False
    guard_archive: bool = False
    rehearse_automatically: bool = False
    rehearsal_patches: tuple[str, ...] = ()
    gate_folders: tuple[str, ...] = ()
    plugin_allowlist: tuple[str, ...] = ()


def path() -> Path:
    return folders.config() / "settings.json"


def load() -> Settings:
    return stored.load(path(), Settings) or Settings()


def load_or_default() -> Settings:
    """The app check reports a damaged file; everything else carries on with the defaults."""
    return stored.load_or_none(path(), Settings) or Settings()


def change(**changes: Any) -> Settings:
    """Save some values. A file that cannot be read is kept beside the new one."""
    try:
        current = load()
    except Unreadable:
        path().rename(path().with_name(f"settings.unreadable-{time.time_ns()}.json"))
        current = Settings()
    changed = msgspec.structs.replace(current, **changes)
    stored.save(path(), changed)
    return changed
