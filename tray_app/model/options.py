"""What the user said about where to look and how to judge."""

import os
from pathlib import Path

from msgspec import Struct

from tray_app.model.text import Message, msg

NEWEST = "last"


def typed_path(text: str, base: Path | None = None) -> Path:
    """Makes an absolute path of one that a person typed or pasted, perhaps with `~` or in Explorer's quotes."""
    return Path(os.path.abspath(os.path.join(base or "", os.path.expanduser(text.strip().strip('"')))))


class ProfileChoice(Struct, frozen=True):
    """Which profile to check, and how it is started. What is not given is taken from a running host."""

    profile: str = ""  # a folder, or a name under the home's profiles
    dsh: Path | None = None
    patches: tuple[Path, ...] = ()
    cwd: Path | None = None
    fallback_cwd: Path | None = None


class Options(Struct, frozen=True):
    cwd: Path | None = None
    sessions_dir: Path | None = None
    restart_dir: Path | None = None
    local: Path | None = None
    app_name: str = ""
    recent_minutes: float = 15
    max_sessions: int = 20
    min_calls: int = 50
    profile: ProfileChoice = ProfileChoice()
    explain: bool = False
    json: bool = False  # Only the JSON lists the unsaved work of each session, which takes long to work out.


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


class SaveChoices(Struct, frozen=True):
    """Which steps of a save are selected at first. The paths are as the user typed them."""

    pushes: bool | None = None  # None repeats the last choice for each repository, as the tray does.
    allows_programs: bool = False  # Git may run programs of the repository that are new or have changed.
    with_doubt: bool = False
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    keep_local: tuple[str, ...] = ()
    not_mine: tuple[str, ...] = ()


class SafeMode(Struct, frozen=True):
    """What a safe start leaves out."""

    plugins: tuple[str, ...]
    is_stock: bool = False  # It also leaves out the profile's packages and its patch.

    @property
    def text(self) -> Message:
        if self.is_stock:
            return msg("without your plugins and without the profile's own settings")
        return msg("without {names}", names=self.plugins) if self.plugins else msg("with all of the profile's plugins")


class DocumentOptions(Struct, frozen=True):
    """Which documents to write, and how."""

    handoff: bool = False
    report: bool = False
    task: str = ""
    out: str = ""  # where a report goes; without it, a report is only shown
    overwrite: bool = False
