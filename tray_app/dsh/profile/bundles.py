"""The profile's manifest and its list of bundles."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.profile.documents import Mapping, dig, line_of, names_in, read_object, read_patch
from tray_app.dsh.profile.faults import Fault, Rejected, StartOutcome, StartTarget
from tray_app.dsh.profile.packages import OWN_SCOPE, Packages
from tray_app.dsh.profile.release import OwnBundle, Release
from tray_app.model.text import Message, msg

BASE = f"{OWN_SCOPE}dsh-base"
WEB_APP = f"{OWN_SCOPE}dsh-web-app"
TEMPLATES = {
    "web": (BASE, WEB_APP),
    "acp": (BASE, f"{OWN_SCOPE}dsh-acp-app"),
    "headless": (BASE, f"{OWN_SCOPE}dsh-headless"),
    "sdk": (BASE, f"{OWN_SCOPE}dsh-sdk-app"),
    "sdk-minimal": (f"{OWN_SCOPE}dsh-sdk-minimal",),
}
_RETIRED = f"{OWN_SCOPE}dsh-experimental-schedule-bundle"  # 0.2 drops it from the list by itself


class Layer(Struct, frozen=True):
    """One patch file, or one of DSH's own bundles, in the stack from which DSH builds its rows."""

    file: Path
    bundle: str | None = None
    rows: list[Mapping] = []
    own: OwnBundle | None = None


class Bundles(Struct):
    """What a profile's manifest lists, with the layers and the faults that follow from it."""

    listed: list[str] = []
    dependencies: list[str] = []
    layers: list[Layer] = []
    faults: list[Fault] = []
    unverified: list[str] = []  # in DSH's own scope, where the release's contents are not known


def plugin_failure(release: Release) -> StartOutcome:
    """Returns what a failing plugin does to a start of this release."""
    return StartOutcome.FAILS if release.is_strict else StartOutcome.DEGRADED


def file_fault(
    kind: str, error: Rejected, outcome: StartOutcome = StartOutcome.FAILS, fix: Message | None = None
) -> Fault:
    fix = fix or msg("Correct the file, or restore an earlier state.")
    return Fault(kind, outcome, file=error.file, cause=error.cause, fix=fix, line=error.line)


def unmet_requirement(package: Path, packages: Packages) -> Message | None:
    """Returns why DSH would leave this plugin out, or None if it would not.

    From 0.2 on, a plugin that asks for another release is left out, unless the user exempted it.
    """
    manifest = packages.manifest(package)
    version = packages.release.version
    if packages.release.is_strict or version is None:
        return None
    peers = manifest.get("peerDependencies")
    ranges = [dig(peers, name) for name in names_in(peers) if f"{name}-".startswith(f"{OWN_SCOPE}dsh-")]
    if "dsh" in names_in(manifest.get("engines")):
        ranges = [manifest["engines"]["dsh"]]
    unmet = next((str(wanted) for wanted in ranges if not _satisfies(version, wanted)), None)
    if unmet is None:
        return None
    try:
        exemptions = read_object(packages.target.dir / "compatibility.json")
    except Rejected:
        exemptions = None
    exempt = dig(exemptions, f"{manifest.get('name')}@{manifest.get('version')}")
    if isinstance(exempt, list) and version in exempt:
        return None
    return msg("it asks for DSH {wanted}, and this is {version}", wanted=unmet, version=version)


def _satisfies(version: str, wanted: object) -> bool:
    """Whether a version lies in an npm version range."""
    import nodesemver

    if not isinstance(wanted, str) or not wanted.strip():
        return False
    if wanted in ("workspace:^", "workspace:~", "workspace:*"):
        return True
    # npm ends ^0.1.0 below 0.2.0-0, and the library below 0.2.0, which would let 0.2.0-rc.1 in.
    for alternative in wanted.split("||"):
        bounds = nodesemver.valid_range(alternative.strip() or "*", False)
        if bounds and not re.search(r"<\s*\d+\.\d+\.\d", alternative):
            bounds = re.sub(r"<(\d+\.\d+\.\d+)(?![\d-])", r"<\1-0", bounds)
        limits = re.findall(r"([<>=]*)(\d\S*)", bounds or "")
        if bounds and all(nodesemver.cmp(version, relation, limit, False) for relation, limit in limits):
            return True
    return False


