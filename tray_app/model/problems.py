"""The ways in which Closeout gives up, each with a cause that a user can read."""

from pathlib import Path

from tray_app.model.text import Message, msg, verbatim

_IN_USE = (32, 33)  # Windows' errors for a file that another program has open or has locked


class Problem(Exception):
    """An expected failure. Its `cause` can be shown to the user."""

    def __init__(self, cause: Message) -> None:
        super().__init__(cause)
        self.cause = cause


class Unreadable(Problem):
    """A source could not be read. It is reported as not checked, never as fine."""


class TimedOut(Unreadable):
    """A program did not finish in time."""


class Refused(Problem):
    """An action was not carried out."""


class Cancelled(Refused):
    def __init__(self) -> None:
        super().__init__(msg("it was cancelled"))


def _reason_of(error: OSError) -> Message:
    if getattr(error, "winerror", None) in _IN_USE:
        return msg("it is open in another program")
    return msg("access was denied") if isinstance(error, PermissionError) else verbatim(error.strerror or error)


def cause_of(error: BaseException) -> Message:
    if isinstance(error, Problem):
        return error.cause
    if isinstance(error, OSError):
        reason = _reason_of(error)
        if isinstance(error.filename, str | Path):
            return msg("{path}: {reason}", path=Path(error.filename), reason=reason)
        return reason
    # The text of an arbitrary exception may quote whatever was being read.
    return msg("an unexpected error ({kind}); Closeout's log has the details", kind=type(error).__name__)
