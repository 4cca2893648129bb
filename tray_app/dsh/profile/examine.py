"""The whole file check of one profile."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tray_app.dsh.companion import ROW_ID as COMPANION_ROW
from tray_app.dsh.launches import DESKTOP_PROFILE
from tray_app.dsh.profile import home_files
from tray_app.dsh.profile.bundles import BASE, TEMPLATES, Bundles, Layer, file_fault, read_bundles
from tray_app.dsh.profile.documents import dig, read_patch
from tray_app.dsh.profile.examination import Examination, InstalledPlugin
from tray_app.dsh.profile.faults import Fault, Rejected, StartOutcome, StartTarget
from tray_app.dsh.profile.holders import NOTHING_HELD, HeldByHosts
from tray_app.dsh.profile.packages import OWN_SCOPE, Packages, split_specifier
from tray_app.dsh.profile.presets import missing_default, read_presets
from tray_app.dsh.profile.release import FAMILIES, Release, identify
from tray_app.dsh.profile.rows import Tree, row_faults
from tray_app.dsh.profile.surroundings import surroundings
from tray_app.model.text import msg
from tray_app.system.files import modified_at, read_bytes


def _required_bundles(target: StartTarget, listed: list[str]) -> tuple[str, ...]:
    """Returns the template that the profile follows, going by the app that it lists or else by its name."""
    templates_by_app = {template[-1]: template for template in TEMPLATES.values()}
    for name in listed:
        if name in templates_by_app:
            return templates_by_app[name]
    if target.dir.name in TEMPLATES:
        return TEMPLATES[target.dir.name]
    if listed == [BASE]:  # Any other bundle might be an app of the user's own.
        return TEMPLATES["web"]
    return ()


def _missing_foundation(target: StartTarget, bundles: Bundles) -> Iterator[Fault]:
    """Yields a fault if the profile lacks the base bundle, or an app on top of it."""
    if not bundles.listed or bundles.unverified:
        return
    missing = tuple(name for name in _required_bundles(target, bundles.listed) if name not in bundles.listed)
    if missing:
        cause = msg("{names} is missing from the list of bundles", names=missing)
        fix = msg("Add it to dsh.profile.bundles again.")
        yield Fault("foundation", StartOutcome.FAILS, target.manifest, cause, fix)


def _user_layers(target: StartTarget, faults: list[Fault]) -> Iterator[Layer]:
    """Yields the user's patches as layers. A patch that DSH would refuse is added to `faults` instead."""
    for file in (target.own_patch, target.home_patch, *target.patches):
        try:
            rows = read_patch(file)
            if rows is None and file in target.patches:
                raise Rejected(file, msg("it is missing"))
            yield Layer(file, rows=rows or [])
        except Rejected as error:
            faults.append(file_fault("patch", error))


def _not_loaded(bundles: Bundles, tree: Tree, packages: Packages) -> Iterator[str]:
    """Yields the dependencies that look like plugins, but that no bundle or row loads."""
    named = {split_specifier(row.name.value)[0] for row in tree.rows if isinstance(row.name.value, str)}
    for name in bundles.dependencies:
        if name not in bundles.listed and name not in named:
            package = packages.find(name, packages.target.dir)
            manifest = _installed_manifest(name, packages)
            declares = dig(manifest, "dsh") is not None or dig(manifest, "peerDependencies", "@deepseek-ai/cordis")
            if declares or "dsh" in name or package is None:  # Other dependencies are plain libraries.
                yield name


def _stamp(file: Path) -> object:
    with contextlib.suppress(OSError):
        status = file.stat()
        return str(file), status.st_size, status.st_mtime_ns
    return None


def _changed_at(files: list[Path]) -> float:
    return max(map(modified_at, files), default=0)


def _state(target: StartTarget, release: Release, faults: tuple[Fault, ...], package_files: set[Path]) -> bytes:
    """Describes the profile's state as bytes to hash.

    The user's files count by their content, so that a restored state is recognised. Packages count by size and time.
    """

    contents = [
        read_bytes(file) if file.is_file() else None for file in (*target.state_files.values(), *target.patches)
    ]
    fault_places = [(fault.kind, str(fault.file), fault.line) for fault in faults]
    state = str(target.dir), release.version, contents, fault_places, [_stamp(file) for file in sorted(package_files)]
    return ascii(state).encode()


