"""DSH's official desktop app: where its own `dsh` command is, and how to run that."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from tray_app.engine.jobs import Job
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg
from tray_app.system import programs

_NAME = "DeepSeek Harness"
_ENTRY = "app.asar/dsh/node_modules/@deepseek-ai/dsh-desktop-host/lib/cli.js"
_USUAL_PLACES = {
    "win32": (rf"%LOCALAPPDATA%\Programs\{_NAME}\{_NAME}.exe", rf"%ProgramFiles%\{_NAME}\{_NAME}.exe"),
    "darwin": tuple(f"{folder}/{_NAME}.app/Contents/MacOS/{_NAME}" for folder in ("/Applications", "~/Applications")),
}


class DesktopApp(Struct, frozen=True):
    executable: Path

    @property
    def resources(self) -> Path:
        folder = self.executable.parent
        return folder.with_name("Resources") if folder.name == "MacOS" else folder / "resources"

    @property
    def launcher(self) -> Path:
        """The script that the app offers as its `dsh` command."""
        name = "dsh.cmd" if self.executable.suffix.lower() == ".exe" else "dsh"
        return self.resources / "runtime" / "cli" / "bin" / name


def app_with_executable(executable: str | Path) -> DesktopApp | None:
    app = DesktopApp(Path(executable))
    return app if app.executable.stem.lower() == _NAME.lower() and os.path.isfile(app.launcher) else None


def app_with_launcher(launcher: str | Path) -> DesktopApp | None:
    path = Path(os.path.realpath(launcher))
    if path.stem != "dsh" or path.parts[-4:-1] != ("runtime", "cli", "bin"):
        return None
    folder = path.parents[3].parent
    candidates = (folder / f"{_NAME}.exe", folder / "MacOS" / _NAME, folder / _NAME)
    return next((DesktopApp(executable) for executable in candidates if os.path.isfile(executable)), None)


def installed_app() -> DesktopApp | None:
    """Looks for an app that Closeout has never seen running: behind the `dsh` on PATH, and where it installs itself."""
    on_path = programs.find("dsh")
    apps = [app_with_launcher(on_path)] if on_path else []
    for place in _USUAL_PLACES.get(sys.platform, ()):
        apps.append(app_with_executable(os.path.expandvars(os.path.expanduser(place))))
    return next(filter(None, apps), None)


def open_app(command: Sequence[str]) -> None:
    """Starts the app that has this `dsh` command, or raises its window. Other apps also claim `dsh://` links."""
    app = (app_with_launcher(command[0]) if command else None) or installed_app()
    if app is None:
        raise Unreadable(msg("the desktop app was not found"))
    words = ["/usr/bin/open", str(app.executable.parents[2])] if sys.platform == "darwin" else [str(app.executable)]
    environment = programs.login_environment()
    environment.pop("ELECTRON_RUN_AS_NODE", None)
    child = programs.start(
        words, cwd=Path.home(), env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    Job("reap", child.wait)


def start_dsh(command: Sequence[str], env: Mapping[str, str], **options: Any) -> "subprocess.Popen[bytes]":
    """Starts any DSH.

    The app's launcher is not run, since cmd.exe would take `&` and `%` in a path as its own. This does the same as it.
    """
    app = app_with_launcher(command[0])
    if app:
        command = [str(app.executable), "--expose-internals", str(app.resources / _ENTRY), *command[1:]]
        env = {**env, "ELECTRON_RUN_AS_NODE": "1"}  # Without this, the executable opens the app's window.
    return programs.start(command, env=env, **options)


def run_dsh(command: Sequence[str], timeout: float, env: Mapping[str, str], **options: Any) -> programs.Finished:
    """Runs a short command of any DSH, with these variables added to Closeout's environment."""
    cancel = options.pop("cancel", None)
    child = start_dsh(command, {**os.environ, **env}, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
    return programs.finish(child, "dsh", timeout, cancel)


def how_to_quit() -> Message:
    if sys.platform == "darwin":
        return msg("Quit DeepSeek Harness with ⌘Q in its window, and confirm if it asks.")
    return msg(
        "Quit DeepSeek Harness: right-click its icon in the tray, and choose Quit. Closing its window is not enough."
    )
