"""Where errors go: their kind and place, never their text, which may quote a conversation."""

from pathlib import Path

from tray_app.model.problems import Problem, cause_of
from tray_app.model.text import Message
from tray_app.system import folders

_foreseen: set[tuple[Path, str, str]] = set()


def record(error: BaseException, area: str) -> None:
    """An error that nobody foresaw is logged with its stack. A foreseen one is a warning, once for each kind."""
    if vars(error).get("is_logged"):  # it has come up through another job
        return
    vars(error)["is_logged"] = True
    from tray_app.system import log_file  # `logging` is a tenth of a warm check

    if not isinstance(error, Problem | OSError):
        log_file.logger(area).error("%s\n%s", type(error).__name__, log_file.stack_of(error))
        return
    kind = error.cause.template if isinstance(error, Problem) else f"{type(error).__name__} {error.errno}"
    if (folders.log_file(), area, kind) not in _foreseen:
        _foreseen.add((folders.log_file(), area, kind))
        log_file.logger(area).warning("%s", kind)


def explain(error: BaseException, area: str) -> Message:
    """The cause to show. The error is logged on the way."""
    record(error, area)
    return cause_of(error)