def _owners(bundles: Bundles, tree: Tree) -> dict[str, str]:
    """Maps the ids and package names of the user's rows to the plugins that they belong to."""
    owners = {name: name for name in bundles.listed if not name.startswith(OWN_SCOPE)}
    for row in tree.rows:
        plugin = row.name.layer.bundle or row.id
        if plugin and not row.is_own:
            owners |= {name: plugin for name in (row.id, row.name.value) if isinstance(name, str)}
    return owners


def _installed_manifest(name: str, packages: Packages) -> dict[str, Any]:
    package = packages.find(name, packages.target.dir)
    try:
        return packages.manifest(package) if package else {}
    except Rejected:
        return {}


def _browser_code(bundles: Bundles, packages: Packages) -> Iterator[Path]:
    """Yields the files that the user's plugins run in the page. They are never read, but an edit is a change."""
    for name in bundles.listed:
        package = None if name.startswith(OWN_SCOPE) else packages.find(name, packages.target.dir)
        entry = dig(_installed_manifest(name, packages), "exports", "./client") if package else None
        file = dig(entry, "default") or entry
        if package and isinstance(file, str):
            yield package / file


def _plugins(bundles: Bundles, tree: Tree, packages: Packages) -> Iterator[InstalledPlugin]:
    """Yields the bundles that the user added, whether they are enabled or not, and then the user's own rows."""
    for name in dict.fromkeys([*bundles.listed, *bundles.dependencies]):
        if name in packages.release.survey.bundles or (name.startswith(OWN_SCOPE) and name not in bundles.dependencies):
            continue
        manifest = _installed_manifest(name, packages)
        if name in bundles.listed or dig(manifest, "dsh", "bundle"):
            yield InstalledPlugin(name, str(manifest.get("version", "")), name in bundles.listed, is_bundle=True)
    for row_id, row in tree.by_id.items():
        if not row.name.layer.bundle and not row.group and row_id != COMPANION_ROW:
            is_enabled = row.get("disabled") is not True
            yield InstalledPlugin(row_id, "", is_enabled, is_bundle=False)


def _examine(target: StartTarget, release: Release, held: HeldByHosts) -> Examination:
    packages = Packages(target, release)
    bundles = read_bundles(target, packages)
    faults = [*bundles.faults, *_missing_foundation(target, bundles)]
    layers = [*bundles.layers, *_user_layers(target, faults)]
    tree = Tree(layers)
    faults += row_faults(tree, packages)
    presets = read_presets(tree, packages)
    faults += missing_default(presets, tree, packages)
    faults += home_files.faults(target, release, tree, held)
    distinct = {(fault.kind, fault.file, fault.line, fault.cause): fault for fault in faults}
    worst_first = tuple(sorted(distinct.values(), key=lambda fault: -fault.outcome))
    doubts = tuple(fault for fault in worst_first if fault.is_from_survey and release.is_newer)
    not_loaded = tuple(_not_loaded(bundles, tree, packages))  # This adds to `files_read`, so it comes first.
    packages.files_read.update(list(_browser_code(bundles, packages)))
    bundle_patches = {layer.file for layer in layers if layer.bundle and not layer.own}
    state = _state(target, release, worst_first, packages.files_read | bundle_patches)
    return Examination(
        target=target,
        release=release,
        faults=tuple(fault for fault in worst_first if fault not in doubts),
        doubts=doubts,
        presets=presets,
        plugins=tuple(_plugins(bundles, tree, packages)),
        bundles=tuple(bundles.listed),
        not_loaded=not_loaded,
        unverified=tuple(bundles.unverified),
        fingerprint=hashlib.sha256(state).hexdigest(),
        owners=_owners(bundles, tree),
        code=frozenset(packages.code),
        plugin_files=frozenset(_stamp(file) for file in packages.files_read),
        changed_at=_changed_at(
            [*target.state_files.values(), *target.patches, *packages.files_read, *map(Path, target.dsh[-1:])]
        ),
        surroundings=surroundings(target.home, held),
    )


def examine(target: StartTarget, held: HeldByHosts = NOTHING_HELD) -> Examination:
    """Checks a profile's files. If the release is unknown, each family is tried and the worst answer is returned."""
    release = identify(target.dsh)
    if release:
        return _examine(target, release, held)
    if target.dir.name == DESKTOP_PROFILE:  # The desktop app came after 0.1.
        return _examine(target, Release(FAMILIES[-1]), held)
    newest_first = [_examine(target, Release(family), held) for family in reversed(FAMILIES)]
    worst = max(newest_first, key=lambda examination: examination.outcome)
    differ = len({examination.outcome for examination in newest_first}) > 1
    return replace(worst, releases_differ=differ)
