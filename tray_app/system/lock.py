"""A lock between processes that dies with its holder."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tray_app.model.problems import Refused
from tray_app.model.text import msg

_held = threading.local()


class Busy(Refused):
    def __init__(self) -> None:
        super().__init__(msg("another Closeout is at work on this; try again"))


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if sys.platform == "win32" or isinstance(error, BlockingIOError):  # C runtimes differ in the error number
            return False
        raise
    return True


@contextlib.contextmanager
def locked(path: Path, patience: float = 0) -> Iterator[None]:
    """A thread that holds it may take it again. Raises Busy."""
    held = vars(_held).setdefault("paths", set())
    if path in held:
        yield
        return
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor, deadline = os.open(path, os.O_RDWR | os.O_CREAT, 0o600), time.monotonic() + patience
    try:
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise Busy
            time.sleep(0.05)
        held.add(path)
        yield
    finally:
        held.discard(path)
        os.close(descriptor)
