"""Sets up a checkout and runs it. Needs only Python 3.11 or later.

python scripts/dev.py tray           run the tray
python scripts/dev.py demo           run it on a throw-away home, where real DSH has played a day
python scripts/dev.py test [ARGS]    run the tests; ARGS go to pytest
python scripts/dev.py test --quick   those that need no DSH or desktop
python scripts/dev.py journeys       run the long end-to-end tests, such as a whole week
python scripts/dev.py slow [ARGS]    run the other end-to-end tests, and those that build packages
python scripts/dev.py windows [ARGS] run the tests as Windows programs, under Wine
python scripts/dev.py lint           ruff, mypy for each system, import-linter, and the companion's checks
python scripts/dev.py bench [ARGS]   run the benchmarks
python scripts/dev.py build          build this system's installer into dist/
python scripts/dev.py translations   bring the Chinese catalogue up to date with the source
python scripts/dev.py findings       write docs/findings.md from the declared kinds
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
TOOLS = ROOT / ".tools"
BIN = "Scripts" if os.name == "nt" else "bin"
PYTHON = VENV / BIN / "python"

QT_LIBRARIES = """libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon-x11-0 libxcb-cursor0
    libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-render-util0 libxcb-shape0 libxcb-xkb1 fonts-dejavu-core
    fonts-wqy-microhei git"""
TEST_DESKTOP = """xvfb xauth xdotool x11-utils openbox xfce4-panel trayer dunst imagemagick dbus-daemon dbus-bin
    libglib2.0-bin bubblewrap git-lfs openssh-client tmux chromium"""
FOR_WINE = "bubblewrap make binutils gcc-mingw-w64-x86-64-win32 libz-mingw-w64-dev nsis"
MARKS = {"test": "not slow and not long", "journeys": "long and not slow", "slow": "slow"}
DSH_RELEASES = ("0.2.1rc2", "0.1.5rc1")
DSH_FROM_NPM = "0.1.0-rc.8"
NODE_TOOLS = (
    "@deepseek-ai/dsh-host-directory-picker@0.1.0-rc.8",  # DSH's page needs it, and the wheel lacks it.
    "pnpm@10.17.0",
    "pm2@6.0.8",
    "verdaccio@6.1.6",
    "typescript@5.9.3",
    "@types/node@22",
    "@biomejs/biome@2.2.4",
)


def run(*command: object) -> None:
    code = subprocess.run([str(word) for word in command], cwd=ROOT).returncode
    if code:
        sys.exit(code)


def debian_packages(names: str) -> None:
    if not shutil.which("apt-get"):
        return
    listing = subprocess.run(
        ["dpkg-query", "-Wf", "${Status} ${Package} ${Provides}\n"], capture_output=True, text=True
    )
    present = {
        word
        for line in listing.stdout.splitlines()
        if " ok installed" in line
        for word in line.replace(",", "").split()
    }
    missing = [name for name in names.split() if name not in present]
    if missing:
        apt = [*([] if os.geteuid() == 0 else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"]
        run(*apt, "update")
        run(*apt, "install", "-y", "--no-install-recommends", *missing)


def once(stamp: Path, inputs: object, *command: object) -> None:
    """Runs the command unless it already succeeded for these inputs."""
    digest = hashlib.sha256(repr((inputs, command)).encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        run(*command)
        stamp.write_text(digest)


def pip_install(environment: Path, name: str, *arguments: str, inputs: object = None) -> None:
    if not list((environment / BIN).glob("pip*")):
        if subprocess.run([sys.executable, "-c", "import ensurepip"], capture_output=True).returncode:
            debian_packages(f"python{sys.version_info.major}.{sys.version_info.minor}-venv")
        print(f"Setting up {environment.relative_to(ROOT)}, which takes a minute the first time.", flush=True)
        venv.create(environment, with_pip=True)
    once(environment / f".{name}", inputs, environment / BIN / "python", "-m", "pip", "install", "-q", *arguments)


def project(extras: str = "") -> None:
    debian_packages(QT_LIBRARIES)
    inputs = [path.read_bytes() for path in (ROOT / "pyproject.toml", *ROOT.glob("resources/locale/*/*/*.po"))]
    pip_install(VENV, f"project{extras}", "-e", f".[{extras}]" if extras else ".", inputs=inputs)


def node_tools() -> None:
    if not shutil.which("npm"):
        debian_packages("nodejs npm")
    npm = shutil.which("npm") or sys.exit("The tests need Node.js with npm.")
    TOOLS.mkdir(exist_ok=True)
    once(
        TOOLS / ".node",
        None,
        npm,
        "install",
        "--prefix",
        TOOLS,
        "--no-audit",
        "--no-fund",
        "--legacy-peer-deps",
        "--loglevel=error",
        *NODE_TOOLS,
    )


def newer_node() -> str | None:
    """Puts a Node that can run DSH first on PATH, and returns it. Returns None if there is none to be had."""
    if subprocess.run(["node", "-e", "process.exit(+!process.execve)"]).returncode:  # older than 22.15
        mamba = shutil.which("micromamba")
        if not mamba:
            return None
        once(
            TOOLS / ".newer-node", None, mamba, "create", "-qy", "-p", TOOLS / "node", "-c", "conda-forge", "nodejs=24"
        )
        os.environ["PATH"] = f"{TOOLS / 'node' / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return shutil.which("node")


def test_tools() -> None:
    project("dev")
    debian_packages(TEST_DESKTOP)
    node_tools()
    for release in DSH_RELEASES[:1] if os.name == "nt" else DSH_RELEASES:
        pip_install(TOOLS / f"dsh-{release}", "dsh", f"deepseek-harness-sdk=={release}")
    if newer_node():
        wheel = TOOLS / f"dsh-{DSH_RELEASES[0]}" / BIN / "dsh"
        run(PYTHON, "tests/support/files_build.py", wheel, TOOLS / "dsh-files")


def dsh_from_npm() -> None:
    """With pnpm, since npm takes longer than a quarter of an hour over its peer dependencies."""
    if not newer_node():
        sys.exit("DSH from npm needs Node 22.15 or later, or micromamba.")
    folder = TOOLS / f"dsh-{DSH_FROM_NPM}"
    folder.mkdir(exist_ok=True)
    if not (folder / "package.json").exists():
        (folder / "package.json").write_text("{}")
    # With its dependencies as they were then: it does not start with later ones that it allows.
    layout = [
        f"--config.{it}"
        for it in ("node-linker=hoisted", "dangerously-allow-all-builds=true", "resolution-mode=time-based")
    ]
    pnpm = TOOLS / "node_modules" / "pnpm" / "bin" / "pnpm.cjs"
    once(folder / ".dsh", None, "node", pnpm, "--dir", folder, "add", *layout, f"@deepseek-ai/dsh@{DSH_FROM_NPM}")


def windows(*arguments: str) -> None:
    """Wine's folder is outside the checkout, since its drive Z: is a link to the whole disk."""
    folder = Path(os.environ.get("CLOSEOUT_WINE") or Path(tempfile.gettempdir(), "closeout-wine"))
    wine = ("bash", "tests/support/wine.sh", folder)
    project("dev")
    debian_packages(f"{TEST_DESKTOP} {FOR_WINE}")
    node_tools()
    folder.mkdir(exist_ok=True)
    once(folder / ".setup", None, *wine, "setup")
    once(folder / ".packages", (ROOT / "pyproject.toml").read_bytes(), *wine, "packages")
    once(folder / ".node", NODE_TOOLS, *wine, "node")
    os.environ.setdefault("WINE_TIMEOUT", "7200")
    # Wine cannot resolve a path of more than 260 characters, so the tests' folder is a short one.
    options = ("-m", "not slow", "-p", "no:cacheprovider", "--basetemp", r"C:\users\王 小明\t")
    pytest = ("bash", "tests/support/desktop.sh", "xembed", *wine, "run", "python", "-m", "pytest", *options)
    # Under Wine a program starts so slowly that recording keeps its time limits only on an idle machine.
    selections = [arguments] if arguments else [("-n", "auto", "--ignore", "tests/end_to_end"), ("tests/end_to_end",)]
    try:
        for selection in selections:
            run(*pytest, *selection)
    finally:
        run(*wine, "stop")


