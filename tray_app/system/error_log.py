"""Where errors go: their kind and place, never their text, which may quote a conversation."""

from pathlib import Path

from tray_app.model.problems import Problem, cause_of
from tray_app.model.text import Message
from tray_app.system import folders

_foreseen: set[tuple[Path, str, str]] = set()


def record(error: BaseException, area: str) -> None:
    """Logs an error. An unexpected one gets its stack; an expected one is a warning, once for each kind."""
    if vars(error).get("is_logged"):  # Another job has already logged it and passed it on.
        return
    vars(error)["is_logged"] = True
    from tray_app.system import log_file  # Importing `logging` takes a tenth of the time of a cached check.

    if not isinstance(error, Problem | OSError):
        log_file.logger(area).error("%s\n%s", type(error).__name__, log_file.stack_of(error))
        return
    kind = error.cause.template if isinstance(error, Problem) else f"{type(error).__name__} {error.errno}"
    if (folders.log_file(), area, kind) not in _foreseen:
        _foreseen.add((folders.log_file(), area, kind))
        log_file.logger(area).warning("%s", kind)


def explain(error: BaseException, area: str) -> Message:
    """Logs the error, and returns the cause to show to the user."""
    record(error, area)
    return cause_of(error)
