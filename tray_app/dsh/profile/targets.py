"""Which profiles to judge, and by which DSH."""

import os
from collections.abc import Sequence
from pathlib import Path

from tray_app.dsh.desktop_app import installed_app
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.last_runs import Run, last_runs, users_profile
from tray_app.dsh.launches import DESKTOP_PROFILE, LaunchKind
from tray_app.dsh.profile.faults import StartTarget
from tray_app.dsh.profile.release import Release, identify
from tray_app.engine.facts import fact
from tray_app.engine.jobs import attempt
from tray_app.model.options import ProfileChoice, typed_path
from tray_app.model.settings import Settings
from tray_app.system import programs
from tray_app.system.files import canonical, subfolders

TRIAL_PREFIX = "closeout-trial-"


def _named(choice: ProfileChoice, home: Path) -> Path:
    """Returns the folder of the profile that the user gave, either by its name or by a path."""
    folder = typed_path(choice.profile, choice.cwd)
    is_name = os.path.basename(choice.profile) == choice.profile and choice.profile not in (".", "..")
    if is_name and ((home / "profiles" / choice.profile).is_dir() or not (folder / "package.json").exists()):
        return home / "profiles" / choice.profile
    return folder


def _changed_last(homes: list[Path]) -> list[Path]:
    """Returns the profile that was edited last, as a list that is empty if there is no profile."""
    changed_at = {}
    for home in homes:
        for folder in subfolders(home / "profiles"):
            files = [file for file in (folder / "package.json", folder / "cordis.patch.yml") if file.exists()]
            if files and not folder.name.startswith((TRIAL_PREFIX, ".")) and users_profile(folder) == folder:
                changed_at[folder] = max(file.stat().st_mtime for file in files)
    if not changed_at:
        return []
    return [max(changed_at, key=lambda folder: changed_at[folder])]


def _as_command(program: Path) -> tuple[str, ...]:
    return (programs.find("node") or "node", str(program)) if program.suffix == ".js" else (str(program),)


def _command(choice: ProfileChoice, host: Host | None, run: Run | None, settings: Settings) -> tuple[str, ...]:
    """Returns the command that starts DSH. It is empty if Closeout knows of none."""
    if choice.dsh:
        return _as_command(choice.dsh)
    if host and host.launch.command:
        return host.launch.command
    if settings.dsh_command:
        return _as_command(typed_path(settings.dsh_command))
    if host and host.launch.kind is not LaunchKind.TERMINAL:
        return ()
    if run:
        return run.command
    program = programs.find("dsh")
    if program:
        return (program,)
    app = installed_app()
    return (str(app.launcher),) if app else ()


def _desktop_command(choice: ProfileChoice, run: Run | None, settings: Settings) -> tuple[str, ...]:
    """Returns the DSH for the desktop app's profile. A `dsh` on PATH may be much older than the app's own."""
    if choice.dsh:
        return _as_command(choice.dsh)
    if run:
        return run.command
    app = installed_app()
    if app:
        return (str(app.launcher),)
    return _as_command(typed_path(settings.dsh_command)) if settings.dsh_command else ()


def _patches(choice: ProfileChoice, host: Host | None, run: Run | None, settings: Settings) -> tuple[Path, ...]:
    launched_with: list[Path] = []
    if host:
        launched_with = [typed_path(patch, host.cwd) for patch in host.launch.patches]
        if host.launch.kind is not LaunchKind.TERMINAL:  # An app writes its patches anew for each start.
            launched_with = [patch for patch in launched_with if patch.exists()]
    elif run:
        launched_with = [Path(patch) for patch in run.patches]
    return choice.patches or tuple(launched_with) or tuple(map(typed_path, settings.rehearsal_patches))


def _launch_folder(choice: ProfileChoice, host: Host | None, run: Run | None) -> Path | None:
    if choice.cwd:
        return choice.cwd
    if host:
        return host.cwd
    return Path(run.cwd) if run and run.cwd else choice.fallback_cwd


def _profile_folders(choice: ProfileChoice, homes: list[Path], hosts: list[Host], runs: Sequence[Run]) -> list[Path]:
    if choice.profile:
        return [_named(choice, hosts[-1].home if hosts else homes[0])]
    folders = [users_profile(host.profile_dir) for host in hosts if host.profile_dir]
    running = {canonical(folder): folder for folder in folders}
    if running:
        return list(running.values())
    # The app does not edit its profile as it runs, so another one may have been changed later.
    return [runs[-1].dir] if runs and runs[-1].is_desktop_app and runs[-1].dir.is_dir() else _changed_last(homes)


def choose_targets(
    choice: ProfileChoice, homes: list[Path], hosts: list[Host], settings: Settings, runs: Sequence[Run] = ()
) -> list[StartTarget]:
    """Returns the profiles to check, each with the way in which it would be started.

    Any host shows which profile matters. The way to start it is only taken from a host that the user started.
    """
    users_hosts = {canonical(host.profile_dir): host for host in hosts if host.profile_dir and host.is_started_by_user}
    runs_by_profile = {canonical(run.dir): run for run in runs}
    newest_host = next((host for host in reversed(hosts) if host.launch.command), None)
    newest_run = runs[-1] if runs else None
    targets = []
    for folder in _profile_folders(choice, homes, hosts, runs):
        host = users_hosts.get(canonical(folder))
        run = None if host else runs_by_profile.get(canonical(folder))
        if folder.name == DESKTOP_PROFILE:
            command = _desktop_command(choice, runs_by_profile.get(canonical(folder)), settings)
        elif run:
            command = _command(choice, None, run, settings)
        else:
            command = _command(choice, host or newest_host, newest_run, settings)
        target = StartTarget(
            home=folder.parent.parent if folder.parent.name == "profiles" else homes[0],
            dir=folder,
            cwd=_launch_folder(choice, host, run),
            patches=_patches(choice, host, run, settings),
            dsh=command,
        )
        targets.append(target)
    return targets


@fact()
def next_command(dsh: DshFacts) -> tuple[str, ...]:
    """The DSH that will be started, whatever its profile."""
    host = next((host for host in reversed(attempt(lambda: dsh.hosts, [])) if host.is_started_by_user), None)
    runs = last_runs(dsh)
    newest_run = runs[-1] if runs else None
    is_app_next = (newest_run and newest_run.is_desktop_app) or attempt(lambda: dsh.app_windows, [])
    if is_app_next and not host:
        return desktop_dsh(dsh)[0]
    return _command(dsh.options.profile, host, newest_run, dsh.settings)


@fact()
def desktop_dsh(dsh: DshFacts) -> tuple[tuple[str, ...], Release | None]:
    run = next((run for run in reversed(last_runs(dsh)) if run.is_desktop_app), None)
    has_profile = any((home / "profiles" / DESKTOP_PROFILE).is_dir() for home in dsh.trusted_homes)
    command = _desktop_command(dsh.options.profile, run, dsh.settings) if has_profile else ()
    return command, identify(command)


@fact()
def next_release(dsh: DshFacts) -> Release | None:
    return identify(next_command(dsh))