def lint() -> None:
    project("dev")
    node_tools()
    run(PYTHON, "-m", "ruff", "check", ".")
    run(PYTHON, "-m", "ruff", "format", "--check", ".")
    for platform in ("linux", "darwin", "win32"):
        run(PYTHON, "-m", "mypy", "--platform", platform)
    run(VENV / BIN / "lint-imports")
    modules = TOOLS / "node_modules"
    plugins = sorted(ROOT.glob("resources/**/*.mjs"))
    run("node", modules / "@biomejs/biome/bin/biome", "lint", "--error-on-warnings", *plugins)
    checks = ("--noEmit", "--strict", "--checkJs", "--skipLibCheck", "--module", "nodenext", "--target", "es2024")
    run("node", modules / "typescript/bin/tsc", *checks, "--typeRoots", modules / "@types", *plugins)


def main(task: str = "", *arguments: str) -> None:
    if task == "tray":
        project()
        run(PYTHON, "-m", "tray_app.ui", *arguments)
    elif task == "demo":
        project("dev")
        pip_install(TOOLS / f"dsh-{DSH_RELEASES[0]}", "dsh", f"deepseek-harness-sdk=={DSH_RELEASES[0]}")
        run(PYTHON, "-m", "scripts.demo")
    elif task == "test" and "--quick" in arguments:
        project("dev")
        if not shutil.which("node"):
            debian_packages("nodejs")
        quick = ("-m", "not slow and not thorough", "--ignore", "tests/end_to_end")
        run(PYTHON, "-m", "pytest", "-n", "auto", *quick, *(word for word in arguments if word != "--quick"))
    elif task in MARKS:
        test_tools()
        if task == "slow":
            project("build")
            debian_packages("binutils xfce4-session sway grim wtype podman runc busybox-static")
            dsh_from_npm()
        selection = ("-m", MARKS[task])
        run(PYTHON, "-m", "pytest", "-n", "auto", "--dist", "loadgroup", "--durations=10", *selection, *arguments)
    elif task == "windows":
        windows(*arguments)
    elif task == "lint":
        lint()
    elif task == "bench":
        test_tools()

        debian_packages("time")
        run(PYTHON, "-m", "benchmarks", *arguments)
    elif task == "build":
        project("build")
        debian_packages("binutils")
        run(PYTHON, "-m", "installer", *arguments)
    elif task in ("translations", "findings"):
        project("dev")
        run(PYTHON, "-m", f"scripts.{task}")
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
