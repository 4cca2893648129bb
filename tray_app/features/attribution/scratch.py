"""Lists the files below a folder that have changed since a given time."""

import os
import sys
from bisect import bisect_left
from collections.abc import Iterable, Set
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from tray_app.features.attribution.ownership import FolderView
from tray_app.features.attribution.spans import SLACK_MS, Timeline
from tray_app.git.discovery import MAX_FOLDERS, is_repository
from tray_app.model.paths import for_system_call
from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import Message, msg
from tray_app.system.files import FileTimes, fold_case, is_link, times_of

SKIPPED_FOLDERS = ("node_modules", ".git", "__pycache__", ".venv", "dist", "build", "target")
SCRIPT_SUFFIXES = (".py", ".sh", ".ps1", ".mjs", ".cjs", ".js", ".ts", ".bat", ".cmd", ".rb", ".pl", ".sql")


def timeline_of(files: Iterable[tuple[str, FileTimes]]) -> Timeline[str]:
    """A file that was renamed, or got another mode, is there twice."""
    timed = []
    for path, times in files:
        timed.append((times.changed_at, path))
        if abs(times.changed_at - times.modified_at) > SLACK_MS:
            timed.append((times.modified_at, path))
    return Timeline(timed)


class Scan(Struct, dict=True):
    files: dict[str, FileTimes] = {}
    problems: list[Message] = []

    @cached_property
    def timeline(self) -> Timeline[str]:
        return timeline_of(self.files.items())

    @cached_property
    def _last_changes(self) -> list[float]:
        return sorted(map(max, self.files.values()))

    def count_since(self, time: float) -> int:
        return len(self._last_changes) - bisect_left(self._last_changes, time)

    def owned(self, view: FolderView) -> dict[str, Message]:
        """Returns the files that count as the session's, each with the reason."""
        window = view.ownership.window
        owned = dict.fromkeys(self.timeline.since(window.start), window.reason) if window else {}
        for place, named in view.named.items():
            path = view.ownership.spelled[place]
            if path in self.files and self.files[path].changed_at >= named[0].spans.first:
                owned[path] = named[0].reason
        for path, calls in view.changed_during_calls(self.timeline):
            owned.setdefault(path, calls.reason)
        return owned


def _scan_folder(folder: str, since: float, files: dict[str, FileTimes], queue: list[str]) -> None:
    # Through a descriptor, each stat() need not walk the whole path again.
    handle: str | int = for_system_call(folder)
    if sys.platform != "win32":
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    prefix = os.path.join(folder, "")
    try:
        for entry in list(os.scandir(handle)):
            path = prefix + entry.name
            if entry.is_dir(follow_symlinks=False):
                if entry.name[0] != "_" and entry.name not in SKIPPED_FOLDERS and not is_link(entry):
                    queue.append(path)
                continue
            try:
                times = times_of(path, entry.stat(follow_symlinks=False))
            except FileNotFoundError:
                continue
            if max(times) >= since:
                files[path] = times
    finally:
        if isinstance(handle, int):
            os.close(handle)


def _is_skipped(folder: str, without: Set[str]) -> bool:
    return fold_case(folder) in without or os.path.basename(folder).startswith(".") or is_repository(Path(folder))


def scan(folder: Path, since: float, is_scratch: bool = True, without: Set[str] = frozenset()) -> Scan:
    """Finds the files below `folder` that changed at `since` or later.

    Unless it is a scratch folder, the scan skips repositories, hidden folders and the folders in `without`. Raises
    Unreadable if there are too many folders.
    """
    found = Scan()
    queue = [str(folder)]
    for current in queue:
        if len(queue) > MAX_FOLDERS:
            raise Unreadable(msg("{dir} has more than {count} folders", dir=folder, count=MAX_FOLDERS))
        try:
            if is_scratch or not _is_skipped(current, without):
                _scan_folder(current, since, found.files, queue)
        except FileNotFoundError:
            continue
        except OSError as error:
            found.problems.append(cause_of(error))
    return found
