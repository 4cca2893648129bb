"""The agent skill, which tells DSH's agent when and how to run the checks."""

import contextlib
import re
from pathlib import Path

from tray_app.model.assets import RESOURCES
from tray_app.model.problems import Refused
from tray_app.model.shell import command_line
from tray_app.model.text import msg
from tray_app.model.views import PartStatus
from tray_app.system import programs
from tray_app.system.files import read_bytes, sweep_drafts, write_atomically

_SIGNATURE = b"<!-- Installed by Closeout."
_COMMAND = b"{{command}}"


def path(home: Path) -> Path:
    return home / "skills" / "closeout" / "SKILL.md"


def _shipped() -> bytes:
    return (RESOURCES / "skill" / "SKILL.md").read_bytes()


def _is_as_shipped(content: bytes) -> bool:
    """Returns whether the skill is the shipped one, ignoring which installation's path it holds."""
    return re.sub(rb"(?m)^(Its full path: ).*$", rb"\1" + _COMMAND, content) == _shipped()


def status(home: Path) -> PartStatus:
    content = read_bytes(path(home)) or b""
    return PartStatus(_SIGNATURE in content, _is_as_shipped(content), path(home))


def _refuse_if_foreign(home: Path) -> None:
    content = read_bytes(path(home))
    if content is not None and _SIGNATURE not in content:
        raise Refused(msg("{path} was not written by Closeout, so it is not changed", path=path(home)))


def _keep_edits(home: Path) -> None:
    """Saves a copy of the skill as SKILL.md.bak if it differs from the shipped one."""
    content = read_bytes(path(home))
    if content is not None and not _is_as_shipped(content):
        write_atomically(path(home).with_name("SKILL.md.bak"), content, private=False)


def install(home: Path) -> None:
    _refuse_if_foreign(home)
    _keep_edits(home)
    command = command_line(programs.own_program("closeout")).encode()
    write_atomically(path(home), _shipped().replace(_COMMAND, b"`" + command + b"`"), private=False)


def remove(home: Path) -> None:
    _refuse_if_foreign(home)
    _keep_edits(home)
    sweep_drafts(path(home).parent)
    path(home).unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # The folders stay if anything else is in them.
        path(home).parent.rmdir()
        path(home).parent.parent.rmdir()
