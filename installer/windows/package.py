"""The per-user NSIS installer."""

import os
import shutil
import subprocess
from pathlib import Path

from installer import DIST
from tray_app import __version__


def build(frozen: Path) -> list[Path]:
    installer = DIST / f"closeout-{__version__}-setup.exe"
    makensis = shutil.which("makensis") or os.path.expandvars(r"%ProgramFiles(x86)%\NSIS\makensis.exe")
    icon = frozen.with_name("windows-work") / "closeout" / "closeout.ico"
    values = {"VERSION": __version__, "SOURCE": frozen / "closeout", "OUTPUT": installer, "ICON": icon}
    defines = [f"-D{name}={value}" for name, value in values.items()]
    # Debian's NSIS can make a 64-bit installer, which 64-bit-only Wine needs; the Windows release cannot.
    target = "x86-unicode" if os.name == "nt" else "amd64-unicode"
    subprocess.run(
        [
            makensis,
            "-V2",
            "-INPUTCHARSET",
            "UTF8",
            f"-XTarget {target}",
            *defines,
            Path(__file__).with_name("closeout.nsi"),
        ],
        check=True,
    )
    return [installer]
