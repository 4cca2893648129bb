"""What an agent started inside the user's own tmux server. It has neither DSH's marks nor DSH as a parent."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.process_table import Origin
from tray_app.engine.jobs import attempt

_SLACK_MS = 1000  # Start times are derived from the boot time, which is only known to the second.


def _panes() -> Iterator[tuple[float, set[int]]]:
    """For each pane, when it was opened and the PIDs of all that runs in it."""
    for server in psutil.process_iter(["name"]):
        if (server.info["name"] or "").startswith("tmux"):
            with contextlib.suppress(psutil.Error):
                for pane in server.children():
                    yield pane.create_time() * 1000, {pane.pid, *(it.pid for it in pane.children(recursive=True))}


def guessed_origins(dsh: DshFacts) -> dict[int, Origin]:
    """A pane is taken for a session's if it was opened while that session ran a tmux command that opens one."""
    booted_at = psutil.boot_time() * 1000
    calls = [
        (session, began - _SLACK_MS, ended + _SLACK_MS)
        for session in attempt(lambda: dsh.sessions.sessions, ())
        for began, ended in session.summary.tmux_calls
        if ended > booted_at
    ]
    origins: dict[int, Origin] = {}
    for opened_at, pids in _panes() if calls else ():
        for session, began, ended in calls:
            if began <= opened_at <= ended:
                home = Path(session.log.path).parents[3]
                origins |= dict.fromkeys(pids, Origin(str(home), session.id, is_guess=True))
    return origins
