"""Asks systemd for its running transient services, which is the kind that `systemd-run` starts."""

import re
import time
from collections.abc import Iterator

from tray_app.features.leftovers.managed import Managed
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg, shortened
from tray_app.system import programs

_PROPERTIES = "--property=Id,Transient,SubState,InactiveExitTimestampMonotonic"
_NO_BUS = re.compile(r"not been booted with systemd|Failed to connect to .*bus")


class NoBus(Unreadable):
    """There is no such systemd, or this process cannot reach it, as under cron."""


def running(scope: str) -> Iterator[Managed]:
    """`scope` is --user or --system."""
    program = programs.find("systemctl")
    if program is None:
        return
    clock_offset = time.time() - time.monotonic()
    shown = programs.run([program, scope, "show", _PROPERTIES, "*.service"], timeout=5, env={"LC_ALL": "C"})
    if shown.code:
        error = NoBus if _NO_BUS.search(shown.errors) else Unreadable
        raise error(msg("{what}: {cause}", what=program, cause=shortened(shown.errors.strip(), 200)))
    for block in shown.output.split("\n\n"):
        unit = dict(line.partition("=")[::2] for line in block.splitlines())
        if unit.get("Transient") == "yes" and unit.get("SubState") == "running":
            since_boot = unit["InactiveExitTimestampMonotonic"]
            yield Managed(
                manager="systemd",
                id=unit["Id"],
                name=unit["Id"],
                started_at=(clock_offset + int(since_boot) / 1e6) * 1000,
                start_id=since_boot,
                stop_command=("systemctl", scope, "--no-ask-password", "stop", "--", unit["Id"]),
            )
