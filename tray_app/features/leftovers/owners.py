"""Decides which session has started each running container and service."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.process_table import Origin
from tray_app.dsh.session_facts import logs_by_id
from tray_app.engine import stored
from tray_app.features.leftovers import containers, units
from tray_app.features.leftovers.managed import Managed, claimed, guessed, launches
from tray_app.features.leftovers.origins import is_of_a_watched_home
from tray_app.system import programs


class _Manager(NamedTuple):
    command: str  # what each of its stop commands begins with
    launcher: str  # what an agent runs
    running: Callable[[], Iterable[Managed]]


_MANAGERS = (
    _Manager("docker", "docker", partial(containers.running, "docker")),
    _Manager("podman", "podman", partial(containers.running, "podman")),
    _Manager("systemctl --user", "systemd-run", partial(units.running, "--user")),
    _Manager("systemctl --system", "systemd-run", partial(units.running, "--system")),
)


class _Owners(stored.Document):
    """The session of each running container and service, so that it is still known once that session is deleted."""

    file = stored.OwnFile.OWNERS
    booted_at: float = 0  # in seconds; none of them outlives a restart
    origins: dict[str, Origin] = {}


def _key(managed: Managed) -> str:
    return " ".join([*managed.stop_command, managed.start_id])


def _owned_in(manager: _Manager, known: dict[str, Origin], dsh: DshFacts) -> Iterator[Managed]:
    """A manager is only asked if an agent has used it, or if something of an agent ran in it at the last look."""
    calls = launches(dsh, manager.launcher)
    was_running = any(key.startswith(manager.command) for key in known)
    try:
        for managed in manager.running() if calls or was_running else ():
            with_session = claimed(managed, calls)
            if with_session or _key(managed) in known:
                yield with_session or guessed(managed, known[_key(managed)].session)
    except units.NoBus:
        if was_running:  # Otherwise `systemd-run` will have failed in the same way.
            raise


def _origin(session: str | None, dsh: DshFacts) -> Origin:
    log = logs_by_id(dsh).get(session or "")
    return Origin(str(Path(log.path).parents[3]) if log else None, session)


def owned(dsh: DshFacts) -> Iterable[Managed]:
    stored_owners = _Owners.read()
    remembered = stored_owners.origins if abs(stored_owners.booted_at - psutil.boot_time()) < 60 else {}
    known = {key: origin for key, origin in remembered.items() if is_of_a_watched_home(origin, dsh)}
    found = {_key(container): container for container in containers.started_by_scripts(dsh)}
    for manager in _MANAGERS:
        found |= {_key(managed): managed for managed in _owned_in(manager, known, dsh)}

    ended = {key for key in known.keys() - found.keys() if programs.find(key.split()[0])}  # Its manager has answered.
    origins = {key: _origin(managed.session, dsh) for key, managed in found.items()}
    origins |= {key: origin for key, origin in remembered.items() if key not in ended}
    if origins != remembered:
        _Owners(psutil.boot_time(), origins).save_if_possible()
    return found.values()
