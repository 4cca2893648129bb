"""Where the user left off when they last ended the day."""

from msgspec import Struct

from tray_app.model.text import Message, msg


class LeftSession(Struct, frozen=True):
    """What became of one session. It holds for as long as the session runs no further turn."""

    id: str
    title: str | None
    cwd: str
    at: float
    is_interrupted: bool = False

    @property
    def outcome(self) -> tuple[Message, ...]:
        return (msg("interrupted; will continue"),) if self.is_interrupted else ()


class LeftOff(Struct, frozen=True):
    quit_at: float | None = None
    sessions: tuple[LeftSession, ...] = ()
