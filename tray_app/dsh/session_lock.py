"""Makes sure that a session is never changed while a host has it loaded."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.model.paths import without_long_prefix
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system.lock import Busy, locked

LOCK_FILE = "session.lock"


def refuse_if_loaded(logs: Sequence[LogFile], dsh: DshFacts) -> None:
    if any(record.hidden for record in dsh.processes.values()):
        raise Refused(msg("a process that may be DSH cannot be inspected"))
    if not dsh.hosts:
        return
    for log in logs:
        host = dsh.host_that_holds(log)
        if host:
            raise Refused(msg("DSH (PID {pid}) has it loaded; quit DSH first", pid=host.pid))


def semaphore_name(lock_file: str) -> str:
    """Returns the name of the semaphore that DSH holds on Windows instead of this lock file."""
    return "Local\\dsh-session-lock-" + hashlib.sha256(lock_file.lower().encode()).hexdigest()


@contextlib.contextmanager
def _dshs_own_lock(log: LogFile) -> Iterator[None]:
    """Holds DSH's own lock on a session. Raises Busy, or FileNotFoundError if the session has gone."""
    lock_file = Path(without_long_prefix(log.path)).with_name(LOCK_FILE)
    if sys.platform == "win32":
        from tray_app.system import windows

        with windows.named_semaphore(semaphore_name(os.path.abspath(lock_file))) as is_taken:
            if not is_taken:
                raise Busy
            yield
    elif lock_file.exists():
        with locked(lock_file, create=False):
            yield
    else:
        yield


@contextlib.contextmanager
def unloaded(logs: Sequence[LogFile], dsh: DshFacts) -> Iterator[None]:
    """Checks at the last moment that the logs are unchanged, and keeps hosts out where DSH has a lock for that."""
    refuse_if_loaded(logs, DshFacts(dsh.options, dsh.readers))
    with contextlib.ExitStack() as stack:
        for log in logs:
            try:
                stack.enter_context(_dshs_own_lock(log))
                status = os.stat(log.path)
            except Busy:
                raise Refused(msg("a running DSH is using it")) from None
            except FileNotFoundError:
                raise Refused(msg("it is no longer there")) from None
            if (status.st_size, status.st_mtime_ns) != log.stamp[:2]:
                raise Refused(msg("{path} has just been changed; try again", path=Path(log.path)))
        yield
