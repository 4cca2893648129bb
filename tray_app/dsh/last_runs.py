"""How DSH last ran on each profile. So the answer about its next start stays the same when it exits."""

import contextlib
import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh import launches
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.engine import stored
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.model.options import as_folder
from tray_app.system import folders, programs
from tray_app.system.files import canonical

_KEPT = 20


class Run(Struct, frozen=True):
    home: str
    profile: str
    command: tuple[str, ...]
    patches: tuple[str, ...]
    flags: tuple[str, ...]
    cwd: str | None
    started_at: float

    @classmethod
    def of(cls, host: Host) -> "Run | None":
        launch = host.launch
        if launch.kind is not launches.LaunchKind.TERMINAL or not (launch.command and launch.profile):
            return None
        patches = tuple(str(as_folder(patch, host.cwd)) for patch in launch.patches)
        return cls(
            str(host.home),
            launch.profile,
            launch.command,
            patches,
            launch.flags,
            str(host.cwd) if host.cwd else None,
            host.started_at,
        )

    @property
    def words(self) -> tuple[str, ...]:
        patches = (word for patch in self.patches for word in ("--patch", patch))
        return (*self.command, "--profile", self.profile, *patches, *self.flags)

    @property
    def dir(self) -> Path:
        return Path(self.home, "profiles", self.profile)


class _Runs(stored.Versioned, frozen=True):
    runs: list[Run] = []


def _path() -> Path:
    return folders.data() / "runs.json"


def _is_dsh(run: Run) -> bool:
    return bool(run.command) and os.path.exists(run.command[-1]) and launches.is_dshs_own(run.command[-1])


def _as_of_today(run: Run) -> Run:
    """A patch may have been deleted since, and an update of Node may have moved it."""
    command = run.command
    if len(command) > 1 and not (os.path.isabs(command[0]) and os.path.exists(command[0])):
        command = (programs.find("node") or "node", *command[1:])
    return replace(run, command=command, patches=tuple(filter(os.path.exists, run.patches)))


@fact()
def last_runs(dsh: DshFacts) -> list[Run]:
    """Oldest first, of the homes that Closeout answers for, and without what has been deleted since."""
    known = (stored.load_or_none(_path(), _Runs) or _Runs()).runs
    running = filter(None, map(Run.of, attempt(lambda: dsh.hosts, [])))
    runs = list({run.dir: run for run in sorted([*known, *running], key=lambda run: run.started_at)}.values())
    runs = sorted(runs, key=lambda run: run.started_at)[-_KEPT:]
    if runs != known:
        with contextlib.suppress(OSError):
            stored.save(_path(), _Runs(runs))
    homes = set(map(canonical, dsh.homes))
    return [_as_of_today(run) for run in runs if canonical(run.home) in homes and _is_dsh(run)]
