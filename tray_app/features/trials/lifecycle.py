"""Tries, keeps and discards plugins.

Each step is recorded before it begins, so that the next run can finish or undo it.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.home import home_lock
from tray_app.dsh.hosts import Host
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import StartTarget
from tray_app.dsh.profile.plugin_command import run_plugin_command
from tray_app.engine import stored
from tray_app.features import startup
from tray_app.features.trials import traces, workbench
from tray_app.features.trials.records import Plugin, Trial, TrialStep, lock_file, on_record, read_trials
from tray_app.model.actions import Progress
from tray_app.model.problems import Refused
from tray_app.model.shell import command_line
from tray_app.model.text import msg
from tray_app.system.files import (
    canonical,
    remove_tree,
)
from tray_app.system.lock import locked


def hosts_on(profile: Path, dsh: DshFacts) -> list[Host]:
    running = dsh.fresh().all_hosts
    return [host for host in running if host.runs_on(profile)]


def refuse_if_in_use(trial: Trial, dsh: DshFacts) -> None:
    hosts = hosts_on(trial.dir, dsh)
    if hosts:
        back = command_line(("closeout", "restart", "--profile", trial.base))
        raise Refused(
            msg("DSH (PID {pid}) is running on this trial; leave it first: {command}", pid=hosts[0].pid, command=back)
        )


def target_for(dsh: DshFacts, folder: Path) -> StartTarget:
    """Returns how to start DSH on a trial's profile: with the patches and working folder of the user's own DSH."""
    target = startup.targets(dsh.fresh(folder))[0]
    user_targets = startup.targets(dsh.fresh())
    if not user_targets:
        return target
    user_target = user_targets[-1]
    return replace(target, patches=target.patches or user_target.patches, cwd=target.cwd or user_target.cwd)


def base_target(dsh: DshFacts) -> StartTarget:
    """Returns the user's own profile, even while DSH runs on a trial of it."""
    targets = startup.targets(dsh)
    if not targets or not targets[-1].manifest.is_file():
        raise Refused(startup.no_profile_message(dsh))
    target = targets[-1]
    for trial in on_record(dsh).trials:
        if trial.profile == target.dir.name:
            return replace(target, dir=target.dir.with_name(trial.base))
    return target


def _save_step(trial: Trial, step: TrialStep | None, **changes: object) -> Trial:
    """Stores the trial with this step and any other changes, and returns the updated trial."""
    trial = replace(trial, step=step, **changes)
    stored.save(trial.record, trial)
    return trial


def _plugins_without(trial: Trial, name: str) -> tuple[Plugin, ...]:
    return tuple(plugin for plugin in trial.plugins if plugin.name != name)


def _recover(trial: Trial, dsh: DshFacts) -> Trial:
    """Finishes the recorded step if it is past the point of no return, and undoes it otherwise.

    A trial that has no plugins left is removed, unless DSH is running on it.
    """
    if trial.step == TrialStep("swapping") and trial.work_dir.exists():
        remove_tree(trial.dir)
        workbench.update_pnpm_paths(trial.work_dir, trial.work_dir, trial.dir)
        os.rename(trial.work_dir, trial.dir)
    remove_tree(trial.work_dir)
    if not trial.plugins and not hosts_on(trial.dir, dsh):
        remove_tree(trial.dir)
        trial.record.unlink(missing_ok=True)
        return trial
    return _save_step(trial, None) if trial.step else trial


@contextlib.contextmanager
def _recovered_trials(dsh: DshFacts) -> Iterator[list[Trial]]:
    """Takes the lock on the records, recovers every trial, and gives those that remain.

    This lock does not cover a profile's own files, which have the lock of their home.
    """
    with locked(lock_file(), patience=1):
        recovered = [_recover(trial, dsh) for trial in on_record(dsh.fresh()).trials]
        yield [trial for trial in recovered if trial.record.exists()]


def recover(dsh: DshFacts) -> None:
    with _recovered_trials(dsh):
        pass


def trial_for(base: StartTarget, session: str | None, existing: list[Trial]) -> Trial | None:
    """Returns the session's trial of this profile, if it has one.

    That one trial holds all the plugins that it tries.
    """
    wanted = (canonical(base.home), base.dir.name, session)
    return next((trial for trial in existing if (canonical(trial.home), trial.base, trial.session) == wanted), None)


