"""Lists the files below a folder that have changed since a given time."""

import itertools
import os
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Set
from functools import cached_property
from operator import itemgetter
from pathlib import Path

from msgspec import Struct

from tray_app.git.discovery import MAX_FOLDERS, is_repository
from tray_app.model.paths import for_system_call
from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import Message, msg
from tray_app.system.files import fold_case, is_link

SKIPPED_FOLDERS = ("node_modules", ".git", "__pycache__", ".venv", "dist", "build", "target")
SCRIPT_SUFFIXES = (".py", ".sh", ".ps1", ".mjs", ".cjs", ".js", ".ts", ".bat", ".cmd", ".rb", ".pl", ".sql")

# A file's mtime and ctime (both in seconds), its size and its name.
# It is a plain tuple for speed, since real folders hold 100,000 files.
File = tuple[float, float, int, str]


class Scratch(Struct, dict=True):
    """The result of scanning one folder and all that is below it."""

    dir: Path
    files: dict[str, list[File]] = {}  # by folder
    problems: list[Message] = []

    @cached_property
    def _by_time(self) -> list[tuple[float, str, File]]:
        """Lists each file with its folder, under its mtime and under its ctime."""
        timed = []
        for parent, files in self.files.items():
            timed += [(time, parent, file) for file in files for time in set(file[:2])]
        return sorted(timed)

    @cached_property
    def _by_name(self) -> dict[str, tuple[str, File]]:
        by_name: dict[str, tuple[str, File]] = {}
        for parent, files in self.files.items():
            by_name |= {fold_case(os.path.join(parent, file[3])): (parent, file) for file in files}
        return by_name

    @cached_property
    def _mtimes(self) -> list[float]:
        return sorted(map(itemgetter(0), itertools.chain.from_iterable(self.files.values())))

    def count_modified_since(self, seconds: float) -> int:
        return len(self._mtimes) - bisect_left(self._mtimes, seconds)

    def select(self, first: float, last: float, paths: Iterable[str]) -> dict[str, list[File]]:
        """Returns the files that changed in that period, in seconds, and those with these canonical paths."""
        start = bisect_left(self._by_time, first, key=itemgetter(0))
        end = bisect_right(self._by_time, last, key=itemgetter(0))
        chosen = {(parent, file) for _, parent, file in self._by_time[start:end]}
        chosen |= {self._by_name[path] for path in paths if path in self._by_name}
        by_folder: dict[str, list[File]] = {}
        for parent, file in sorted(chosen):
            by_folder.setdefault(parent, []).append(file)
        return by_folder


def _scan_folder(folder: str, since: float, queue: list[str]) -> list[File]:
    """Returns the files directly in `folder` that changed at `since` or later. Subfolders are added to `queue`."""
    files: list[File] = []
    # Through a descriptor, each stat() need not walk the whole path again.
    handle: str | int = for_system_call(folder)
    if sys.platform != "win32":
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(handle) as entries:
            for entry in entries:
                try:
                    if entry.is_dir(follow_symlinks=False):
                        if entry.name[0] != "_" and entry.name not in SKIPPED_FOLDERS and not is_link(entry):
                            queue.append(os.path.join(folder, entry.name))
                        continue
                    status = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                if status.st_mtime >= since or status.st_ctime >= since:
                    files.append((status.st_mtime, status.st_ctime, status.st_size, entry.name))
    finally:
        if isinstance(handle, int):
            os.close(handle)
    return files


def _is_skipped(folder: str, without: Set[str]) -> bool:
    return fold_case(folder) in without or os.path.basename(folder).startswith(".") or is_repository(Path(folder))


def scan(folder: Path, since_ms: float, is_scratch: bool = True, without: Set[str] = frozenset()) -> Scratch:
    """Finds the files below `folder` that changed at `since_ms` or later.

    Unless it is a scratch folder, the scan skips repositories, hidden folders and the folders in `without`. Raises
    Unreadable if there are too many folders.
    """
    scratch = Scratch(folder)
    queue = [str(folder)]
    for current in queue:
        if len(queue) > MAX_FOLDERS:
            raise Unreadable(msg("{dir} has more than {count} folders", dir=folder, count=MAX_FOLDERS))
        if not is_scratch and _is_skipped(current, without):
            continue
        try:
            scratch.files[current] = _scan_folder(current, since_ms / 1000, queue)
        except FileNotFoundError:
            continue
        except OSError as error:
            scratch.problems.append(cause_of(error))
    return scratch
