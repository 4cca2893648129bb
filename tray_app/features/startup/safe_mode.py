"""Builds the copy of a profile on which DSH runs in safe mode. The user's own profile is only read."""

import json
from pathlib import Path

from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.last_runs import safe_profile
from tray_app.dsh.profile.bundles import TEMPLATES
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.features.startup.facts import outlook
from tray_app.features.startup.rehearsal import rehearse
from tray_app.features.startup.rehearsing import explain_failure
from tray_app.features.startup.switching import with_plugins_disabled
from tray_app.model.actions import Progress
from tray_app.model.options import SafeMode
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system.files import copy_tree, remove_tree, write_atomically

_OVERLAY = "closeout-safe.yml"


def safe_modes(dsh: DshFacts, target: StartTarget) -> list[SafeMode]:
    """Returns the ways to start, in the order in which they are tried. Each leaves out more than the one before."""
    examination = examine(target)
    everything = tuple(examination.enabled_plugins)
    culprits = tuple(outlook(dsh, examination).culprits)
    modes = [SafeMode(everything), SafeMode(everything, is_stock=True)]
    if any(fault.outcome >= StartOutcome.NO_TOOLS and not fault.plugin for fault in examination.faults):
        return modes[1:]
    return list(dict.fromkeys([SafeMode(culprits), *modes])) if culprits else modes


def _write_stock_profile(folder: Path) -> None:
    manifest = {
        "name": f"dsh-profile-{folder.name}",
        "private": True,
        "dsh": {"profile": {"bundles": TEMPLATES["web"]}},
    }
    write_atomically(folder / "package.json", json.dumps(manifest, indent=2).encode())


def _build(examination: Examination, mode: SafeMode, progress: Progress) -> StartTarget:
    target = examination.target
    folder = safe_profile(target.dir)
    real = target.dir.resolve()

    def relink(link_target: Path) -> Path:
        return folder.resolve() / link_target.relative_to(real) if link_target.is_relative_to(real) else link_target

    remove_tree(folder)
    bundles = [name for name in mode.plugins if name in examination.bundles]
    if mode.is_stock:
        _write_stock_profile(folder)
    else:
        copy_tree(real, folder, relink, progress.stop_if_cancelled)
        manifest = with_plugins_disabled(examination, target.read_state(), bundles)["package.json"]
        if manifest:
            write_atomically(folder / "package.json", manifest)
    # A row may come from the home's patch, which is shared. A patch on the command line comes after that.
    rows: list[object] = [{"id": name, "disabled": True} for name in mode.plugins if name not in bundles]
    if mode.is_stock and any(fault.kind == "default-preset" for fault in examination.faults):
        rows.append({"id": "agent-preset-registry", "config": {"default": "standard"}})
    write_atomically(folder / _OVERLAY, json.dumps(rows).encode())
    return replace(target, dir=folder, patches=(*target.patches, folder / _OVERLAY))


def prepare_safe_mode(target: StartTarget, modes: list[SafeMode], progress: Progress) -> tuple[StartTarget, SafeMode]:
    """Builds the first of these modes in which DSH can be used. Raises Refused if there is none."""
    examination = examine(target)
    try:
        for mode in modes:
            progress.say(msg("Copying the profile…"))
            copy = _build(examination, mode, progress)
            rehearsal = rehearse(copy, progress, remember=False, finds_culprits=False)
            if rehearsal.outcome < StartOutcome.NO_TOOLS:
                return copy, mode
        cause = explain_failure(rehearsal.failures[0])
        raise Refused(
            msg("DSH does not start in safe mode either, so the cause is not in the profile. {cause}", cause=cause)
        )
    except BaseException:
        remove_tree(safe_profile(target.dir))
        raise
