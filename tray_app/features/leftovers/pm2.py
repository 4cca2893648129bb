"""Speaks to pm2's daemon on its socket.

The `pm2` command would start a daemon where there is none, and is often the workspace's own copy, which must not run.
"""

import contextlib
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from tray_app.dsh.events import dig
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.process_table import Origin
from tray_app.features.leftovers.managed import Managed
from tray_app.features.leftovers.origins import is_of_a_watched_home
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system.channel import Absent, Channel
from tray_app.system.files import read_bytes

_LIST_LIMIT = 5
_STOP_LIMIT = 30


def _call(home: Path, method: str, argument: object, time_limit: float) -> Any:
    """A message is one byte with a version and the number of its parts, and then each part after its length."""
    parts = (b"j:" + msgspec.json.encode({"type": "call", "method": method, "args": [argument]}), b"s:closeout")
    address = r"\\.\pipe\rpc.sock" if sys.platform == "win32" else str(home / "rpc.sock")
    with Channel(address, time_limit) as channel:
        channel.send_bytes(b"\x12" + b"".join(struct.pack(">I", len(part)) + part for part in parts))
        _, length = struct.unpack(">BI", channel.receive_bytes(5))
        answer = msgspec.json.decode(channel.receive_bytes(length).removeprefix(b"j:"))
    if dig(answer, "error"):
        raise Unreadable(msg("pm2 refused"))
    return dig(answer, "args", 0)


def _homes(dsh: DshFacts) -> set[Path]:
    named = (os.environ.get("PM2_HOME"), *(record.marker("PM2_HOME") for record in dsh.processes.values()))
    return {Path.home() / ".pm2", *(Path(home) for home in named if home)}


def daemons(dsh: DshFacts) -> set[int]:
    """A daemon may hold the user's own apps too, so it is never stopped."""
    contents = ((read_bytes(home / "pm2.pid") or b"").strip() for home in _homes(dsh))
    return {int(content) for content in contents if content.isdigit()}


def running(dsh: DshFacts) -> Iterator[Managed]:
    """pm2 gives an app the environment of the command that started it, so an agent's app has DSH's marks."""
    restarted = msg("It has been restarted, so it may have been yours before.")
    for home in filter(lambda home: (home / "pm2.pid").exists(), _homes(dsh)):
        with contextlib.suppress(Absent):
            for app in _call(home, "getMonitorData", {}, _LIST_LIMIT):
                about = app["pm2_env"]
                origin = Origin(about.get("DSH_HOME"), about.get("DSH_SESSION_ID"))
                is_agents = origin.session and about.get("DSH_SHELL")
                if is_agents and about["status"] != "stopped" and is_of_a_watched_home(origin, dsh):
                    yield Managed(
                        manager="pm2",
                        id=str(app["pm_id"]),
                        name=app["name"],
                        started_at=about["pm_uptime"],
                        start_id=str(about["pm_uptime"]),
                        stop_command=("pm2", "stop", str(app["pm_id"])),
                        session=origin.session,
                        doubt=restarted if about.get("restart_time") else None,
                        pm2_home=home,
                    )


def stop(home: Path, app_id: str) -> None:
    _call(home, "stopProcessId", int(app_id), _STOP_LIMIT)
