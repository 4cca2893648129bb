# PyInstaller's description of the build: two programs that share one set of libraries.
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(SPECPATH).parent))

from installer import HERE, ROOT, icons, notices
from installer.macos import bundle

# The command and the tray both import their rarer parts by name.
MODULES = ["tray_app.cli.__main__"] + [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in (ROOT / "tray_app").rglob("[!_]*.py")]
UNUSED = ["tkinter", "unittest", "pydoc", "setuptools", "pygments", "markdown_it", "ssl", "PySide6.QtNetwork"]
if sys.platform != "linux":
    UNUSED.append("PySide6.QtDBus")
UNUSED_QT = re.compile(
    r"opengl32sw|d3dcompiler|[/\\]translations[/\\]|Qt6?(Network|Qml|Quick|Pdf|VirtualKeyboard|EglF[Ss])|_cffi\.|libq(gtk3|vnc|eglfs|linuxfb|vkkhr)"
    r"|plugins[/\\](tls|networkinformation|generic|imageformats|iconengines|egldeviceintegrations)|qdirect2d|qminimal"
)
# From the system: what Python needs, and the X11 helpers that many desktops lack.
BUNDLED_ON_LINUX = ["libpython*", "libffi*", "libsqlite3*", "libcrypto*", "libxcb-[ciru]*", "libxcb-keysyms*", "libxcb-xkb*", "libxkbcommon*"]

work = Path(workpath)
icon = str(icons.for_this_system(work))


def program(name, script, modules, **options):
    analysis = Analysis([str(HERE / script)], pathex=[str(ROOT)], hiddenimports=modules, excludes=UNUSED)
    if sys.platform == "linux":
        analysis.exclude_system_libraries(BUNDLED_ON_LINUX)
    executable = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name=name, icon=icon, **options)
    return [executable, [entry for entry in analysis.binaries + analysis.datas if not UNUSED_QT.search(f"/{entry[0]}")]]


collected = COLLECT(
    *program("closeout", "run_command.py", [name for name in MODULES if ".ui." not in name], console=True),
    *program("closeout-tray", "run_tray.py", [name for name in MODULES if ".cli." not in name], console=False),
    Tree(str(ROOT / "resources"), "tray_app/resources", excludes=["*.po"]),
    [(str(stub.relative_to(ROOT)), str(stub), "DATA") for stub in ROOT.glob("tray_app/features/*/__init__.pyi")],
    Tree(str(notices.gather(work / "notices")), "notices"),
    name="closeout",
)
if sys.platform == "darwin":
    BUNDLE(collected, name="Closeout.app", icon=icon, bundle_identifier=bundle.IDENTIFIER, info_plist=bundle.description())