def start_trial(plugin: Plugin, session: str | None, trial_id: str, dsh: DshFacts, progress: Progress) -> Trial:
    """Installs the plugin in the trial with that id, and creates the trial first if it does not exist."""
    base = base_target(dsh)
    workbench.require_tools(base)
    with _recovered_trials(dsh) as existing:
        trial = next((other for other in existing if other.id == trial_id), None)
        if trial is None:
            trial = Trial(
                id=trial_id,
                home=str(base.home),
                base=base.dir.name,
                session=session,
                started_at=time.time() * 1000,
                home_before=traces.home_entries(base.home),
            )
        refuse_if_in_use(trial, dsh)
        trial = _save_step(trial, TrialStep("building"))
        try:
            source = replace(base, dir=trial.dir) if trial.plugins else base
            workbench.install(plugin, source, replace(base, dir=trial.work_dir), progress)
            refuse_if_in_use(trial, dsh)
            trial = _save_step(trial, TrialStep("swapping"), plugins=(*_plugins_without(trial, plugin.name), plugin))
        finally:
            trial = _recover(trial, dsh)
    return trial


def locate(name: str, session: str | None, existing: list[Trial]) -> tuple[Trial, Plugin]:
    """Finds the one trial that has this plugin, preferring those of `session`. Raises Refused for none or several."""
    matches = []
    for trial in existing:
        matches += [(trial, plugin) for plugin in trial.plugins if plugin.name == name]
    if session:
        in_session = [(trial, plugin) for trial, plugin in matches if session in (trial.session or "")]
        if in_session:
            matches = in_session
    if len(matches) > 1:
        raise Refused(msg("{name} is on trial in several sessions; --session picks one", name=name))
    if not matches:
        raise Refused(msg("{name} is not on trial", name=name))
    return matches[0]


def _current(trial: Trial, name: str, existing: list[Trial]) -> tuple[Trial, Plugin]:
    """Finds the trial and its plugin again, as they are now that the lock is held."""
    return locate(name, None, [other for other in existing if other.id == trial.id])


def _add_to_profile(plugin: Plugin, base: StartTarget, progress: Progress) -> None:
    """Saves the profile's state first, and goes back to it if the install fails or makes the profile worse."""
    before = base.read_state()
    outcome_before = examine(base).outcome
    startup.save_snapshot(base, "undo", before)
    try:
        workbench.add_package(plugin, base, progress)
        if examine(base).outcome > outcome_before:
            raise workbench.refusal(plugin, msg("DSH did not start properly with it"))
    except BaseException:
        startup.take_back_install(base, before)
        raise


def keep(trial: Trial, name: str, dsh: DshFacts, progress: Progress, despite_hosts: bool) -> None:
    """Installs a plugin from its trial in the user's profile.

    The real profile is only touched once a copy of it has started with the plugin.
    """
    with _recovered_trials(dsh) as existing:
        trial, plugin = _current(trial, name, existing)
        base = replace(target_for(dsh, trial.dir), dir=trial.base_dir)
        workbench.require_tools(base)
        seen = base.read_state()
        trial = _save_step(trial, TrialStep("building"))
        try:
            workbench.install(plugin, base, replace(base, dir=trial.work_dir), progress)
            with home_lock(base.home):
                if base.read_state() != seen or (hosts_on(base.dir, dsh) and not despite_hosts):
                    raise Refused(msg("{path} has just been changed; try again", path=base.dir))
                _add_to_profile(plugin, base, progress)
            trial = _save_step(trial, TrialStep("building"), plugins=_plugins_without(trial, name))
        finally:
            _recover(trial, dsh)


def discard(trial: Trial, name: str, dsh: DshFacts, progress: Progress) -> None:
    """Removes a plugin from its trial. If it was the last one, the whole trial is removed."""
    with _recovered_trials(dsh) as existing:
        trial, _ = _current(trial, name, existing)
        refuse_if_in_use(trial, dsh)
        try:
            remaining = _plugins_without(trial, name)
            if remaining:
                trial = _save_step(trial, TrialStep("building"))
                workbench.copy_profile(trial.dir, trial.work_dir)
                run_plugin_command(target_for(dsh, trial.work_dir), progress.cancel, "remove", name, is_trial=True)
            trial = _save_step(trial, TrialStep("swapping" if remaining else "discarding"), plugins=remaining)
        finally:
            _recover(trial, dsh)


def discard_all(dsh: DshFacts) -> None:
    """Removes every trial, in every home.

    Raises Refused if any is left, since its profile would stay for good if the records were then deleted.
    """
    with locked(lock_file(), patience=1):
        records = read_trials([])
        for stored_trial in records.trials:
            trial = _recover(stored_trial, dsh)
            refuse_if_in_use(trial, dsh)
            _recover(_save_step(trial, TrialStep("discarding"), plugins=()), dsh)
        if records.problems:
            raise Refused(records.problems[0])
