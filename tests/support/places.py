"""Where the tests find real programs and recorded logs, and how they wait."""

import contextlib
import importlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("CLOSEOUT_TOOLS") or ROOT / ".tools")
NODE_TOOLS = TOOLS / "node_modules" / ".bin"
CORPUS = ROOT.parent / "shared" / "corpus"
NEWEST, OLDER = RELEASES = ("0.2.1rc2", "0.1.5rc1")
FROM_NPM = "0.1.0-rc.8"
CLOSEOUT = (sys.executable, "-m", "tray_app.cli")
CONSOLE = (sys.executable, "-m", "tests.support.console")

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, links or terminals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
windows_only = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def need(is_there, what):
    """Skips where something is missing, except in a CI run on Linux, which installs it all."""
    if not is_there:
        (pytest.fail if os.environ.get("CI") and sys.platform == "linux" else pytest.skip)(f"{what} is missing")


def corpus():
    if not CORPUS.is_dir():  # it is kept outside the repository, so hosted runners never have it
        is_due = os.environ.get("CI") and not os.environ.get("GITHUB_ACTIONS")
        (pytest.fail if is_due else pytest.skip)("the recorded logs in ../shared/corpus are missing")
    return CORPUS


def dsh(release=NEWEST):
    program = TOOLS / f"dsh-{release}" / ("node_modules/.bin" if release == FROM_NPM else "bin") / "dsh"
    if sys.platform == "win32":
        if release != NEWEST:
            pytest.skip("only the newest DSH is installed on Windows")
        places = (TOOLS / f"dsh-{release}" / "Scripts", sysconfig.get_path("scripts"))  # the second under Wine
        program = Path(shutil.which("dsh", path=os.pathsep.join(map(str, places))) or program)
    need(program.exists(), f"DSH {release} (scripts/dev.py test installs it)")
    return program


def node():
    """A Node that is new enough for DSH 0.2."""
    found = Path(shutil.which("node", path=TOOLS / "node" / "bin") or program("node"))
    need(subprocess.run([found, "-e", "process.exit(+!process.execve)"]).returncode == 0, "Node 22.15 or later")
    return found


def dsh_as_files(monkeypatch):
    """The entry file of the newest DSH under Node. Its page loads, which no wheel's does."""
    monkeypatch.setenv("PATH", f"{node().parent}{os.pathsep}{os.environ['PATH']}")
    return dsh_entry()


def dsh_entry():
    from tests.support import files_build

    entry = TOOLS / "dsh-files" / files_build.ENTRY
    need(entry.exists(), "DSH as files (scripts/dev.py test builds it)")
    return entry


def node_tool(name):
    found = shutil.which(name, path=NODE_TOOLS)
    need(found, f"{name} (scripts/dev.py test installs it)")
    return found


def bare_environment():
    """A Windows program needs much of its environment to start at all."""
    return dict(os.environ) if sys.platform == "win32" else {"PATH": os.defpath, "LANG": "C.UTF-8"}


def kill_dsh(process):
    """On Windows, `dsh.exe` is a launcher, and the host is a child of its child."""
    with contextlib.suppress(psutil.Error):
        is_launcher = sys.platform == "win32" and process.poll() is None
        for below in psutil.Process(process.pid).children(recursive=True) if is_launcher else ():
            with contextlib.suppress(psutil.Error):
                below.kill()
    process.kill()
    process.wait(10)


def program(name):
    need(shutil.which(name), name)
    return shutil.which(name)


def until(probe, timeout=90 if sys.platform == "win32" else 30):
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(0.02)
    return value


def is_removed(folder):
    """Tries to remove a folder. On Windows it stays for as long as a reader or a watch has anything in it open."""
    shutil.rmtree(folder, ignore_errors=True)
    return not folder.exists()


def tree(folder):
    """Every name and byte below a folder."""
    return {
        path.relative_to(folder).as_posix(): os.readlink(path)
        if path.is_symlink()
        else path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def log_states():
    """The rig's module, with its hard cases. It builds on the recorded logs, and so stays beside them."""
    if sys.platform == "win32":
        pytest.skip("that module writes a path into JSON without escaping its backslashes")
    folder = str(corpus().parent / "rig")
    wrote = sys.dont_write_bytecode
    sys.path.append(folder)
    sys.dont_write_bytecode = True
    try:
        module = importlib.import_module("log_states")
        module.hard_cases = importlib.import_module("hard_cases")
    finally:
        sys.path.remove(folder)
        sys.dont_write_bytecode = wrote
    # One of its states calls this, and it does not define it.
    module.log_plugin_source = lambda log: log.last("user/message")["data"].update(source={"kind": "demo"})
    return module


LOG_OUTCOMES = CORPUS.parent / "rig" / "log_outcomes.json"
LOG_STATES = json.loads(LOG_OUTCOMES.read_bytes())["cases"] if LOG_OUTCOMES.exists() else {"absent": {}}


def stand_in_for(release, folder):
    """A check only needs to know the release, which a wheel's layout tells it."""
    (folder / f"deepseek_harness_runtime_bin-{release}.dist-info").mkdir(parents=True)
    program = folder / "deepseek_harness_runtime" / "runtime" / "dsh"
    program.parent.mkdir(parents=True)
    program.touch()
    return program


@contextlib.contextmanager
def short_folder():
    """For a program that keeps a socket in it, whose path may not exceed about 100 bytes."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder)
