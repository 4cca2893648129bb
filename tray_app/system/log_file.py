"""Sends the `closeout` loggers to a small rotating file."""

import contextlib
import logging
import logging.handlers
import traceback

from tray_app import __version__
from tray_app.system import folders

MAX_BYTES = 256 << 10


class _Handler(logging.Handler):
    """Opens the file for each record: the tray and the command share it, and Windows cannot rotate an open one."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            folders.log().mkdir(parents=True, exist_ok=True)
            file = logging.handlers.RotatingFileHandler(folders.log_file(), "a", MAX_BYTES, 2, "utf-8")
            file.setFormatter(logging.Formatter(f"%(asctime)s %(levelname)s {__version__} %(name)s: %(message)s"))
            with contextlib.closing(file):
                file.emit(record)


logging.raiseExceptions = False  # A full disk must not turn one error into two.
_root = logging.getLogger("closeout")
_root.addHandler(_Handler())
_root.propagate = False


def logger(area: str) -> logging.Logger:
    return _root.getChild(area)


def stack_of(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__, limit=-20)
    return "\n".join(f"    {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames)
