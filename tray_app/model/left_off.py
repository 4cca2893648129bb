"""Where the user left off when they last ended the day."""

import os

from msgspec import Struct

from tray_app.model.text import Message, msg, plural


class LeftSession(Struct, frozen=True):
    """What became of one session. It holds for as long as the session runs no further turn."""

    id: str
    title: str | None
    cwd: str
    at: float
    is_interrupted: bool = False
    branch: str | None = None  # None if nothing was saved
    is_pushed: bool = False
    kept_files: tuple[str, ...] = ()  # They stay on this computer only, as the user wanted.
    unsaved_files: tuple[str, ...] = ()

    @property
    def outcome(self) -> tuple[Message, ...]:
        parts = []
        if self.is_interrupted:
            parts.append(msg("interrupted; will continue"))
        if self.branch:
            parts.append(msg("saved and pushed") if self.is_pushed else msg("saved, not pushed"))
        if self.kept_files:
            only_one = msg("{name} stays on this computer", name=os.path.basename(self.kept_files[0]))
            several = msg("some files stay on this computer")
            parts.append(only_one if len(self.kept_files) == 1 else several)
        if self.unsaved_files:
            parts.append(plural("{n} file is not saved", "{n} files are not saved", len(self.unsaved_files)))
        return tuple(parts)


class LeftOff(Struct, frozen=True):
    quit_at: float | None = None
    sessions: tuple[LeftSession, ...] = ()
