"""The .dmg. $CLOSEOUT_SIGN_IDENTITY signs it, and $CLOSEOUT_NOTARY_PROFILE (a keychain profile) notarises it."""

import os
import platform
import plistlib
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from installer import DIST
from tray_app import __version__


def commands(app: Path, stage: Path, image: Path, environment: Mapping[str, str]) -> Iterator[list[str | Path]]:
    identity = environment.get("CLOSEOUT_SIGN_IDENTITY")
    notary = environment.get("CLOSEOUT_NOTARY_PROFILE")
    if identity:
        hardened: list[str | Path] = ["--options", "runtime", "--entitlements", stage.with_name("entitlements.plist")]
        yield ["codesign", "--force", "--deep", "--timestamp", *hardened, "--sign", identity, app]
    yield ["ditto", app, stage / app.name]
    yield ["ln", "-s", "/Applications", stage / "Applications"]
    yield ["hdiutil", "create", "-ov", "-volname", "Closeout", "-format", "ULFO", "-srcfolder", stage, image]
    if identity:
        yield ["codesign", "--timestamp", "--sign", identity, image]
    if identity and notary:
        yield ["xcrun", "notarytool", "submit", image, "--keychain-profile", notary, "--wait"]
        yield ["xcrun", "stapler", "staple", image]


def build(frozen: Path) -> list[Path]:
    image = DIST / f"closeout-{__version__}-{platform.machine()}.dmg"
    stage = frozen / "image"
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir()
    (frozen / "entitlements.plist").write_bytes(plistlib.dumps({"com.apple.security.automation.apple-events": True}))
    for command in commands(frozen / "Closeout.app", stage, image, os.environ):
        subprocess.run(command, check=True)
    return [image]