def _bundle_layers(name: str, package: Path, packages: Packages) -> Iterator[Layer]:
    manifest_file = package / "package.json"
    declared: Any = dig(packages.manifest(package), "dsh", "bundle", "patch")
    if declared is None:
        raise Rejected(manifest_file, msg("it declares no dsh.bundle, so it is not a bundle"))
    unmet = unmet_requirement(package, packages)
    if unmet:
        raise Rejected(manifest_file, unmet)
    files = declared if isinstance(declared, list) and not packages.release.is_strict else [declared]
    if not all(isinstance(file, str) for file in files):
        raise Rejected(manifest_file, msg("its dsh.bundle.patch has a form that this release does not read"))
    for relative_path in files:
        file = Path(os.path.normpath(f"{package}/{relative_path}"))
        rows = read_patch(file)
        if rows is None:
            raise Rejected(manifest_file, msg("it names the file {path}, which does not exist", path=file))
        yield Layer(file, name, rows)


def _not_installed(name: str, bundles: Bundles, packages: Packages) -> Fault:
    manifest = packages.target.manifest
    link = packages.target.dir / "node_modules" / name
    command: tuple[str, ...] = ()
    if os.path.lexists(link) and not link.exists():
        cause = msg("{name} is a link to a folder that no longer exists", name=name)
        fix = msg("Move the folder back, or disable the plugin.")
    elif name in bundles.dependencies:
        cause = msg("{name} is listed as a bundle but is not installed", name=name)
        command = ("install",)
        fix = msg("Install the profile's packages again, or disable the plugin.")
    else:
        cause = msg("{name} is listed as a bundle but is not installed", name=name)
        fix = msg("Remove it from dsh.profile.bundles.")
    outcome = plugin_failure(packages.release)
    return Fault(
        "bundle-missing", outcome, manifest, cause, fix, line=line_of(manifest, name), plugin=name, command=command
    )


def _add_bundle(name: str, bundles: Bundles, packages: Packages) -> None:
    """Adds one listed bundle's layers to `bundles`, or the fault that keeps it from loading."""
    release = packages.release
    target = packages.target
    own_bundle = release.survey.bundles.get(name)
    if own_bundle:
        bundles.layers.append(Layer(target.manifest, name, own=own_bundle))
        return
    package = packages.in_installation(name) or packages.find(name, target.dir)
    if package is None:
        if packages.host_may_have(name) and not packages.host_has(name) and name not in bundles.dependencies:
            bundles.unverified.append(name)
        else:
            bundles.faults.append(_not_installed(name, bundles, packages))
        return
    try:
        bundles.layers += list(_bundle_layers(name, package, packages))
    except Rejected as error:
        fix = msg("Update or reinstall {name}, or disable it.", name=name)
        fault = file_fault("bundle", error, plugin_failure(release), fix)
        bundles.faults.append(replace(fault, plugin=name))
        return
    try:
        packages.read_dependencies(package)
    except Rejected as error:
        fix = msg("Install the profile's packages again, or disable the plugin.")
        fault = file_fault("dependency", error, StartOutcome.FAILS, fix)
        bundles.faults.append(replace(fault, plugin=name, command=("install", "--force")))


def _without_manifest(target: StartTarget, packages: Packages) -> Bundles:
    """Returns the bundles of a profile that has no manifest. DSH makes one anew if it has a template for it."""
    template = TEMPLATES.get(target.dir.name)
    fix = msg("Restore an earlier state, or add the plugins again.")
    if template is None:
        return Bundles(
            faults=[Fault("manifest-missing", StartOutcome.FAILS, target.manifest, msg("it is missing"), fix)]
        )
    bundles = Bundles(list(template))
    if (target.dir / "node_modules").is_dir():
        cause = msg("it is missing, so DSH would start without the installed plugins")
        bundles.faults.append(Fault("manifest-missing", StartOutcome.DEGRADED, target.manifest, cause, fix))
    for name in template:
        _add_bundle(name, bundles, packages)
    return bundles


def read_bundles(target: StartTarget, packages: Packages) -> Bundles:
    try:
        manifest = read_object(target.manifest)
        if manifest is None:
            return _without_manifest(target, packages)
        listed = dig(manifest, "dsh", "profile", "bundles")
        if not listed or not isinstance(listed, list):
            raise Rejected(target.manifest, msg("it lists no bundles, so nothing would be started"))
        reload = dig(manifest, "dsh", "profile", "patchReload")
        if packages.release.is_strict and reload not in (None, "live", "startup"):
            line = line_of(target.manifest, "patchReload")
            raise Rejected(target.manifest, msg("patchReload must be live or startup"), line)
    except Rejected as error:
        return Bundles(faults=[file_fault("manifest", error)])
    bundles = Bundles([str(name) for name in listed], names_in(manifest.get("dependencies")))
    for name in bundles.listed:
        if name != _RETIRED or packages.release.is_strict:
            _add_bundle(name, bundles, packages)
    return bundles
