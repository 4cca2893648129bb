"""Asks Docker or Podman for their running containers."""

import contextlib
import math
import re
from collections.abc import Iterator
from datetime import datetime

import msgspec

from tray_app.dsh.events import dig
from tray_app.dsh.facts import DshFacts
from tray_app.engine.facts import SAFETY_NET, fact
from tray_app.features.leftovers import scripts
from tray_app.features.leftovers.managed import Managed, guessed
from tray_app.model.problems import Unreadable
from tray_app.model.secrets import mask
from tray_app.model.text import msg, shortened
from tray_app.system import programs

_MANAGERS = ("docker", "podman")
_TIME_LIMIT = 5
_ENGINE_IS_OFF = re.compile(
    r"daemon (is not )?running|connection refused|actively refused"
    r"|\.sock\b.*no such file|pipe.*cannot find the file",
    re.I,
)


class _Denied(Unreadable):
    """This user may not ask the engine. An agent may still have used it, with sudo."""


def _ask(program: str, *words: str) -> str:
    finished = programs.run([program, *words], _TIME_LIMIT)
    is_answered = not finished.code or finished.output.startswith("[")  # A container may have gone meanwhile.
    if not (is_answered or _ENGINE_IS_OFF.search(finished.errors)):
        error = _Denied if "permission denied" in finished.errors.lower() else Unreadable
        raise error(msg("{what}: {cause}", what=program, cause=shortened(mask(finished.errors.strip()), 200)))
    return finished.output


def running(manager: str) -> Iterator[Managed]:
    program = programs.find(manager)
    ids = _ask(program, "ps", "--quiet").split() if program else []
    if not (program and ids):
        return
    for container in msgspec.json.decode(_ask(program, "container", "inspect", *ids) or "[]"):
        bindings = (dig(container, "NetworkSettings", "Ports") or {}).values()
        is_temporary = dig(container, "HostConfig", "AutoRemove")
        yield Managed(
            manager=manager,
            id=container["Id"][:12],
            name=container["Name"].removeprefix("/"),
            started_at=datetime.fromisoformat(container["State"]["StartedAt"]).timestamp() * 1000,
            start_id=container["State"]["StartedAt"],
            stop_command=(manager, "stop", container["Id"][:12]),
            ports=tuple(sorted({int(bound["HostPort"]) for binding in bindings for bound in binding or ()})),
            doubt=msg("It was started with --rm, so it is removed when it stops.") if is_temporary else None,
        )


@fact(max_age=lambda found: SAFETY_NET if found else math.inf)
def _after_turns(dsh: DshFacts) -> list[Managed]:
    """All running containers. The managers are asked when a turn begins or ends in a workspace that describes some."""
    found: list[Managed] = []
    for manager in _MANAGERS if scripts.turns_with_containers(dsh) else ():
        with contextlib.suppress(_Denied):  # Otherwise each turn there would end with a check that has failed.
            found += running(manager)
    return found


def started_by_scripts(dsh: DshFacts) -> Iterator[Managed]:
    for container in _after_turns(dsh):
        session = scripts.owner_of(container, dsh)
        if session:
            yield guessed(container, session)
