"""Which session logs exist."""

import os
import re
import threading
from pathlib import Path

from msgspec import Struct

from tray_app.dsh import index
from tray_app.model.paths import for_system_call, without_long_prefix
from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import Message, msg
from tray_app.system.files import entries, refuse_dangling_link

LOG_NAME = re.compile(r"session(?:\.v(\d{1,6}))?\.jsonl(\.zstd)?")
_ESCAPED = re.compile(r"~([0-9A-F]{4})")


class LogFile(Struct, frozen=True):
    """A session's log in its newest format."""

    id: str
    path: str
    format: int
    size: int
    written_at: float
    stamp: tuple[int, ...]  # starts with the size; differs whenever the file does
    has_lock_file: bool
    beside: int = 0  # the number of other logs in its folder

    @property
    def short_id(self) -> str:
        return self.id.removeprefix("session-")[:8]


class Listing(Struct, frozen=True):
    logs: tuple[LogFile, ...] = ()  # newest first
    problems: tuple[Message, ...] = ()


def session_id(folder_name: str) -> str:
    """Returns the id that a session's folder is named after. DSH writes unsafe characters as ~XXXX."""
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), folder_name)


def _newest_log(folder: str) -> LogFile | None:
    """Returns the log with the newest format in a session's folder, or None if it has no log."""
    files = entries(folder)
    logs = []
    for file in files:
        match = LOG_NAME.fullmatch(file.name)
        if match:
            logs.append((int(match[1] or 0), file.path))
    if not logs:
        refuse_dangling_link(for_system_call(folder))
        return None
    version, newest = max(logs)
    path = for_system_call(without_long_prefix(newest))
    # The entry's own stat() would not do: on Windows a folder's listing lags behind a file that is being written.
    try:
        status = os.stat(path)
    except FileNotFoundError:
        refuse_dangling_link(path)
        raise
    return LogFile(
        id=session_id(os.path.basename(folder)),
        path=path,
        format=version,
        size=status.st_size,
        written_at=status.st_mtime * 1000,
        stamp=(status.st_size, status.st_mtime_ns, status.st_ctime_ns),
        has_lock_file=any(file.name == "session.lock" for file in files),
        beside=len(logs) - 1,
    )


class LogFolder:
    """A home's `sessions` folder. After the first look, only what was touched is looked at again."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._lock = threading.Lock()
        self._logs: dict[str, LogFile] = {}
        self._problems: dict[str, Message] = {}
        self._touched: set[str] = {str(root)}
        self._pruned = False

    def touch(self, path: str | None = None) -> None:
        """Marks the session that contains `path` for reading again. Any other path, or none, marks them all."""
        parts = Path(without_long_prefix(path)).parts[len(self.root.parts) :] if path else ()
        self._touched.add(os.path.join(self.root, *parts[:2]) if len(parts) >= 2 else str(self.root))

    def listing(self) -> Listing:
        with self._lock:
            before = set(self._logs)
            # They are popped one by one, since another thread may add to the set meanwhile.
            folders = {self._touched.pop() for _ in range(len(self._touched))}
            if str(self.root) in folders:
                self._logs = {}
                self._problems = {}
                self._note_database()
                folders = set()
                for workspace in self._folders_in(str(self.root)):
                    folders.update(self._folders_in(workspace))
            for folder in folders:
                self._read_session_folder(folder)
            if before - set(self._logs):
                self._pruned = False
            if not self._pruned:
                self._pruned = True
                index.drop_all_but(str(self.root), (log.path for log in self._logs.values()))
            return Listing(tuple(self._logs.values()), tuple(self._problems.values()))

    def _note_database(self) -> None:
        """Reports a session database as a problem, since only log files can be read."""
        database = self.root / ".segments" / "sessions.sqlite"
        if os.path.lexists(database):
            self._problems[str(database)] = msg(
                "Closeout cannot read the sessions in the database {path}", path=database
            )

    def _folders_in(self, folder: str) -> list[str]:
        """Lists the subfolders, with links. Broken links are included, so that reading them reports the problem."""
        try:
            children = entries(folder)
            if not children:
                refuse_dangling_link(folder)
            return [
                without_long_prefix(entry.path)
                for entry in children
                if entry.is_dir() or not os.path.exists(entry.path)
            ]
        except (Unreadable, OSError) as error:
            self._problems[folder] = cause_of(error)
            return []

    def _read_session_folder(self, folder: str) -> None:
        self._logs.pop(folder, None)
        self._problems.pop(folder, None)
        try:
            log = _newest_log(folder)
            if log:
                self._logs[folder] = log
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (Unreadable, OSError) as error:
            self._problems[folder] = cause_of(error)
