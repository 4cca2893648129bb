"""Starts Closeout at login through the user's Run key. Task Manager and Settings keep their own switch beside it."""

import sys

assert sys.platform == "win32"

import contextlib
import subprocess
import winreg

NAME = "Closeout"
RUN = r"Software\Microsoft\Windows\CurrentVersion\Run"
APPROVED = r"Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run"


def _value(key: str) -> object:
    with contextlib.suppress(FileNotFoundError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, key) as opened:
        return winreg.QueryValueEx(opened, NAME)[0]
    return None


def _delete(key: str) -> None:
    with (
        contextlib.suppress(FileNotFoundError),
        winreg.OpenKey(winreg.HKEY_CURRENT_USER, key, 0, winreg.KEY_SET_VALUE) as opened,
    ):
        winreg.DeleteValue(opened, NAME)


def location() -> str:
    return rf"HKEY_CURRENT_USER\{RUN}"


def install(command: list[str]) -> None:
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, RUN) as opened:
        # The type is REG_SZ, so that a % in the path is not expanded.
        winreg.SetValueEx(opened, NAME, 0, winreg.REG_SZ, f'"{command[0]}" {subprocess.list2cmdline(command[1:])}')
    _delete(APPROVED)


def remove() -> None:
    _delete(RUN)
    _delete(APPROVED)


def is_installed() -> bool:
    return _value(RUN) is not None


def is_enabled() -> bool:
    approval = _value(APPROVED)
    is_switched_off = isinstance(approval, bytes) and len(approval) > 0 and approval[0] & 1 == 1
    return is_installed() and not is_switched_off
