"""python -m installer [freeze | windows]

With no argument, freezes Closeout and packages it for this system. `freeze` stops after the first step, and
`windows` does only the second, which lets a build that was frozen under Wine be packaged on Linux.
"""

import importlib
import subprocess
import sys

from installer import DIST, HERE, WORK

SYSTEMS = {"win32": "windows", "darwin": "macos", "linux": "linux"}


def main(step: str = "") -> None:
    if step not in ("", "freeze", "windows"):
        sys.exit(__doc__)
    system = step if step == "windows" else SYSTEMS[sys.platform]
    if step != "windows":
        options = ("--noconfirm", "--log-level=WARN", f"--distpath={WORK / system}", f"--workpath={WORK / system}-work")
        subprocess.run([sys.executable, "-m", "PyInstaller", *options, HERE / "closeout.spec"], check=True)
    if step != "freeze":
        DIST.mkdir(exist_ok=True)
        for package in importlib.import_module(f"installer.{system}.package").build(WORK / system):
            print(f"{package} ({package.stat().st_size / 1e6:.1f} MB)")


main(*sys.argv[1:])
