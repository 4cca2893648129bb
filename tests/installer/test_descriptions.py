"""What can be checked of the macOS build without a Mac."""

import plistlib
import subprocess
from pathlib import Path

from installer import icons, notices
from installer.macos import bundle, package
from tests.support import places


def test_the_app_lives_in_the_menu_bar_and_starts_the_tray():
    description = plistlib.loads(plistlib.dumps(bundle.description()))
    assert (description["LSUIElement"], description["LSBackgroundOnly"], description["CFBundleExecutable"]) == (
        True,
        False,
        "closeout-tray",
    )


def test_signing_and_notarising_apply_only_with_credentials():
    def tools(**environment):
        return [command[0] for command in package.commands(Path("a.app"), Path("s"), Path("a.dmg"), environment)]

    assert tools() == tools(CLOSEOUT_NOTARY_PROFILE="p") == ["ditto", "ln", "hdiutil"]
    assert tools(CLOSEOUT_SIGN_IDENTITY="i", CLOSEOUT_NOTARY_PROFILE="p") == [
        "codesign",
        "ditto",
        "ln",
        "hdiutil",
        "codesign",
        "xcrun",
        "xcrun",
    ]


@places.linux_only
def test_the_icons_are_well_formed(tmp_path):
    (tmp_path / "a.ico").write_bytes(icons.ico())
    assert (
        subprocess.check_output([places.program("identify"), "-format", "%w ", tmp_path / "a.ico"]).split()
        == b"16 24 32 48 64 256".split()
    )
    icns = icons.icns()
    assert icns[:4] == b"icns"
    assert int.from_bytes(icns[4:8]) == len(icns)


def test_qts_notices_are_gathered(tmp_path):
    names = {path.name for path in notices.gather(tmp_path / "notices").iterdir()}
    assert {"LGPL-3.txt", "GPL-3.txt", "psutil-LICENSE", "Closeout-LICENSE.txt"} <= names
    assert "Qt 6." in (tmp_path / "notices" / "README.txt").read_text("utf-8")
