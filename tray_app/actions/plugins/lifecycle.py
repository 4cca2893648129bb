"""Try, keep and discard. Each step is noted before it begins, so that the next run can finish or undo it."""

import contextlib
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tray_app import folders, stored
from tray_app.actions import snapshots
from tray_app.actions.plugins import commit, traces, workbench
from tray_app.actions.plugins.workbench import Progress
from tray_app.checks.app_facts import AppFacts, AppOptions
from tray_app.checks.profile import none_found
from tray_app.dsh.hosts import Host
from tray_app.dsh.profile import history
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import Target
from tray_app.dsh.trials import Plugin, Step, Trial
from tray_app.problems import Refused
from tray_app.system import programs
from tray_app.system.files import canonical, remove_tree
from tray_app.system.lock import Busy, locked
from tray_app.text import msg


def hosts_on(profile: Path, facts: AppFacts) -> list[Host]:
    facts.forget("processes", "all_hosts")
    return [host for host in facts.all_hosts if host.profile_dir and canonical(host.profile_dir) == canonical(profile)]


def _refuse_if_in_use(trial: Trial, facts: AppFacts) -> None:
    if hosts := hosts_on(trial.dir, facts):
        raise Refused(msg("DSH (PID {pid}) is running on this trial; quit it first", pid=hosts[0].pid))


def target_for(facts: AppFacts, folder: Path) -> Target:
    choice = replace(facts.options.profile, profile=str(folder))
    return AppFacts(AppOptions(profile=choice), facts.readers).targets[0]


def base_target(facts: AppFacts) -> Target:
    """The user's own profile, also while DSH runs on a trial of it."""
    if not facts.targets or not facts.targets[-1].manifest.is_file():
        raise Refused(none_found(facts))
    target = facts.targets[-1]
    bases = (trial.base for trial in facts.trials.trials if trial.profile == target.dir.name)
    return replace(target, dir=target.dir.with_name(next(bases, target.dir.name)))


def _note(trial: Trial, step: Step | None, **changes: object) -> Trial:
    trial = replace(trial, step=step, **changes)
    stored.save(trial.record, trial)
    return trial


def _without(trial: Trial, name: str) -> tuple[Plugin, ...]:
    return tuple(plugin for plugin in trial.plugins if plugin.name != name)


def _settle(trial: Trial, facts: AppFacts) -> Trial:
    """Finishes the noted step where it was past the point of no return, and undoes it otherwise."""
    kind = trial.step and trial.step.kind
    if kind == "swapping" and trial.work_dir.exists():
        remove_tree(trial.dir)
        workbench.readdress(trial.work_dir, trial.work_dir, trial.dir)
        os.rename(trial.work_dir, trial.dir)
    elif trial.step and kind == "committing":
        commit.forward(trial.work_dir, trial.dir.with_name(trial.base), trial.step.plugin)
        trial = _note(trial, Step("building"), plugins=_without(trial, trial.step.plugin))
    remove_tree(trial.work_dir)
    if not trial.plugins and not hosts_on(trial.dir, facts):
        remove_tree(trial.dir)
        trial.record.unlink(missing_ok=True)
        return trial
    return _note(trial, None) if trial.step else trial


@contextlib.contextmanager
def _exclusively(facts: AppFacts) -> Iterator[list[Trial]]:
    try:
        with locked(folders.data() / "trials.lock", patience=1):
            facts.forget("trials")
            settled = [_settle(trial, facts) for trial in facts.trials.trials]
            facts.forget("trials")
            yield [trial for trial in settled if trial.record.exists()]
    except Busy:
        raise Refused(msg("another Closeout is changing this profile")) from None


def recover(facts: AppFacts) -> None:
    if any(trial.step or not trial.plugins for trial in facts.trials.trials):
        with contextlib.suppress(Refused), _exclusively(facts):  # refused: that step is still under way
            pass


