"""An XDG autostart entry. The user's own file overrides a package's, and desktops switch one off by editing it."""

import configparser
import io
import os
import re
from pathlib import Path

from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system.files import read_bytes, write_atomically

_NAME = Path("autostart", "closeout.desktop")
_GROUP = "Desktop Entry"


def own_entry() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / _NAME


def _packaged() -> Path | None:
    """Returns the entry that a package installed for all users, if there is one."""
    for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep):
        entry = Path(folder) / _NAME
        if entry.is_file():
            return entry
    return None


class _Entry(configparser.RawConfigParser):
    """A parser that keeps the letter case of keys, as desktop entries require."""

    def optionxform(self, optionstr: str) -> str:
        return optionstr


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w./-]+", word):
        return word
    return '"' + re.sub(r'["`$\\]', r"\\\g<0>", word) + '"'


def exec_line(command: list[str]) -> str:
    """Returns the Exec value. As the Desktop Entry Specification requires, words are quoted and then escaped."""
    if "%" in command[0]:  # GLib looks for the program before it turns %% back into %.
        command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
    words = map(_quoted, command)
    return " ".join(words).replace("\\", "\\\\").replace("%", "%%").replace("\n", "\\n")


def write_entry(path: Path, **values: str) -> None:
    entry = _Entry()
    text = io.StringIO()
    entry[_GROUP] = {"Type": "Application", "Name": "Closeout", "Icon": "closeout", "Terminal": "false", **values}
    entry.write(text, space_around_delimiters=False)
    write_atomically(path, os.fsencode(text.getvalue()), private=False)


def location() -> str:
    if own_entry().exists():
        return str(own_entry())
    return str(_packaged() or own_entry())


def install(command: list[str]) -> None:
    write_entry(own_entry(), Exec=exec_line(command), TryExec=command[0].replace("\\", "\\\\"))


def remove() -> None:
    if _packaged():
        write_entry(own_entry(), Hidden="true")
    else:
        own_entry().unlink(missing_ok=True)


def is_installed() -> bool:
    return Path(location()).is_file()


def is_enabled() -> bool:
    entry = _Entry(strict=False, delimiters=("=",))
    try:
        entry.read_string((read_bytes(Path(location())) or b"").decode("utf-8-sig", "replace"))
    except configparser.Error:
        raise Unreadable(msg("{path} is not a valid desktop entry", path=Path(location()))) from None
    values = {key: value.lower() for key, value in entry[_GROUP].items()} if _GROUP in entry else {}
    return "Exec" in values and values.get("Hidden") != "true" and values.get("X-GNOME-Autostart-enabled") != "false"
