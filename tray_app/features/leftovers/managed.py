"""What an agent has started through a manager, such as Docker or pm2. Only that manager may stop it."""

from pathlib import Path

import psutil
from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.sessions import Session
from tray_app.dsh.summary import ManagerCall
from tray_app.model.text import Message, msg

_SLACK_MS = 1000
IN_BACKGROUND_MS = 600_000  # An image may have to be pulled or built first.


class Managed(Struct, frozen=True):
    manager: str
    id: str
    name: str
    started_at: float
    # It tells one start from the next. A service's `started_at` cannot, since that drifts with the clock.
    start_id: str
    stop_command: tuple[str, ...]
    session: str | None = None
    ports: tuple[int, ...] = ()
    doubt: Message | None = None  # With one, it is never part of a bulk stop.
    pm2_home: Path | None = None


class ManagerLaunch(Struct, frozen=True):
    """A session's command that makes a manager start something."""

    session: Session
    call: ManagerCall

    def ran_at(self, moment: float) -> bool:
        call = self.call
        if call.runs_on or call.ended is None:
            return call.began <= moment <= call.began + IN_BACKGROUND_MS
        return call.began <= moment <= call.ended + _SLACK_MS


def launches(dsh: DshFacts, manager: str) -> list[ManagerLaunch]:
    booted_at = psutil.boot_time() * 1000
    return [
        ManagerLaunch(session, call)
        for session in dsh.sessions.sessions
        for call in session.summary.manager_calls.values()
        if call.manager == manager and call.began > booted_at
    ]


def claimed(found: Managed, launches: list[ManagerLaunch]) -> Managed | None:
    """Gives it the session whose command ran when it started. That is certain only if the command has named it."""
    names = (found.id, found.name, found.name.removesuffix(".service"))
    running = [launch for launch in launches if launch.ran_at(found.started_at)]
    for launch in running:
        if any(map(launch.call.names, names)):
            return replace(found, session=launch.session.id)
    return guessed(found, running[0].session.id) if running else None


def guessed(found: Managed, session: str | None) -> Managed:
    doubt = msg("Only its start time ties it to the session. It may belong to another program.")
    return replace(
        found, session=session, doubt=msg("{cause} {more}", cause=doubt, more=found.doubt) if found.doubt else doubt
    )
