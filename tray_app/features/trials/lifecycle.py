"""Try, keep and discard. Each step is noted before it begins, so that the next run can finish or undo it."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.home import exclusively
from tray_app.dsh.hosts import Host
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import StartTarget
from tray_app.dsh.profile.plugin_command import run_plugin_command
from tray_app.engine import stored
from tray_app.features import startup
from tray_app.features.trials import commit, traces, workbench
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
    return [host for host in running if host.profile_dir and canonical(host.profile_dir) == canonical(profile)]


def refuse_if_in_use(trial: Trial, dsh: DshFacts) -> None:
    hosts = hosts_on(trial.dir, dsh)
    if hosts:
        back = command_line(("closeout", "restart", "--profile", trial.base))
        raise Refused(
            msg("DSH (PID {pid}) is running on this trial; leave it first: {command}", pid=hosts[0].pid, command=back)
        )


def target_for(dsh: DshFacts, folder: Path) -> StartTarget:
    """A trial is started with the patches and the folder of the user's own DSH."""
    target = startup.targets(dsh.fresh(folder))[0]
    own = next(reversed(startup.targets(dsh.fresh())), None)
    return replace(target, patches=target.patches or own.patches, cwd=target.cwd or own.cwd) if own else target


def base_target(dsh: DshFacts) -> StartTarget:
    """The user's own profile, also while DSH runs on a trial of it."""
    targets = startup.targets(dsh)
    if not targets or not targets[-1].manifest.is_file():
        raise Refused(startup.none_found(dsh))
    target = targets[-1]
    bases = (trial.base for trial in on_record(dsh).trials if trial.profile == target.dir.name)
    return replace(target, dir=target.dir.with_name(next(bases, target.dir.name)))


def _note(trial: Trial, step: TrialStep | None, **changes: object) -> Trial:
    trial = replace(trial, step=step, **changes)
    stored.save(trial.record, trial)
    return trial


def _without(trial: Trial, name: str) -> tuple[Plugin, ...]:
    return tuple(plugin for plugin in trial.plugins if plugin.name != name)


def _recover(trial: Trial, dsh: DshFacts) -> Trial:
    """Finishes the noted step where it was past the point of no return, and undoes it otherwise."""
    kind = trial.step and trial.step.kind
    if kind == "swapping" and trial.work_dir.exists():
        remove_tree(trial.dir)
        workbench.readdress(trial.work_dir, trial.work_dir, trial.dir)
        os.rename(trial.work_dir, trial.dir)
    elif trial.step and kind == "committing":
        with exclusively(Path(trial.home)):
            commit.commit(trial.work_dir, trial.base_dir, trial.step.plugin)
        trial = _note(trial, TrialStep("building"), plugins=_without(trial, trial.step.plugin))
    remove_tree(trial.work_dir)
    if not trial.plugins and not hosts_on(trial.dir, dsh):
        remove_tree(trial.dir)
        trial.record.unlink(missing_ok=True)
        return trial
    return _note(trial, None) if trial.step else trial


@contextlib.contextmanager
def _recovered_trials(dsh: DshFacts) -> Iterator[list[Trial]]:
    """Holds the lock on the records. A profile's own files have their home's lock."""
    with locked(lock_file(), patience=1):
        recovered = [_recover(trial, dsh) for trial in on_record(dsh.fresh()).trials]
        yield [trial for trial in recovered if trial.record.exists()]


def recover(dsh: DshFacts) -> None:
    with _recovered_trials(dsh):
        pass


def trial_for(base: StartTarget, session: str | None, existing: list[Trial]) -> Trial | None:
    """A session has one trial of each profile, which holds all the plugins that it tries."""
    wanted = (canonical(base.home), base.dir.name, session)
    return next((it for it in existing if (canonical(it.home), it.base, it.session) == wanted), None)


