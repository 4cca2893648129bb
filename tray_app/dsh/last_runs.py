"""Remembers how DSH last ran on each profile, so that the check of its next start stays the same after it exits."""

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
from tray_app.model.options import typed_path
from tray_app.system import programs
from tray_app.system.files import canonical

_KEPT = 20


def safe_profile(profile: Path) -> Path:
    """Returns the folder of the copy on which this profile runs in safe mode."""
    return profile.with_name(launches.SAFE_PREFIX + profile.name)


def users_profile(profile: Path) -> Path:
    """Returns the profile that a copy for safe mode was made from. Any other profile is returned as it is."""
    return profile.parent / profile.name.removeprefix(launches.SAFE_PREFIX)


class Run(Struct, frozen=True):
    """How one DSH was started, from a terminal or by the desktop app."""

    home: str
    profile: str
    command: tuple[str, ...]
    patches: tuple[str, ...]
    flags: tuple[str, ...]
    cwd: str | None
    started_at: float

    @classmethod
    def of(cls, host: Host) -> "Run | None":
        """Returns None for a host that Closeout could not start again."""
        launch = host.launch
        if launch.kind is launches.LaunchKind.APP or not (launch.command and launch.profile):
            return None
        return cls(
            home=str(host.home),
            profile=launch.profile.removeprefix(launches.SAFE_PREFIX),
            command=launch.command,
            patches=tuple(
                str(typed_path(patch, host.cwd)) for patch in launch.patches if launches.SAFE_PREFIX not in patch
            ),
            flags=launch.flags,
            cwd=str(host.cwd) if host.cwd else None,
            started_at=host.started_at,
        )

    @property
    def words(self) -> tuple[str, ...]:
        """The whole command line that starts this DSH again."""
        words = [*self.command, "--profile", self.profile]
        for patch in self.patches:
            words += ["--patch", patch]
        return (*words, *self.flags)

    @property
    def is_desktop_app(self) -> bool:
        return self.profile == launches.DESKTOP_PROFILE

    @property
    def dir(self) -> Path:
        return Path(self.home, "profiles", self.profile)


class _Runs(stored.Document):
    file = stored.OwnFile.RUNS
    runs: list[Run] = []


def _is_dsh(run: Run) -> bool:
    return bool(run.command) and os.path.exists(run.command[-1]) and launches.is_dshs_own(run.command[-1])


def _as_of_today(run: Run) -> Run:
    """Adapts a run to the disk as it is now: a patch may have been deleted, and an update may have moved Node."""
    command = run.command
    if len(command) > 1 and not (os.path.isabs(command[0]) and os.path.exists(command[0])):
        command = (programs.find("node") or "node", *command[1:])
    return replace(run, command=command, patches=tuple(filter(os.path.exists, run.patches)))


@fact()
def last_runs(dsh: DshFacts) -> list[Run]:
    """The last run of each profile in the watched homes, oldest first. What was deleted since is left out."""
    known = _Runs.read().runs
    running = filter(None, map(Run.of, attempt(lambda: dsh.hosts, [])))
    oldest_first = sorted([*known, *running], key=lambda run: run.started_at)
    newest_by_profile = {run.dir: run for run in oldest_first}
    runs = sorted(newest_by_profile.values(), key=lambda run: run.started_at)[-_KEPT:]
    if runs != known:
        _Runs(runs).save_if_possible()
    homes = set(map(canonical, dsh.homes))
    return [_as_of_today(run) for run in runs if canonical(run.home) in homes and _is_dsh(run)]