def start_trial(
    plugin: Plugin, session: str | None, facts: AppFacts, progress: Progress, cancel: threading.Event | None = None
) -> Trial:
    base = base_target(facts)
    workbench.require_tools(base)
    with _exclusively(facts) as existing:
        wanted = (canonical(base.home), base.dir.name, session)
        trial = next((t for t in existing if (canonical(t.home), t.base, t.session) == wanted), None)
        trial = trial or Trial(
            os.urandom(4).hex(),
            str(base.home),
            base.dir.name,
            session,
            time.time() * 1000,
            traces.home_entries(base.home),
        )
        _refuse_if_in_use(trial, facts)
        trial = _note(trial, Step("building"))
        try:
            source = replace(base, dir=trial.dir) if trial.plugins else base
            workbench.install(plugin, source, replace(base, dir=trial.work_dir), progress, cancel)
            _refuse_if_in_use(trial, facts)
            trial = _note(trial, Step("swapping"), plugins=(*_without(trial, plugin.name), plugin))
        finally:
            trial = _settle(trial, facts)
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


def keep(
    trial: Trial,
    name: str,
    facts: AppFacts,
    progress: Progress,
    despite_hosts: bool,
    cancel: threading.Event | None = None,
) -> None:
    """The real profile is only touched once a copy of it has started with the plugin."""
    with _exclusively(facts) as existing:
        trial, plugin = _current(trial, name, existing)
        base = replace(target_for(facts, trial.dir), dir=trial.dir.with_name(trial.base))
        workbench.require_tools(base)
        seen, before = snapshots.present_state(base), examine(base).outcome
        trial = _note(trial, Step("building"))
        try:
            workbench.install(plugin, base, replace(base, dir=trial.work_dir), progress, cancel)
            if snapshots.present_state(base) != seen or (hosts_on(base.dir, facts) and not despite_hosts):
                raise Refused(msg("{path} changed meanwhile; try again", path=base.dir))
            snapshots.save(base, "undo", seen)
            trial = _note(trial, Step("committing", name))
            try:
                commit.forward(trial.work_dir, base.dir, name)
                if examine(base).outcome > before:
                    raise Refused(
                        msg("{name} was refused: {cause}", name=name, cause=msg("DSH did not start properly with it"))
                    )
            except BaseException:
                trial = _note(trial, Step("building"))
                commit.back(trial.work_dir, base.dir)
                raise
            trial = _note(trial, Step("building"), plugins=_without(trial, name))
        finally:
            _settle(trial, facts)


def discard(trial: Trial, name: str, facts: AppFacts) -> None:
    with _exclusively(facts) as existing:
        trial, _ = _current(trial, name, existing)
        _refuse_if_in_use(trial, facts)
        try:
            if rest := _without(trial, name):
                trial = _note(trial, Step("building"))
                workbench.copy_profile(trial.dir, trial.work_dir)
                workbench.dsh_plugin(target_for(facts, trial.work_dir), "remove", name)
            trial = _note(trial, Step("swapping" if rest else "discarding"), plugins=rest)
        finally:
            _settle(trial, facts)


def delete_traces(paths: list[Path]) -> None:
    for path in paths:
        remove_tree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


def start_command(trial: Trial, facts: AppFacts) -> tuple[str, ...]:
    target = target_for(facts, trial.dir)
    return (
        *(target.dsh or ("dsh",)),
        "--profile",
        trial.profile,
        *(w for patch in target.patches for w in ("--patch", str(patch))),
    )


def start_dsh(trial: Trial, facts: AppFacts) -> None:
    """Two hosts in one home would contend for the port and the session."""
    if running := [host for host in facts.all_hosts if canonical(host.home) == canonical(trial.home)]:
        raise Refused(msg("DSH (PID {pid}) cannot switch profile while it runs; quit it first", pid=running[0].pid))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}  # a pipe would break when the tray quits
    command = start_command(trial, facts)
    child = programs.start(command, env={**os.environ, "DSH_HOME": trial.home}, cwd=Path.home(), **quiet)
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(history.UP_FOR)
        flag = f"--profile {trial.profile}"
        raise Refused(msg("DSH ended as soon as it started. To see why, start it in a terminal with {flag}", flag=flag))
