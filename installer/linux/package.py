"""The .deb, and the tarball with its per-user installer."""

import platform
import shutil
import subprocess
import tarfile
from pathlib import Path

from installer import DIST, ROOT
from tray_app import __version__

HERE = Path(__file__).parent
ICON = ROOT / "resources" / "icons" / "closeout.svg"
CONTROL = """\
Package: closeout
Version: {version}
Architecture: {architecture}
Maintainer: The Closeout project
Section: devel
Priority: optional
Depends: libc6 (>= {libc}), libstdc++6, zlib1g, libegl1, libgl1, libglib2.0-0, libdbus-1-3, libfontconfig1,
 libx11-xcb1, libxcb-shape0, libxcb-shm0, libxcb-sync1, libxcb-xfixes0, libzstd1
Recommends: git
Description: check what would be lost before quitting DeepSeek Harness
 A tray app and a command that say what a quit would interrupt, what it would
 leave running, and whether DeepSeek Harness will start again.
"""


def _put(path: Path, content: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, "utf-8")
    path.chmod(mode)


def _deb(frozen: Path) -> Path:
    root = frozen / "deb"
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(frozen / "closeout", root / "opt" / "closeout", symlinks=True)
    (root / "usr" / "bin").mkdir(parents=True)
    for name, program in {"closeout": "closeout", "dsh-closeout": "closeout", "closeout-tray": "closeout-tray"}.items():
        (root / "usr" / "bin" / name).symlink_to(f"/opt/closeout/{program}")
    entry = (HERE / "closeout.desktop").read_text("utf-8")
    _put(root / "usr/share/applications/closeout.desktop", entry)
    # Not a conffile, so that removing the package removes it. Users switch it off in their own folder.
    _put(root / "etc/xdg/autostart/closeout.desktop", entry.replace("Exec=closeout-tray", "Exec=closeout-tray --login"))
    _put(root / "usr/share/icons/hicolor/scalable/apps/closeout.svg", ICON.read_text())
    _put(
        root / "usr/share/doc/closeout/copyright", (frozen / "closeout/_internal/notices/README.txt").read_text("utf-8")
    )
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    _put(
        root / "DEBIAN/control",
        CONTROL.format(version=__version__, architecture=architecture, libc=platform.libc_ver()[1]),
    )
    _put(root / "DEBIAN/prerm", (HERE / "prerm").read_text(), 0o755)
    package = DIST / f"closeout_{__version__}_{architecture}.deb"
    subprocess.run(["dpkg-deb", "--root-owner-group", "-Zxz", "-z3", "--build", root, package], check=True)
    return package


def _tarball(frozen: Path) -> Path:
    name = f"closeout-{__version__}-linux-{platform.machine()}"
    with tarfile.open(DIST / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        for path in (*(frozen / "closeout").iterdir(), HERE / "install.sh", HERE / "closeout.desktop", ICON):
            archive.add(path, f"{name}/{path.name}")
    return DIST / f"{name}.tar.gz"


def build(frozen: Path) -> list[Path]:
    return [_tarball(frozen), *([_deb(frozen)] if shutil.which("dpkg-deb") else [])]
