"""Starting the tray at login, for this user alone."""

import sys
from pathlib import Path

from tray_app.model.views import AutostartStatus
from tray_app.system import programs

if sys.platform == "win32":
    from tray_app.system import login_windows as _login
elif sys.platform == "darwin":
    from tray_app.system import login_macos as _login
else:
    from tray_app.system import login_linux as _login


def tray_command() -> list[str]:
    return [*programs.own_program("closeout-tray"), "--login"]


def own_files() -> tuple[Path, ...]:
    """Returns the files of the login entry. On Windows there are none, because the entry is in the registry."""
    if sys.platform == "linux":
        return (_login.own_entry(),)
    return () if sys.platform == "win32" else (Path(_login.location()),)


def install() -> None:
    _login.install(tray_command())


def remove() -> None:
    _login.remove()


def forget() -> None:
    """Removes every trace for an uninstall, including the file that switches off an entry from a system package."""
    remove()
    if sys.platform == "linux":
        _login.own_entry().unlink(missing_ok=True)


def is_enabled() -> bool:
    """Returns whether the tray starts at login. It does not if the system's own settings have switched it off."""
    return _login.is_enabled()


def status() -> AutostartStatus:
    return AutostartStatus(is_enabled(), _login.is_installed(), _login.location())
