"""The ways in which Closeout gives up, each with a cause that a user can read."""

from pathlib import Path

from tray_app.model.text import Message, msg, verbatim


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


def cause_of(error: BaseException) -> Message:
    if isinstance(error, Problem):
        return error.cause
    if isinstance(error, OSError):
        reason = msg("access was denied") if isinstance(error, PermissionError) else verbatim(error.strerror or error)
        if isinstance(error.filename, str | Path):
            return msg("{path}: {reason}", path=Path(error.filename), reason=reason)
        return reason
    # The text of an arbitrary exception may quote whatever was being read.
    return msg("an unexpected error ({kind}); Closeout's log has the details", kind=type(error).__name__)
