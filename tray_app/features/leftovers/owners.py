"""Decides which session has started each running container and service."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import psutil

from tray_app.dsh.facts import DshFacts
from tray_app.engine import stored
from tray_app.features.leftovers import containers, units
from tray_app.features.leftovers.managed import Managed, claimed, guessed, launches
from tray_app.system import programs


class _Manager(NamedTuple):
    program: str  # what Closeout asks
    launcher: str  # what an agent runs
    running: Callable[[], Iterable[Managed]]


_MANAGERS = (
    _Manager("docker", "docker", partial(containers.running, "docker")),
    _Manager("podman", "podman", partial(containers.running, "podman")),
    _Manager("systemctl", "systemd-run", units.running),
)


class _Owners(stored.Document):
    """The session of each running container and service, so that it is still known once that session is deleted."""

    file = stored.OwnFile.OWNERS
    booted_at: float = 0  # in seconds; none of them outlives a restart
    sessions: dict[str, str] = {}


def _key(managed: Managed) -> str:
    return f"{managed.stop_command[0]} {managed.id} {managed.start_id}"


def owned(dsh: DshFacts) -> Iterable[Managed]:
    """A manager is only asked if an agent has used it, or if something of an agent ran in it at the last look."""
    remembered = _Owners.read()
    known = remembered.sessions if abs(remembered.booted_at - psutil.boot_time()) < 60 else {}
    found = {_key(container): container for container in containers.started_by_scripts(dsh)}
    for manager in _MANAGERS:
        calls = launches(dsh, manager.launcher)
        is_used = calls or any(key.startswith(manager.program) for key in known)
        for managed in manager.running() if is_used else ():
            key = _key(managed)
            with_session = claimed(managed, calls)
            if with_session or key in known:
                found[key] = with_session or guessed(managed, known[key])
    sessions = {key: session for key, session in known.items() if not programs.find(key.split()[0])}  # not asked
    sessions |= {key: str(managed.session) for key, managed in found.items()}
    if sessions != known:
        _Owners(psutil.boot_time(), sessions).save_if_possible()
    return found.values()
