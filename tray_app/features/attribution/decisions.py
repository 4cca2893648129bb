"""What the user has decided about a session's work that is not pushed.

Each decision has a time. It no longer counts for a file that changes after that time.
"""

import math
from collections.abc import Iterable
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.engine import stored
from tray_app.engine.facts import fact
from tray_app.features import recording

UNKNOWN_FOLDER = "?"  # stands for the folders in which commands ran, where the log does not tell which those were


class Decisions(stored.Document):
    """Those of one session. Both tables map a canonical path to the time of the decision, in milliseconds."""

    kept: dict[str, float] = {}  # It is meant to stay on this computer only.
    disowned: dict[str, float] = {}  # It was in doubt, and is not this session's work.

    def kept_until(self, *places: str) -> float:
        """Returns the latest time at which any of these places was kept."""
        return max(self.kept.get(place, -math.inf) for place in places)

    def disowned_until(self, place: str) -> float:
        return self.disowned.get(place, -math.inf)


def decisions_file(facts: SessionFacts) -> Path:
    return recording.decisions_path(facts.home, facts.session.log.id)


@fact()
def decisions_of(facts: SessionFacts) -> Decisions:
    return Decisions.read(decisions_file(facts)) if facts.readable_session else Decisions()


def decide(file: Path, time: float, kept: Iterable[str] = (), disowned: Iterable[str] = ()) -> None:
    """Adds to the stored decisions. `time` is when the user was shown these places."""
    with Decisions.changing(file) as decisions:
        decisions.kept |= dict.fromkeys(kept, time)
        decisions.disowned |= dict.fromkeys(disowned, time)
