"""Shows parts of a profile's files to their user. These files may hold keys, so whatever could be one is masked."""

import difflib
import re
from collections.abc import Iterator

from tray_app.dsh.profile.faults import Fault, StartTarget
from tray_app.engine.jobs import attempt
from tray_app.features.startup.switching import Files
from tray_app.model.secrets import mask_prose
from tray_app.model.text import printable
from tray_app.system.files import read_bytes

_SHOWN_FILES = ("package.json", "cordis.patch.yml")
_MAX_DIFF_LINES = 400
_SETTING = re.compile(r"""(\s*-?\s*\{?["']?([\w@/.-]+)["']?\s*:)(\s.*|$)""")
_HARMLESS_SETTINGS = ("id", "name", "disabled", "host", "port", "default", "selectedDefault")
_WORD = re.compile(r"""[^\s,\[\]{}"']+""")
# YAML's own signs, truth values, versions, and the names of DSH's packages and plugins.
_HARMLESS_WORD = re.compile(r"[-#:|>]|true|false|null|[~^]?\d+\.\d+\.\d+[\w.-]{0,8}|(@[\w.-]+/)?dsh-[a-z-]+")


def _masked(line: str) -> str:
    """Shows the line's structure and the name of its setting. A value is only shown if it is known to be harmless."""
    line = printable(line[:200].expandtabs(4))
    setting = _SETTING.fullmatch(line)
    key, name, value = setting.groups() if setting else ("", "", line)
    if name in _HARMLESS_SETTINGS and len(value.split()) == 1:
        return mask_prose(line)
    return key + _WORD.sub(lambda word: word[0] if _HARMLESS_WORD.fullmatch(word[0]) else "***", value)


def _lines(content: bytes | None) -> list[str]:
    return (content or b"").decode(errors="replace").splitlines()


def faulty_line(fault: Fault) -> str:
    """Returns the line that a fault points to. A parser often blames the end of the file."""
    if fault.line is None or fault.file.name not in _SHOWN_FILES:
        return ""
    lines = _lines(attempt(lambda: read_bytes(fault.file), None))
    number = min(fault.line, len(lines))
    return _masked(lines[number - 1]) if number else ""


def _file_diff(name: str, old: bytes | None, new: bytes | None) -> Iterator[str]:
    yield name
    for line in list(difflib.unified_diff(_lines(old), _lines(new), lineterm="", n=1))[2:_MAX_DIFF_LINES]:
        yield line if line.startswith("@@") else line[0] + _masked(line[1:])


def restore_diff(target: StartTarget, present: Files, wanted: Files) -> str:
    lines: list[str] = []
    for name, path in target.state_files.items():
        if path.name in _SHOWN_FILES and present[name] != wanted[name]:
            lines += _file_diff(name, present[name], wanted[name])
    return "\n".join(lines)
