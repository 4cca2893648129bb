"""Installs a plugin into a work copy of a profile, and tests the result before anything depends on it."""

import json
import os
import re
from pathlib import Path

from tray_app.dsh.desktop_app import app_with_launcher
from tray_app.dsh.launches import DESKTOP_PROFILE
from tray_app.dsh.profile.documents import dig, read_object
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.dsh.profile.plugin_command import run_plugin_command
from tray_app.features import startup
from tray_app.features.trials.catalogue import digest_of
from tray_app.features.trials.records import Plugin
from tray_app.model.actions import Progress
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg
from tray_app.system import programs
from tray_app.system.files import copy_tree, read_bytes, remove_tree, write_atomically

_PNPM_STATE = (
    "node_modules/.modules.yaml",
    "node_modules/.pnpm/lock.yaml",
    "node_modules/.pnpm-workspace-state-v1.json",
)


def _as_in_json(path: Path) -> str:
    """Returns the path as it is spelled inside a JSON string."""
    return json.dumps(str(path))[1:-1]


def _replace_path(content: bytes, old: str, new: str) -> bytes:
    pattern = re.escape(os.fsencode(old)) + rb"(?![\w-])"
    return re.sub(pattern, lambda _: os.fsencode(new), content)  # With a function, backslashes are not escapes.


def _with_new_path(content: bytes, old: Path, new: Path) -> bytes:
    """Replaces a profile's path in the content of one of pnpm's files.

    pnpm notes the profile's path in its state, and refuses to work in any other place.
    """
    content = _replace_path(content, str(old), str(new))
    return _replace_path(content, _as_in_json(old), _as_in_json(new))


def update_pnpm_paths(profile: Path, old: Path, new: Path) -> None:
    """Replaces the path `old` with `new` in the files in which pnpm keeps its state for this profile."""
    for name in _PNPM_STATE:
        content = read_bytes(profile / name)
        if not content:
            continue
        updated = _with_new_path(content, old, new)
        if updated != content:
            write_atomically(profile / name, updated)


def copy_profile(source: Path, copy: Path) -> None:
    """Replaces `copy` with a copy of the profile. Links within the profile then point into the copy."""
    real_source = source.resolve()

    def new_link_target(target: Path) -> Path:
        if target.is_relative_to(real_source):
            return copy.resolve() / target.relative_to(real_source)
        return target

    remove_tree(copy)
    copy_tree(real_source, copy, new_link_target)
    update_pnpm_paths(copy, source, copy)


def refuse_for_desktop_app(target: StartTarget) -> None:
    if target.dir.name == DESKTOP_PROFILE:
        raise Refused(
            msg("the desktop app cannot run a trial profile. Install the plugin on the app's own Plugins page")
        )


def require_tools(target: StartTarget) -> None:
    refuse_for_desktop_app(target)
    if not target.dsh:
        raise Refused(msg("there is no dsh to run here; name one with --dsh or in the settings"))
    if programs.find("pnpm") is None and not app_with_launcher(target.dsh[0]):  # The app brings its own.
        raise Refused(msg("pnpm was not found, and DSH needs it to install plugins: npm install -g pnpm"))


def refusal(plugin: Plugin, cause: Message) -> Refused:
    return Refused(msg("{name} was refused: {cause}", name=plugin.name, cause=cause))


def _new_failure(source: StartTarget, work: StartTarget, progress: Progress) -> startup.Failure | None:
    """Rehearses the work copy, and returns what goes wrong. A plugin that also fails in `source` is passed over."""
    after = startup.rehearse(work, progress, remember=False)
    if after.outcome is not StartOutcome.DEGRADED:
        return after.failures[0] if after.failures else None
    before = {
        (failure.stage, failure.plugin) for failure in startup.rehearse(source, progress, remember=False).failures
    }
    return next((failure for failure in after.failures if (failure.stage, failure.plugin) not in before), None)


def add_package(plugin: Plugin, profile: StartTarget, progress: Progress) -> None:
    local_path = Path(plugin.spec.removeprefix("file:"))
    if plugin.digest and digest_of(local_path) != plugin.digest:
        raise Refused(msg("{path} has changed since you confirmed it", path=local_path))
    progress.say(msg("Installing {name}, with install scripts off…", name=plugin.name))
    run_plugin_command(profile, progress.cancel, "add", plugin.spec, "--ignore-scripts", "--save-exact", is_trial=True)


def install(plugin: Plugin, source: StartTarget, work: StartTarget, progress: Progress) -> None:
    """Copies `source` to `work`, installs the plugin there, and makes sure that DSH starts with it.

    Raises Refused with the reason if any of that fails.
    """
    tolerated = {
        (fault.kind, fault.plugin) for fault in examine(source).faults if fault.outcome is StartOutcome.DEGRADED
    }
    progress.say(msg("Copying the profile…"))
    copy_profile(source.dir, work.dir)
    add_package(plugin, work, progress)
    examination = examine(work)
    for fault in examination.faults:
        if (fault.kind, fault.plugin) not in tolerated:
            raise refusal(plugin, msg("{what}: {cause}", what=fault.file.name, cause=fault.cause))
    installed_version = dig(read_object(work.dir / "node_modules" / plugin.name / "package.json"), "version")
    if plugin.name not in examination.bundles or installed_version != plugin.version:
        raise refusal(plugin, msg("it is not a DSH bundle of the version that you confirmed"))
    failure = _new_failure(source, work, progress)
    if failure:
        raise refusal(plugin, startup.explain_failure(failure))
