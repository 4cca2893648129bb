"""The agent presets that a profile offers. DSH refuses a session, old or new, whose preset is missing."""

import re
from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.profile.documents import Script, dig, parse_yaml, read_text
from tray_app.dsh.profile.examination import Presets
from tray_app.dsh.profile.faults import Fault, Rejected, StartOutcome
from tray_app.dsh.profile.packages import OWN_SCOPE, Packages
from tray_app.dsh.profile.rows import PluginRow, Tree
from tray_app.model.text import msg, shortened
from tray_app.system.files import read_bytes, subfolders

_SHIPPED_WITH_0_1 = ("standard", "minimal", "ptc", "cordis")


def _mounted(tree: Tree, package: str) -> list[PluginRow]:
    return [row for row in tree.mounted() if row.name.value == OWN_SCOPE + package]


def _plain_text(value: object) -> str | None:
    return value if isinstance(value, str) and not isinstance(value, Script) else None


def _a_plugin_may_add_some(packages: Packages) -> bool:
    return any(re.search(rb"agentPresets|dsh-agent-preset", read_bytes(file) or b"") for file in packages.code)


def _declared_in_rows(tree: Tree, registry: PluginRow) -> Presets:
    """From 0.2 on, each preset is a row. DSH names its own rows after their presets."""
    ids: set[str | None] = set()
    for row in _mounted(tree, "dsh-agent-preset"):
        if row.get("config") is None:
            ids.add((row.id or "").removeprefix("preset-"))
        else:
            ids.add(_plain_text(dig(row.get("config"), "id")))
    config = registry.get("config")
    default = dig(config, "selectedDefault") or dig(config, "default") or "standard"
    has_conditions = any(
        isinstance(row.get("disabled"), Script) and "preset" in str(row.name.value) for row in tree.rows
    )
    return Presets(frozenset(filter(None, ids)), None not in ids and not has_conditions, _plain_text(default))


def _default_in_settings(home: Path) -> object:
    file = home / "settings.yaml"
    try:
        return dig(parse_yaml(file, read_text(file) or "", strict_tags=False), "agent-presets", "default")
    except Rejected:
        return None  # Another check reports the damaged file.


def _kept_in_folders(row: PluginRow, home: Path) -> Presets:
    """In 0.1, each preset is a folder."""
    config = row.get("config")
    listed = dig(config, "roots")
    roots = [_plain_text(dig(root, "path")) for root in listed] if isinstance(listed, list) else []
    ids = set() if dig(config, "includeShippedRoot") is False else set(_SHIPPED_WITH_0_1)
    for root in (home / ".agent-presets", *(Path(path).expanduser() for path in roots if path)):
        ids.update(folder.name for folder in subfolders(root))
    default = _default_in_settings(home) or dig(config, "default") or "standard"
    return Presets(frozenset(ids), None not in roots, _plain_text(default))


def read_presets(tree: Tree, packages: Packages) -> Presets | None:
    """Returns None for a profile that does not use presets. Call it after the plugins' code has been followed."""
    registries = _mounted(tree, "dsh-agent-preset-registry")
    folder_readers = _mounted(tree, "dsh-agent-presets")
    if registries:
        presets = _declared_in_rows(tree, registries[0])
    elif folder_readers:
        presets = _kept_in_folders(folder_readers[0], packages.target.home)
    else:
        return None
    is_surveyed = packages.release.version == packages.release.survey.version
    are_all = presets.are_all and is_surveyed and not _a_plugin_may_add_some(packages)
    return Presets(presets.ids, are_all, presets.default)


def missing_default(presets: Presets | None, tree: Tree, packages: Packages) -> Iterator[Fault]:
    if presets is None or presets.default is None or presets.has(presets.default) is not False:
        return
    registry = tree.by_id.get("agent-preset-registry")
    config = registry.fields.get("config") if registry else None
    file = packages.target.home / "settings.yaml" if packages.release.is_strict else packages.target.own_patch
    cause = msg(
        "the default preset {name} does not exist, so no session can be created", name=shortened(presets.default)
    )
    fix = msg("Choose one of these presets as the default: {names}.", names=tuple(sorted(presets.ids)))
    if config:
        yield Fault("default-preset", StartOutcome.UNUSABLE, config.layer.file, cause, fix, line=config.line)
    else:
        yield Fault("default-preset", StartOutcome.UNUSABLE, file, cause, fix)
