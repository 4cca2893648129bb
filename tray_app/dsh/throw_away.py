"""A folder and an environment in which the user's DSH can be started without touching anything of theirs."""

import contextlib
import json
import os
import socket
from collections.abc import Iterator
from pathlib import Path

import psutil

from tray_app.dsh.process_table import REHEARSAL_MARKER
from tray_app.model.assets import RESOURCES
from tray_app.system import private_folders, sandbox

_INHERITED = ("PATH", "PATHEXT", "SYSTEMROOT", "WINDIR", "COMSPEC", "LANG", "LC_ALL", "SHELL", "PROGRAMFILES")
_SERVICES = ("DEEPSEEK_BASE_URL", "DEEPSEEK_SEARCH_BASE_URL", "DEEPSEEK_WEB_API_BASE_URL", "DSH_TELEMETRY_OTLP_URL")


def _end_everything_in(root: Path) -> None:
    """Kills every process whose HOME is this folder. That includes children that left DSH's process tree."""
    since = root.stat().st_mtime - 3600
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.create_time() >= since and process.environ().get("HOME") == str(root):
                process.kill()


def sweep() -> None:
    """Clears up after a Closeout that was killed in the middle of a rehearsal."""
    private_folders.sweep("rehearsal", _end_everything_in)


def throw_away_folder() -> contextlib.AbstractContextManager[Path]:
    return sandbox.temporary_folder("rehearsal", _end_everything_in)


def environment(root: Path, dead_port: int) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP"), str(root)),
        **dict.fromkeys(_SERVICES, f"http://127.0.0.1:{dead_port}"),
        "DSH_HOME": str(root / "home"),
        "DSH_TELEMETRY_DISABLED": "1",
        REHEARSAL_MARKER: str(os.getpid()),
        **_python_user_base(),
    }


def _python_user_base() -> dict[str, str]:
    """Names the real user base, which a `dsh` from `pip install --user` needs to find its own code."""
    import site

    return {"PYTHONUSERBASE": site.getuserbase()} if hasattr(site, "getuserbase") else {}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextlib.contextmanager
def dead_port() -> Iterator[int]:
    """Yields a port that is bound but never listens, so that requests to a model have nowhere to go."""
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        yield dead.getsockname()[1]


def with_probe(root: Path, name: str) -> Path:
    """Writes a patch that loads one of the plugins in resources/rehearsal, and returns the patch's path."""
    probe = root / name
    for script in (RESOURCES / "rehearsal").iterdir():
        (root / script.name).write_bytes(script.read_bytes())
    overlay = root / "probe.yml"
    overlay.write_text(json.dumps([{"insert": [{"id": "closeout-probe", "name": probe.as_uri()}]}]))
    return overlay
