"""Finds what an agent started inside the user's own tmux server.

Such a process has neither DSH's markers nor DSH as a parent.
"""

import contextlib
from collections.abc import Iterator

import psutil
from msgspec import Struct

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.process_table import Origin
from tray_app.engine.jobs import attempt
from tray_app.features.leftovers.managed import launches

_SLACK_MS = 1000  # Start times are derived from the boot time, which is only known to the second.


class _Pane(Struct, frozen=True):
    opened_at: float
    pids: set[int]  # all that runs in it


def _panes() -> Iterator[_Pane]:
    for server in psutil.process_iter(["name"]):
        if (server.info["name"] or "").startswith("tmux"):
            with contextlib.suppress(psutil.Error):
                for pane in server.children():
                    opened_at = pane.create_time() * 1000
                    descendants = {child.pid for child in pane.children(recursive=True)}
                    yield _Pane(opened_at, {pane.pid, *descendants})


def guessed_origins(dsh: DshFacts) -> dict[int, Origin]:
    """Guesses which session started each process in a tmux pane, by PID.

    A pane counts as a session's if it was opened while that session ran a tmux command that opens one.
    """
    calls = attempt(lambda: launches(dsh, "tmux"), [])
    if not calls:
        return {}
    origins: dict[int, Origin] = {}
    for pane in _panes():
        for launch in calls:
            call = launch.call
            if call.began - _SLACK_MS <= pane.opened_at <= (call.ended or call.began) + _SLACK_MS:
                home = launch.session.home
                origins |= dict.fromkeys(pane.pids, Origin(str(home), launch.session.id, is_guess=True))
    return origins
