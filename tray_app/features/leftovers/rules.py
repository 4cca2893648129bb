"""Reports each leftover as a finding, with the action that stops it."""

from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.engine.checks import Check
from tray_app.engine.jobs import attempt
from tray_app.features.leftovers.finder import Leftover, running_leftovers
from tray_app.features.leftovers.stop import MarkMeantToStay, StopLeftover
from tray_app.model.details import LeftoverDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Weight, unchecked
from tray_app.model.text import BRIEF, Message, msg, shortened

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
KEPT = Kind("leftover-kept", Group.FINE, msg("{process} is allowed to keep running · {size} MB"), topic=Topic.LEFTOVERS)
ENDS_WITH_DSH = Kind(
    "ends-with-dsh",
    Group.GLANCE,
    msg("{process} from {session} ends when DSH quits · {size} MB"),
    Weight.NEEDS_YOU,
    Topic.ENDING,
)
NO_LEFTOVERS = Kind("no-leftovers", Group.FINE, msg("DSH left no process behind"))


def _kind_by_origin(leftover: Leftover) -> Kind:
    if leftover.is_users_own:
        return USERS_OWN
    if leftover.is_guess:
        return GUESSED
    return LEFTOVER


def _describe(leftover: Leftover, dsh: DshFacts) -> Finding:
    kind = _kind_by_origin(leftover)
    if kind is LEFTOVER:
        note = msg("from {session} · {folder} · {size} MB")
    else:
        note = msg("perhaps from {session} · {folder} · {size} MB")
    if leftover.is_meant_to_stay:
        kind = KEPT
    keep = [MarkMeantToStay(leftover, is_wanted=not leftover.is_meant_to_stay)]
    if leftover.ends_with_dsh:
        kind = ENDS_WITH_DSH
        note = msg("ends when DSH quits · from {session} · {folder} · {size} MB")
        keep = []
    stop = StopLeftover(dsh, leftover, is_chosen=leftover.ends_with_dsh or not leftover.is_certain)
    session = dsh.session_name(leftover.session) if leftover.session else "DSH"
    size = max(1, leftover.memory_kb >> 10)
    folder = Path(leftover.cwd) if leftover.cwd else "?"
    return kind.found(
        leftover.pid,
        NextStep(("closeout", "leftovers", "stop", str(leftover.pid)), stop),
        label=leftover.title,
        since=leftover.started_at,
        process=leftover.label,
        owner=leftover.session,
        note=note.filled(session=shortened(session, BRIEF), folder=folder, size=size),
        details=[msg("In {folder}", folder=folder)],
        more=keep,
        session=session,
        size=size,
    )


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    attempt(lambda: dsh.sessions, None)  # A first read of many logs may take longer than the limit for leftovers.
    running = running_leftovers(dsh)
    for leftover in running:
        yield _describe(leftover, dsh)
    if not running:
        yield NO_LEFTOVERS.found()


def ending_with_dsh(dsh: DshFacts) -> list[Message]:
    """Returns a line for the plan of a quit about each process that it would end."""
    text = msg("{process} ends with DSH. Data that it has not saved is lost.")
    return [text.filled(process=it.label) for it in attempt(lambda: running_leftovers(dsh), []) if it.ends_with_dsh]


CHECK = Check(unchecked("leftovers", msg("Leftover processes")), _rule)


def details(dsh: DshFacts) -> list[LeftoverDetails]:
    return [
        LeftoverDetails(
            pid=leftover.pid,
            name=leftover.name,
            ports=leftover.ports,
            session=leftover.session,
            memory_kb=leftover.memory_kb,
            members=leftover.members,
            bulk=leftover.is_certain,
            command=leftover.command,
            cwd=leftover.cwd,
            meant_to_stay=leftover.is_meant_to_stay,
        )
        for leftover in attempt(lambda: running_leftovers(dsh), [])
    ]
