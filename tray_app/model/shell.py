"""Commands as text to paste: for PowerShell on Windows, for a POSIX shell elsewhere."""

import os
import re
import shlex
import sys
from collections.abc import Sequence

from tray_app.model.text import printable


def posix_word(word: str) -> str:
    if printable(word) == word:
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"


def _powershell_character(character: str) -> str:
    """Escapes a character for a string in double quotes. `[char]` can only hold 16 bits."""
    if character.isalnum() or ord(character) >= 0x10000:
        return character
    return f"$([char]{ord(character)})"


def powershell_word(word: str) -> str:
    if re.fullmatch(r"--?[A-Za-z][\w-]*|[A-Za-z_][\w./:\\-]*|[1-9]\d*|0", word, re.ASCII):
        return word
    if printable(word) != word:
        return '"' + "".join(map(_powershell_character, word)) + '"'
    # PowerShell takes the typographic single quotes for quotes as well.
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def powershell_line(command: Sequence[str]) -> str:
    line = " ".join(map(powershell_word, command))
    return f"& {line}" if line[0] in "'\"" else line


def command_line(command: Sequence[str]) -> str:
    return powershell_line(command) if sys.platform == "win32" else " ".join(map(posix_word, command))


def with_variable(name: str, value: str, command: Sequence[str]) -> str:
    """Returns a command line that sets an environment variable and runs the command."""
    if sys.platform == "win32":
        quoted = powershell_word(value)
        literal = quoted if quoted != value else f"'{value}'"
        return f"$env:{name}={literal}; {powershell_line(command)}"
    return f"{name}={posix_word(value)} {command_line(command)}"


def show_file(path: os.PathLike[str]) -> tuple[str, ...]:
    """The command that opens a file or folder for the user."""
    opener = {"win32": "Invoke-Item", "darwin": "open"}.get(sys.platform, "xdg-open")
    return (opener, "-LiteralPath", os.fspath(path)) if sys.platform == "win32" else (opener, os.fspath(path))
