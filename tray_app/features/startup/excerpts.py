"""Shows parts of a profile's files to their user. These files may hold keys, so whatever could be one is masked."""

import difflib
import re
from collections.abc import Iterator

from tray_app.dsh.profile.faults import Fault, StartTarget
from tray_app.engine.jobs import attempt
from tray_app.features.startup.switching import Files
from tray_app.model.secrets import mask_prose
from tray_app.model.text import printable, shortened
from tray_app.system.files import read_bytes

_SHOWN_FILES = ("package.json", "cordis.patch.yml")
_MAX_DIFF_LINES = 400
_SECRET_VALUE = re.compile(r"((?:key|token|secret|pass|auth|credential|cookie)[\w\"'-]*\s*[:=]\s*)\S.*", re.IGNORECASE)
_RANDOM_WORD = re.compile(r"(?=[\w+=-]*\d)(?=[\w+=-]*[A-Za-z])[\w+=-]{20,}", re.ASCII)
# A line without any of these is a part of a longer text, and the name of its setting is on another line.
_HAS_STRUCTURE = re.compile(r"""^\s*($|#|[\[\]{}],?\s*$|-?\s*["']?[\w@/.-]+["']?\s*:(\s|$)|"[\w@/.-]+",?\s*$)""")


def _masked(line: str) -> str:
    line = line[:500]
    if not _HAS_STRUCTURE.match(line):
        return re.sub(r"\w{4,}", "***", printable(line))
    return shortened(printable(_RANDOM_WORD.sub("***", _SECRET_VALUE.sub(r"\1***", mask_prose(line)))), 200)


def _lines(content: bytes | None) -> list[str]:
    return (content or b"").decode(errors="replace").splitlines()


def faulty_line(fault: Fault) -> str:
    """Returns the line that a fault points to, with its number. A parser often blames the end of the file."""
    if fault.line is None or fault.file.name not in _SHOWN_FILES:
        return ""
    lines = _lines(attempt(lambda: read_bytes(fault.file), None))
    number = min(fault.line, len(lines))
    return f"{number}: {_masked(lines[number - 1])}" if number else ""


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
