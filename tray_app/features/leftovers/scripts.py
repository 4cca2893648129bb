"""Ties a container to a session whose command did not name Docker or Podman, as `make up` does not."""

import re
from functools import partial
from typing import NamedTuple

import psutil

from tray_app.dsh.activity import Activity
from tray_app.dsh.digests import Digests
from tray_app.dsh.facts import DshFacts
from tray_app.engine.facts import fact
from tray_app.engine.jobs import Job, attempt
from tray_app.features.leftovers.managed import IN_BACKGROUND_MS, Managed
from tray_app.model.problems import Unreadable
from tray_app.system import programs
from tray_app.system.files import entries

_DESCRIBES_CONTAINERS = re.compile(r"(docker-)?compose.*\.ya?ml|(docker|container)file.*|docker", re.IGNORECASE)
_FOLDER_LIMIT = 1  # seconds; a workspace may be on a mount that hangs
# By a container's id and start, and the sessions that were asked. The tray asks again and again.
_owners: dict[tuple[str, float, frozenset[str]], str | None] = {}


class Turn(NamedTuple):
    """A session's latest turn."""

    session: str
    workspace: str
    number: int
    is_open: bool


@fact()
def _turns_since_boot(dsh: DshFacts) -> set[Turn]:
    booted_at = psutil.boot_time() * 1000
    return {
        Turn(session.id, session.header.cwd, session.summary.turns, session.summary.turn_open)
        for session in dsh.sessions.sessions
        if session.header.cwd and session.summary.calls and session.summary.last_event_at > booted_at
    }


def _describes_containers(folder: str) -> bool:
    return any(_DESCRIBES_CONTAINERS.fullmatch(entry.name) for entry in entries(folder))


@fact()
def turns_with_containers(dsh: DshFacts) -> set[Turn]:
    """The turns in workspaces that describe containers, or cannot be read. A change tells when to ask the managers.

    No manager is asked about other workspaces, since that can wake its virtual machine.
    """
    turns = _turns_since_boot(dsh) if any(map(programs.find, ("docker", "podman"))) else set()
    workspaces = {turn.workspace for turn in turns}
    jobs = {folder: Job("workspace", partial(_describes_containers, folder), _FOLDER_LIMIT) for folder in workspaces}
    return {turn for turn in turns if attempt(jobs[turn.workspace].result, True)}


def owner_of(container: Managed, dsh: DshFacts) -> str | None:
    """Returns a session of such a workspace that was running a command when the container started."""
    suspects = frozenset(turn.session for turn in turns_with_containers(dsh))
    key = (container.id, container.started_at, suspects)
    if key not in _owners:
        sessions = [session for session in dsh.sessions.sessions if session.id in suspects]
        activities = Digests(Activity).read([session.log for session in sessions])
        owners = (
            session.id
            for session, activity in zip(sessions, activities, strict=True)
            if isinstance(activity, Unreadable) or activity.ran_a_command_at(container.started_at, IN_BACKGROUND_MS)
        )
        _owners[key] = next(owners, None)
    return _owners[key]
