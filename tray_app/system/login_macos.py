"""A LaunchAgent. It has no KeepAlive, so that "Quit Closeout" stays quit."""

import contextlib
import os
import plistlib
import re
from pathlib import Path
from xml.parsers.expat import ExpatError

from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system import programs
from tray_app.system.files import read_bytes, write_atomically

LABEL = "app.closeout.tray"


def location() -> str:
    return str(Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist")


def _launchctl(verb: str, target: str = "") -> str:
    with contextlib.suppress(Unreadable):
        if (program := programs.find("launchctl")) and hasattr(os, "getuid"):
            return programs.run([program, verb, f"gui/{os.getuid()}{target}"], timeout=10).output
    return ""


def install(command: list[str]) -> None:
    agent = {
        "Label": LABEL,
        "ProgramArguments": command,
        "RunAtLoad": True,
        "LimitLoadToSessionType": "Aqua",
        "ProcessType": "Interactive",
        "AbandonProcessGroup": True,  # a DSH that was started from the tray must outlive it
        "AssociatedBundleIdentifiers": [LABEL],
    }
    write_atomically(Path(location()), plistlib.dumps(agent), private=False)
    _launchctl("enable", f"/{LABEL}")


def remove() -> None:
    Path(location()).unlink(missing_ok=True)


def is_installed() -> bool:
    return Path(location()).is_file()


def is_enabled() -> bool:
    if (content := read_bytes(Path(location()))) is None:
        return False
    try:
        switched_off = plistlib.loads(content).get("Disabled", False)
    except (ValueError, ExpatError, AttributeError):
        raise Unreadable(msg("{path} is not a valid property list", path=Path(location()))) from None
    return not switched_off and not re.search(rf'"{re.escape(LABEL)}" => (disabled|true)', _launchctl("print-disabled"))
