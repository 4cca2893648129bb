"""Installing into a work copy of a profile, and proving the result before anything depends on it."""

import json
import os
import re
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.profile.documents import dig, read_object
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.dsh.profile.plugin_command import run_plugin_command
from tray_app.features import startup
from tray_app.features.trials.catalogue import digest_of
from tray_app.features.trials.records import Plugin
from tray_app.model.actions import Progress
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system import programs
from tray_app.system.files import copy_tree, read_bytes, remove_tree, write_atomically

PNPM_STATE = (
    "node_modules/.modules.yaml",
    "node_modules/.pnpm/lock.yaml",
    "node_modules/.pnpm-workspace-state-v1.json",
)


def moved(content: bytes, old: Path, new: Path) -> bytes:
    """pnpm notes the profile's own path in its state, and refuses to work where it differs."""
    for spell in (str, lambda path: json.dumps(str(path))[1:-1]):
        content = re.sub(re.escape(os.fsencode(spell(old))) + rb"(?![\w-])", lambda _: os.fsencode(spell(new)), content)  # noqa: B023
    return content


def readdress(profile: Path, old: Path, new: Path) -> None:
    for file in (profile / name for name in PNPM_STATE):
        content = read_bytes(file)
        if content and (changed := moved(content, old, new)) != content:
            write_atomically(file, changed)


def copy_profile(source: Path, copy: Path) -> None:
    real = source.resolve()
    remove_tree(copy)
    copy_tree(
        real, copy, lambda target: copy.resolve() / target.relative_to(real) if target.is_relative_to(real) else target
    )
    readdress(copy, source, copy)


def require_tools(target: StartTarget) -> None:
    if not target.dsh or target.dir.name == "desktop":
        raise Refused(
            msg("trials need a dsh that Closeout can start; the desktop app cannot switch to another profile")
        )
    if programs.find("pnpm") is None:
        raise Refused(msg("pnpm was not found, and DSH needs it to install plugins: npm install -g pnpm"))


def install(plugin: Plugin, source: StartTarget, work: StartTarget, progress: Progress) -> None:
    """Leaves a proven profile in `work`, or raises Refused with the reason."""
    if plugin.digest and digest_of(Path(plugin.spec.removeprefix("file:"))) != plugin.digest:
        raise Refused(msg("{path} has changed since you confirmed it", path=Path(plugin.spec.removeprefix("file:"))))
    known = {(fault.kind, fault.plugin) for fault in examine(source).faults if fault.outcome is StartOutcome.DEGRADED}
    progress.say(msg("Copying the profile…"))
    copy_profile(source.dir, work.dir)
    progress.say(msg("Installing {name}, with install scripts off…", name=plugin.name))
    run_plugin_command(work, progress.cancel, "add", plugin.spec, "--ignore-scripts", "--save-exact", is_trial=True)
    found = examine(work)
    for fault in (fault for fault in found.faults if (fault.kind, fault.plugin) not in known):
        raise Refused(
            msg(
                "{name} was refused: {cause}",
                name=plugin.name,
                cause=msg("{what}: {cause}", what=fault.file.name, cause=fault.cause),
            )
        )
    installed = dig(read_object(work.dir / "node_modules" / plugin.name / "package.json"), "version")
    if plugin.name not in found.bundles or installed != plugin.version:
        raise Refused(
            msg(
                "{name} was refused: {cause}",
                name=plugin.name,
                cause=msg("it is not a DSH bundle of the version that you confirmed"),
            )
        )
    result = startup.rehearse(work, progress, remember=False)
    if result.outcome is StartOutcome.DEGRADED and result.culprit != plugin.name:  # perhaps it was so before
        before = startup.rehearse(source, progress, remember=False)
        result = (
            replace(result, outcome=StartOutcome.BOOTS)
            if (before.outcome, before.culprit) == (result.outcome, result.culprit)
            else result
        )
    if result.outcome is not StartOutcome.BOOTS:
        raise Refused(
            msg("{name} was refused: {cause}", name=plugin.name, cause=msg("DSH did not start properly with it"))
        )
