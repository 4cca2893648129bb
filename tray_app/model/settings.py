"""What the user can set. docs/files.md says what each key means."""

from typing import Literal

from msgspec import Struct


class Settings(Struct, frozen=True):
    language: Literal["system", "en", "zh"] = "system"
    dsh_home: str = ""
    dsh_command: str = ""
    app_name: str = ""
    notifications: bool = True
    hold_ctrl_c: bool = True
    record_work: bool = True
    guard_desktop_quit: bool = True
    guard_archive: bool = False
    rehearse_automatically: bool = False
    offer_rehearsals: bool = True
    rehearsal_patches: tuple[str, ...] = ()
    meant_to_stay: tuple[str, ...] = ()
    gate_folders: tuple[str, ...] = ()
    plugin_allowlist: tuple[str, ...] = ()
