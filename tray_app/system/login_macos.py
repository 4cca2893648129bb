"""Starts Closeout at login on macOS with a LaunchAgent. It has no KeepAlive, so that "Quit Closeout" stays quit."""

import contextlib
import os
import plistlib
import re
from pathlib import Path
from xml.parsers.expat import ExpatError

from tray_app.model.problems import Refused, Unreadable
from tray_app.model.text import msg
from tray_app.system import programs
from tray_app.system.files import read_bytes, write_atomically

LABEL = "app.closeout.tray"


def location() -> str:
    return str(Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist")


def _launchctl(verb: str, target: str = "") -> str:
    with contextlib.suppress(Unreadable):
        program = programs.find("launchctl")
        if program and hasattr(os, "getuid"):
            return programs.run([program, verb, f"gui/{os.getuid()}{target}"], timeout=10).output
    return ""


def _is_in_temporary_place(program: str) -> bool:
    """Whether the program lies in a place that will be gone at the next login.

    That is a mounted image, which is read-only unlike a second disk, or the temporary copy from which macOS runs a
    download that was not moved.
    """
    is_in_image = program.startswith("/Volumes/") and not os.access(os.path.dirname(program), os.W_OK)
    return is_in_image or "/AppTranslocation/" in program


def install(command: list[str]) -> None:
    if _is_in_temporary_place(command[0]):
        raise Refused(
            msg("Closeout runs from a place that will be gone at the next login; move it to Applications first")
        )
    agent = {
        "Label": LABEL,
        "ProgramArguments": command,
        "RunAtLoad": True,
        "LimitLoadToSessionType": "Aqua",
        "ProcessType": "Interactive",
        "AbandonProcessGroup": True,  # A DSH that was started from the tray must outlive it.
        "AssociatedBundleIdentifiers": [LABEL],
    }
    write_atomically(Path(location()), plistlib.dumps(agent), private=False)
    _launchctl("enable", f"/{LABEL}")


def remove() -> None:
    Path(location()).unlink(missing_ok=True)


def is_installed() -> bool:
    return Path(location()).is_file()


def is_enabled() -> bool:
    content = read_bytes(Path(location()))
    if content is None:
        return False
    try:
        agent = plistlib.loads(content)
        switched_off = agent.get("Disabled", False) or not os.path.exists(agent["ProgramArguments"][0])
    except (ValueError, ExpatError, AttributeError, LookupError):
        raise Unreadable(msg("{path} is not a valid property list", path=Path(location()))) from None
    return not switched_off and not re.search(rf'"{re.escape(LABEL)}" => (disabled|true)', _launchctl("print-disabled"))
