"""Each leftover is a finding, with its stop."""

from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.engine.checks import Check
from tray_app.engine.jobs import attempt
from tray_app.features.leftovers.finder import leftovers
from tray_app.features.leftovers.stop import LetStay, StopLeftover
from tray_app.model.details import LeftoverDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Weight, unchecked
from tray_app.model.text import BRIEF, msg, shortened

LEFTOVER = Kind(
    "leftover",
    Group.GLANCE,
    msg("{process} was left running by {session} · {size} MB"),
    Weight.NEEDS_YOU,
    Topic.LEFTOVERS,
)
USERS_OWN = Kind(
    "leftover-users-own",
    Group.GLANCE,
    msg("{process} was opened from {session} and may be yours · {size} MB"),
    topic=Topic.LEFTOVERS,
)
GUESSED = Kind(
    "leftover-guessed",
    Group.GLANCE,
    msg("{process} appeared while {session} ran a command, and was probably left by it · {size} MB"),
    Weight.NEEDS_YOU,
    Topic.LEFTOVERS,
)
KEPT = Kind("leftover-kept", Group.FINE, msg("{process} is meant to stay · {size} MB"), topic=Topic.LEFTOVERS)
NO_LEFTOVERS = Kind("no-leftovers", Group.FINE, msg("DSH left no process behind"))


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    found = leftovers(dsh)
    for leftover in found:
        stop = StopLeftover(dsh, leftover, not leftover.is_certain)
        kind = USERS_OWN if leftover.is_users_own else GUESSED if leftover.is_guess else LEFTOVER
        whose = dsh.session_name(leftover.session) if leftover.session else "DSH"
        size = max(1, leftover.memory_kb >> 10)
        folder = Path(leftover.cwd) if leftover.cwd else "?"
        note = (
            msg("from {session} · {folder} · {size} MB")
            if kind is LEFTOVER
            else msg("perhaps from {session} · {folder} · {size} MB")
        )
        yield (KEPT if leftover.is_meant_to_stay else kind).found(
            leftover.pid,
            NextStep(("closeout", "leftovers", "stop", str(leftover.pid)), stop),
            label=leftover.title,
            since=leftover.started_at,
            process=leftover.label,
            owner=leftover.session,
            note=note.filled(session=shortened(whose, BRIEF), folder=folder, size=size),
            details=[msg("In {folder}", folder=folder)],
            more=[LetStay(leftover, not leftover.is_meant_to_stay)],
            session=whose,
            size=size,
        )
    if not found:
        yield NO_LEFTOVERS.found()


CHECK = Check(unchecked("leftovers", msg("Leftover processes")), _rule)


def details(dsh: DshFacts) -> list[LeftoverDetails]:
    return [
        LeftoverDetails(
            it.pid,
            it.name,
            it.ports,
            it.session,
            it.memory_kb,
            it.members,
            it.is_certain,
            it.command,
            it.cwd,
            it.is_meant_to_stay,
        )
        for it in attempt(lambda: leftovers(dsh), [])
    ]
