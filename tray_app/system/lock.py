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
        super().__init__(msg("another Closeout process is working on this; try again"))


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
def locked(path: Path, patience: float = 0, *, create: bool = True) -> Iterator[None]:
    """Holds a lock file, waiting up to `patience` seconds for it. Raises Busy.

    A thread that holds it may take it again. Pass `create=False` for another program's lock file, which must never be
    created.
    """
    held = vars(_held).setdefault("paths", set())
    if path in held:
        yield
        return
    if create:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT if create else os.O_RDWR, 0o600)
    deadline = time.monotonic() + patience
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


def is_held(path: Path) -> bool:
    """Whether a process has this lock now. The test takes it for a moment, so those who use it must wait a little."""
    if path in vars(_held).get("paths", ()):
        return True
    try:
        with locked(path, create=False):
            return False
    except Busy:
        return True
    except OSError:
        return False
