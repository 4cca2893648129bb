"""Asks Docker or Podman which of their running containers an agent has started, also through Compose."""

import re
from collections.abc import Iterator
from datetime import datetime

import msgspec

from tray_app.dsh.events import dig
from tray_app.dsh.facts import DshFacts
from tray_app.features.leftovers.managed import Managed, claimed, launches
from tray_app.model.problems import Unreadable
from tray_app.model.secrets import mask
from tray_app.model.text import msg, shortened
from tray_app.system import programs

_TIME_LIMIT = 5
_ENGINE_IS_OFF = re.compile(
    r"daemon (is not )?running|connection refused|\.sock\b.*no such file|pipe.*cannot find the file", re.I
)


def _ask(program: str, *words: str) -> str:
    finished = programs.run([program, *words], _TIME_LIMIT)
    is_answered = not finished.code or finished.output.startswith("[")  # A container may have gone meanwhile.
    if not (is_answered or _ENGINE_IS_OFF.search(finished.errors)):
        raise Unreadable(msg("{what}: {cause}", what=program, cause=shortened(mask(finished.errors.strip()), 200)))
    return finished.output


def running(dsh: DshFacts, manager: str) -> Iterator[Managed]:
    calls = launches(dsh, manager)
    program = programs.find(manager) if calls else None
    ids = _ask(program, "ps", "--quiet").split() if program else []
    if not (program and ids):
        return
    for container in msgspec.json.decode(_ask(program, "container", "inspect", *ids) or "[]"):
        bindings = (dig(container, "NetworkSettings", "Ports") or {}).values()
        is_temporary = dig(container, "HostConfig", "AutoRemove")
        found = Managed(
            manager=manager,
            id=container["Id"][:12],
            name=container["Name"].removeprefix("/"),
            started_at=datetime.fromisoformat(container["State"]["StartedAt"]).timestamp() * 1000,
            stop_command=(manager, "stop", container["Id"][:12]),
            ports=tuple(sorted({int(bound["HostPort"]) for binding in bindings for bound in binding or ()})),
            doubt=msg("It was started with --rm, so it is removed when it stops.") if is_temporary else None,
        )
        yield from filter(None, [claimed(found, (found.id, found.name), calls)])
