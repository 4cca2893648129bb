"""Settles work without saving it: it is kept on this computer only, or it is not this session's."""

from collections.abc import Sequence
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.features.attribution import UNKNOWN_FOLDER, decide, decisions_file, place_in_save
from tray_app.git.reader import GitReader
from tray_app.git.repository import commits
from tray_app.model.actions import Action, Plan, Progress, Result, Target, done
from tray_app.model.text import Message, msg, verbatim
from tray_app.system.files import canonical


class KeepLocal(Action[Plan], frozen=True):
    """Keeps what is in a folder as it was at the time `seen_at`."""

    file: Path  # where the session's decisions are stored
    seen_at: float
    folder: Path
    places: tuple[str, ...]

    @property
    def label(self) -> Message:
        return msg("Keep here…")

    @property
    def key(self) -> str:
        return f"keep {self.folder}"

    @property
    def target(self) -> Target:
        return Target(str(self.folder), verbatim(self.folder))

    def plan(self) -> Plan:
        return Plan(
            title=msg("Keep the work in {dir} on this computer only", dir=self.folder),
            lines=(msg("No file is changed or copied. The work counts as unsaved again when it changes."),),
            verb=msg("&Keep"),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        decide(self.file, self.seen_at, kept=self.places)
        return done(msg("kept on this computer only"))


class DismissLostCommand(Action[Plan], frozen=True):
    """Notes that the commands which ran in an unknown folder before `seen_at` have left no work."""

    file: Path
    seen_at: float

    @property
    def label(self) -> Message:
        return msg("Mark as checked…")

    def plan(self) -> Plan:
        return Plan(title=msg("Confirm that its commands in an unknown folder left no work"))

    def run(self, plan: Plan, progress: Progress) -> Result:
        decide(self.file, self.seen_at, disowned=[UNKNOWN_FOLDER])
        return done(msg("It is marked as checked."))


def with_saved_copies(places: Sequence[str], repository: Path, branch: str) -> list[str]:
    """Returns the places, and their copies in the session's saves that are not pushed."""
    unpushed = commits(GitReader(repository), f"--branches={branch}*", "--not", "--remotes") if places else []
    saves = [commit.id for commit in unpushed if commit.is_a_save]
    return [*places, *(place_in_save(place, commit_id) for place in places for commit_id in saves)]


def keep_places(facts: SessionFacts, folder: Path, *places: str) -> KeepLocal:
    """Returns the action that keeps these places in the folder, or else the whole folder."""
    return KeepLocal(decisions_file(facts), facts.now, folder, places or (canonical(folder),))


def dismiss_lost_command(facts: SessionFacts) -> DismissLostCommand:
    return DismissLostCommand(decisions_file(facts), facts.now)
