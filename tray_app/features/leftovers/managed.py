"""What an agent has started through a manager, such as Docker or pm2. Only that manager may stop it."""

from pathlib import Path

import psutil
from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.sessions import Session
from tray_app.model.text import Message, msg

_SLACK_MS = 1000
_IN_BACKGROUND_MS = 600_000  # An image may have to be pulled or built first.


class Managed(Struct, frozen=True):
    manager: str
    id: str
    name: str
    started_at: float
    stop_command: tuple[str, ...]
    session: str | None = None
    ports: tuple[int, ...] = ()
    doubt: Message | None = None  # With one, it is never part of a bulk stop.
    pm2_home: Path | None = None


class Launch(Struct, frozen=True):
    """The period in which a session ran a command that makes a manager start something."""

    session: Session
    began: float
    ended: float
    runs_on: bool  # The command went on in the background, for an unknown time.


def launches(dsh: DshFacts, manager: str) -> list[Launch]:
    booted_at = psutil.boot_time() * 1000
    return [
        Launch(session, call.began, call.ended or call.began, call.runs_on or call.ended is None)
        for session in dsh.sessions.sessions
        for call in session.summary.manager_calls.values()
        if call.manager == manager and call.began > booted_at
    ]


def claimed(found: Managed, calls: list[Launch]) -> Managed | None:
    """Gives it the session whose command ran when it started. What was running before is not an agent's."""
    earlier = [call for call in calls if call.began <= found.started_at]
    for call in earlier:
        if found.started_at <= call.ended + _SLACK_MS:
            return replace(found, session=call.session.id)
    for call in earlier:
        if call.runs_on and found.started_at <= call.began + _IN_BACKGROUND_MS:
            doubt = msg("Only its start time ties it to the session. It may belong to another program.")
            return replace(found, session=call.session.id, doubt=doubt)
    return None
