"""Works out how a profile's files look with a plugin disabled or enabled. It writes nothing."""

import json
from collections.abc import Sequence

from tray_app.dsh.profile import patch_text
from tray_app.dsh.profile.bundles import TEMPLATES
from tray_app.dsh.profile.examination import Examination
from tray_app.model.problems import Refused
from tray_app.model.text import msg

Files = dict[str, bytes | None]  # by the names in `StartTarget.state_files`
HOME_PATCH = "home/cordis.patch.yml"
_MARKER = "switched off by Closeout"


def _with_bundle(files: Files, bundle: str, is_listed: bool) -> Files:
    manifest = json.loads(files["package.json"] or b"")
    profile = manifest["dsh"]["profile"]
    profile["bundles"] = [name for name in profile["bundles"] if name != bundle]
    if is_listed:
        profile["bundles"].append(bundle)
    return files | {"package.json": (json.dumps(manifest, indent=2, ensure_ascii=False) + "\n").encode()}


def _patch_for_row(files: Files, row_id: str) -> str:
    """Returns the name of the patch in which to switch a row. That only works in its own layer or a later one."""
    return HOME_PATCH if row_id.encode() in (files[HOME_PATCH] or b"") else "cordis.patch.yml"


def _with_row_switched(examination: Examination, files: Files, row_id: str, is_enabled: bool) -> Files:
    """Takes back Closeout's own earlier switch of this row, if there is one, and otherwise adds a switch."""
    name = _patch_for_row(files, row_id)
    path = examination.target.state_files[name]
    text = patch_text.decode(files[name])
    switch, opposite = (
        f"{{id: {json.dumps(row_id)}, disabled: {json.dumps(off)}}}" for off in (not is_enabled, is_enabled)
    )
    changed = patch_text.without_row(path, text, _MARKER, opposite) if text else text
    if changed == text:
        changed = patch_text.with_row(path, text, _MARKER, switch, last=True)
    return files | {name: None if changed is None else patch_text.encode(changed)}


def with_plugin_switched(examination: Examination, files: Files, name: str, is_enabled: bool) -> Files:
    if not is_enabled and any(name in bundles for bundles in TEMPLATES.values()):
        raise Refused(msg("{name} is a part of DSH itself, and cannot be disabled", name=name))
    is_installed_bundle = any(plugin.name == name and plugin.is_bundle for plugin in examination.plugins)
    if (is_installed_bundle or name in examination.bundles) and files["package.json"]:
        return _with_bundle(files, name, is_enabled)
    if name not in examination.owners:
        raise Refused(msg("{name} is not one of this profile's plugins", name=name))
    return _with_row_switched(examination, files, name, is_enabled)


def with_plugins_disabled(examination: Examination, files: Files, names: Sequence[str]) -> Files:
    for name in names:
        files = with_plugin_switched(examination, files, name, is_enabled=False)
    return files