def start_trial(plugin: Plugin, session: str | None, trial_id: str, dsh: DshFacts, progress: Progress) -> Trial:
    base = base_target(dsh)
    workbench.require_tools(base)
    with _recovered_trials(dsh) as existing:
        trial = next((it for it in existing if it.id == trial_id), None)
        trial = trial or Trial(
            trial_id,
            str(base.home),
            base.dir.name,
            session,
            time.time() * 1000,
            traces.home_entries(base.home),
        )
        refuse_if_in_use(trial, dsh)
        trial = _note(trial, TrialStep("building"))
        try:
            source = replace(base, dir=trial.dir) if trial.plugins else base
            workbench.install(plugin, source, replace(base, dir=trial.work_dir), progress)
            refuse_if_in_use(trial, dsh)
            trial = _note(trial, TrialStep("swapping"), plugins=(*_without(trial, plugin.name), plugin))
        finally:
            trial = _recover(trial, dsh)
    return trial


def locate(name: str, session: str | None, existing: list[Trial]) -> tuple[Trial, Plugin]:
    found = [(trial, plugin) for trial in existing for plugin in trial.plugins if plugin.name == name]
    found = [pair for pair in found if session and session in (pair[0].session or "")] or found
    if len(found) > 1:
        raise Refused(msg("{name} is on trial in several sessions; --session picks one", name=name))
    if not found:
        raise Refused(msg("{name} is not on trial", name=name))
    return found[0]


def _current(trial: Trial, name: str, existing: list[Trial]) -> tuple[Trial, Plugin]:
    return locate(name, None, [other for other in existing if other.id == trial.id])


def _commit(trial: Trial, name: str, base: StartTarget) -> None:
    """Saves the profile's state first, and goes back to it if the result checks worse."""
    before = base.read_state()
    outcome_before = examine(base).outcome
    startup.save_snapshot(base, "undo", before)
    _note(trial, TrialStep("committing", name))
    commit.commit(trial.work_dir, base.dir, name)
    if examine(base).outcome > outcome_before:
        _note(trial, TrialStep("building"))
        startup.restore_files(base, before, base.read_state(), is_undo=True)
        raise Refused(msg("{name} was refused: {cause}", name=name, cause=msg("DSH did not start properly with it")))
    _note(trial, TrialStep("building"), plugins=_without(trial, name))


def keep(trial: Trial, name: str, dsh: DshFacts, progress: Progress, despite_hosts: bool) -> None:
    """The real profile is only touched once a copy of it has started with the plugin."""
    with _recovered_trials(dsh) as existing:
        trial, plugin = _current(trial, name, existing)
        base = replace(target_for(dsh, trial.dir), dir=trial.base_dir)
        workbench.require_tools(base)
        seen = base.read_state()
        trial = _note(trial, TrialStep("building"))
        try:
            workbench.install(plugin, base, replace(base, dir=trial.work_dir), progress)
            with exclusively(base.home):
                if base.read_state() != seen or (hosts_on(base.dir, dsh) and not despite_hosts):
                    raise Refused(msg("{path} changed meanwhile; try again", path=base.dir))
                _commit(trial, name, base)
        finally:
            _recover(stored.load(trial.record, Trial) or trial, dsh)


def discard(trial: Trial, name: str, dsh: DshFacts, progress: Progress) -> None:
    with _recovered_trials(dsh) as existing:
        trial, _ = _current(trial, name, existing)
        refuse_if_in_use(trial, dsh)
        try:
            rest = _without(trial, name)
            if rest:
                trial = _note(trial, TrialStep("building"))
                workbench.copy_profile(trial.dir, trial.work_dir)
                run_plugin_command(target_for(dsh, trial.work_dir), progress.cancel, "remove", name, is_trial=True)
            trial = _note(trial, TrialStep("swapping" if rest else "discarding"), plugins=rest)
        finally:
            _recover(trial, dsh)


def discard_all(dsh: DshFacts) -> None:
    """In every home. Raises Refused while any is left, since without its record a profile would be stranded."""
    with locked(lock_file(), patience=1):
        found = read_trials([])
        for trial in (_recover(trial, dsh) for trial in found.trials):
            refuse_if_in_use(trial, dsh)
            _recover(_note(trial, TrialStep("discarding"), plugins=()), dsh)
        if found.problems:
            raise Refused(found.problems[0])
