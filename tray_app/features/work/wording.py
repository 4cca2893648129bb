"""The parts that the findings about work have in common."""

from collections import Counter
from collections.abc import Iterable

from tray_app.git.status import Status
from tray_app.model.findings import NextStep
from tray_app.model.pages import OpenPath
from tray_app.model.text import Message, msg

LISTED = 12


def git_step(status: Status, *arguments: str) -> NextStep:
    return NextStep(("git", "-C", str(status.dir), *arguments), OpenPath(status.dir))


def because(reasons: Iterable[Message]) -> tuple[Message, ...]:
    """Returns a line of detail for each of the four most common reasons."""
    return tuple(
        msg("Why it is this session's: {reason}", reason=reason) for reason, _ in Counter(reasons).most_common(4)
    )
