"""Puts the installation's folder on the user's PATH, or takes it off, and leaves the rest as it is."""

import sys

assert sys.platform == "win32"

import ctypes
import os
import winreg


def change(add: bool) -> None:
    folder = os.path.dirname(sys.executable)
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        try:
            value, kind = winreg.QueryValueEx(key, "Path")
        except FileNotFoundError:
            value = ""
            kind = winreg.REG_EXPAND_SZ
        others = [entry for entry in value.split(";") if value and os.path.normcase(entry) != os.path.normcase(folder)]
        entries = [*others, folder] if add else others
        if entries:
            winreg.SetValueEx(key, "Path", 0, kind, ";".join(entries))
        elif value:
            winreg.DeleteValue(key, "Path")
    everyone = 0xFFFF
    setting_changed = 0x1A
    unless_hung = 2
    ctypes.WinDLL("user32").SendMessageTimeoutW(everyone, setting_changed, 0, "Environment", unless_hung, 2000, None)
