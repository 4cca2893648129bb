"""Asks systemd for its running transient services, which is the kind that `systemd-run` starts."""

import re
import time
from collections.abc import Iterator

from tray_app.features.leftovers.managed import Managed
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg, shortened
from tray_app.system import programs

_PROPERTIES = "--property=Id,Transient,SubState,InactiveExitTimestampMonotonic"
_NO_SYSTEMD = re.compile(r"not been booted with systemd|Failed to connect to .*bus")


def running() -> Iterator[Managed]:
    """Where there is no systemd to answer, `systemd-run` cannot have started anything either."""
    program = programs.find("systemctl")
    clock_offset = time.time() - time.monotonic()
    for scope in ("--user", "--system") if program else ():
        assert program
        shown = programs.run([program, scope, "show", _PROPERTIES, "*.service"], timeout=5, env={"LC_ALL": "C"})
        if shown.code and not _NO_SYSTEMD.search(shown.errors):
            raise Unreadable(msg("{what}: {cause}", what=program, cause=shortened(shown.errors.strip(), 200)))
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
