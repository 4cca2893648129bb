"""What the user can set. docs/files.md says what each key means."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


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
    keep_saves_days: Annotated[int, Meta(ge=1)] = 30
    rehearse_automatically: bool = False
    offer_rehearsals: bool = True
    rehearsal_patches: tuple[str, ...] = ()
    meant_to_stay: tuple[str, ...] = ()
    unsaved_folders: tuple[str, ...] = ()
    gate_folders: tuple[str, ...] = ()
    plugin_allowlist: tuple[str, ...] = ()
