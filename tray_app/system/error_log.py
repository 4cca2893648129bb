"""Where unexpected errors go: their kind and place, never their text, which may quote a conversation."""

import contextlib
import threading
from pathlib import Path

from tray_app import __version__, folders
from tray_app.problems import Problem, cause_of
from tray_app.text import Message

MAX_BYTES = 256 << 10
_lock = threading.Lock()


def path() -> Path:
    return folders.log() / "closeout.log"


def record(error: BaseException) -> None:
    import logging.handlers
    import time
    import traceback

    stack = traceback.extract_tb(error.__traceback__, limit=-20)
    lines = [f"{time.strftime('%Y-%m-%d %H:%M:%S')} Closeout {__version__}: {type(error).__name__}"]
    lines += [f"    {frame.filename}:{frame.lineno} in {frame.name}" for frame in stack]
    logging.raiseExceptions = False  # a full disk must not turn one error into two
    with _lock, contextlib.suppress(OSError):
        path().parent.mkdir(parents=True, exist_ok=True)
        handler = logging.handlers.RotatingFileHandler(path(), maxBytes=MAX_BYTES, backupCount=2, encoding="utf-8")
        with contextlib.closing(handler):
            handler.emit(logging.makeLogRecord({"msg": "\n".join(lines)}))


def explain(error: BaseException) -> Message:
    """The cause to show. An error that nobody foresaw is logged on the way."""
    if not isinstance(error, Problem | OSError):
        record(error)
    return cause_of(error)
