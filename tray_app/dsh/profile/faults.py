"""What can be wrong with a profile, and what it does to a start."""

from enum import IntEnum
from pathlib import Path

from msgspec import Struct

from tray_app.model.text import Message
from tray_app.system.files import read_bytes


class StartOutcome(IntEnum):
    BOOTS = 0
    DEGRADED = 1
    NO_TOOLS = 2  # it starts, but every tool call fails
    UNUSABLE = 3  # it starts, but its page does not load or no session can be created
    FAILS = 4

    @property
    def label(self) -> str:
        return ("boots", "degraded", "degraded", "fails", "fails")[self]


class Fault(Struct, frozen=True):
    """One thing that is wrong with a profile, with its effect on a start and the way to fix it."""

    kind: str
    outcome: StartOutcome
    file: Path
    cause: Message
    fix: Message
    line: int | None = None
    plugin: str | None = None  # a bundle's name or a row's id that could be switched off instead
    command: tuple[str, ...] = ()  # arguments to `dsh plugin --profile NAME` that fix it
    stray: Path | None = None  # a lock, file or folder whose removal fixes it
    belongs_at: Path | None = None  # where the stray file or folder should be moved
    session: str | None = None  # the session whose repair fixes it

    @property
    def is_from_survey(self) -> bool:
        """Whether it follows from how the surveyed release behaves, which a newer one may have changed."""
        return self.kind in ("core-row-off", "core-config", "row-id", "foundation", "second-copy", "expression")


class Rejected(Exception):
    """DSH would refuse this file. The cause never quotes it, since these files hold secrets."""

    def __init__(self, file: Path, cause: Message, line: int | None = None) -> None:
        self.file = file
        self.cause = cause
        self.line = line


class StartTarget(Struct, frozen=True):
    """One way of starting DSH."""

    home: Path
    dir: Path
    cwd: Path | None = None
    patches: tuple[Path, ...] = ()
    dsh: tuple[str, ...] = ()
    is_other_release: bool = False  # than the one in use, so its result says nothing about the saved states

    @property
    def manifest(self) -> Path:
        return self.dir / "package.json"

    @property
    def own_patch(self) -> Path:
        return self.dir / "cordis.patch.yml"

    @property
    def state_files(self) -> dict[str, Path]:
        """The files that a snapshot holds, by name. The key store and .env are left out on purpose."""
        names = ("package.json", "cordis.patch.yml", "pnpm-lock.yaml", "pnpm-workspace.yaml", "compatibility.json")
        in_home = {f"home/{name}": self.home / name for name in ("cordis.patch.yml", "settings.yaml")}
        return {name: self.dir / name for name in names} | in_home

    @property
    def home_patch(self) -> Path:
        return self.home / "cordis.patch.yml"

    def read_state(self) -> dict[str, bytes | None]:
        return {name: read_bytes(path) for name, path in self.state_files.items()}

    def plugin_command(self, *arguments: str) -> tuple[str, ...]:
        return ("dsh", "plugin", "--profile", self.dir.name, *arguments)

    def restore_command(self, *arguments: str) -> tuple[str, ...]:
        return ("closeout", "profile", "restore", "--profile", str(self.dir), *arguments)
