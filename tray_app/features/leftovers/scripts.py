"""Ties a container to a session whose command did not name Docker or Podman, as `make up` does not."""

import re
from functools import partial

import psutil

from tray_app.dsh.activity import Activity
from tray_app.dsh.digests import Digests
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.sessions import Session
from tray_app.engine.facts import fact
from tray_app.engine.jobs import Job, attempt
from tray_app.features.leftovers.managed import Managed
from tray_app.model.problems import Unreadable
from tray_app.system import programs
from tray_app.system.files import entries

_DESCRIBES_CONTAINERS = re.compile(r"(docker-)?compose.*\.ya?ml|(docker|container)file.*|docker", re.IGNORECASE)
_FOLDER_LIMIT = 1  # seconds; a workspace may be on a mount that hangs
_owners: dict[tuple[str, float], str | None] = {}  # by a container's id and start, since the tray asks again and again


@fact()
def _workspaces(dsh: DshFacts) -> set[str]:
    return {session.header.cwd for session in _since_boot(dsh) if session.header.cwd}


def _since_boot(dsh: DshFacts) -> list[Session]:
    booted_at = psutil.boot_time() * 1000
    return [it for it in dsh.sessions.sessions if it.summary.calls and it.summary.last_event_at > booted_at]


def _describes_containers(folder: str) -> bool:
    return any(_DESCRIBES_CONTAINERS.fullmatch(entry.name) for entry in entries(folder))


@fact()
def _workspaces_with_containers(dsh: DshFacts) -> set[str]:
    """No manager is asked about the others, since that can wake its virtual machine."""
    if not any(map(programs.find, ("docker", "podman"))):
        return set()
    jobs = {cwd: Job("workspace", partial(_describes_containers, cwd), _FOLDER_LIMIT) for cwd in _workspaces(dsh)}
    return {cwd for cwd, job in jobs.items() if attempt(job.result, False)}


def _suspects(dsh: DshFacts) -> list[Session]:
    return [session for session in _since_boot(dsh) if session.header.cwd in _workspaces_with_containers(dsh)]


@fact()
def turns_with_containers(dsh: DshFacts) -> set[tuple[str, int, bool]]:
    """It changes when a turn in such a workspace begins or ends, and so tells when to ask the managers again."""
    return {(session.id, session.summary.turns, session.summary.turn_open) for session in _suspects(dsh)}


def owner_of(container: Managed, dsh: DshFacts) -> str | None:
    """Returns a session in such a workspace that was running a command when the container started."""
    key = (container.id, container.started_at)
    if key not in _owners:
        sessions = [it for it in _suspects(dsh) if (it.summary.first_turn_at or 0) <= container.started_at]
        activities = Digests(Activity).read([session.log for session in sessions])
        owners = (
            session.id
            for session, activity in zip(sessions, activities, strict=True)
            if isinstance(activity, Unreadable) or activity.ran_a_command_at(container.started_at)
        )
        _owners[key] = next(owners, None)
    return _owners[key]
