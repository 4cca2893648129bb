"""Settles work without pushing it: it is kept on this computer only, or it is not this session's."""

from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.features.attribution import UNKNOWN_FOLDER, decide, decisions_file
from tray_app.features.saving.push_choices import untick
from tray_app.git.discovery import is_repository
from tray_app.model.actions import Action, Plan, Progress, Result, Target, done
from tray_app.model.text import Message, msg, verbatim
from tray_app.system.files import canonical


class Decide(Action[Plan], frozen=True):
    """Stores a decision about these places as they were at the time `seen_at`."""

    file: Path  # where the session's decisions are stored
    seen_at: float
    folder: Path
    places: tuple[str, ...]
    title: Message
    is_kept: bool  # Otherwise they are not the session's.

    @property
    def label(self) -> Message:
        return msg("Keep here…") if self.is_kept else msg("Mark as checked…")

    @property
    def key(self) -> str:
        return f"{'keep' if self.is_kept else 'not-mine'} {self.folder}"

    @property
    def target(self) -> Target:
        return Target(str(self.folder), verbatim(self.folder.name))

    def plan(self) -> Plan:
        return Plan(title=self.title, verb=msg("&Keep") if self.is_kept else msg("C&onfirm"))

    def run(self, plan: Plan, progress: Progress) -> Result:
        if self.is_kept:
            decide(self.file, self.seen_at, kept=self.places)
            if is_repository(self.folder):
                untick(self.folder, self.places)
            return done(msg("kept on this computer only"))
        decide(self.file, self.seen_at, disowned=self.places)
        return done(msg("marked as not this session's"))


def keep_places(facts: SessionFacts, folder: Path, *places: str, names: tuple[Message, ...] = ()) -> Decide:
    """Returns the action that keeps these places in the folder, or else the whole folder."""
    title = msg("Keep what is not pushed in {dir} on this computer only, until it changes", dir=folder)
    if names:
        title = msg("Keep {files} on this computer only, unless it is pushed", files=names)
    return Decide(decisions_file(facts), facts.now, folder, places or (canonical(folder),), title, is_kept=True)


def disown_places(facts: SessionFacts, folder: Path, *places: str, names: tuple[Message, ...]) -> Decide:
    title = msg("These files are mine, not this session's: {files}", files=names)
    return Decide(decisions_file(facts), facts.now, folder, places, title, is_kept=False)


def dismiss_lost_command(facts: SessionFacts) -> Decide:
    title = msg("Confirm that its commands in an unknown folder left no work")
    return Decide(decisions_file(facts), facts.now, Path(UNKNOWN_FOLDER), (UNKNOWN_FOLDER,), title, is_kept=False)
