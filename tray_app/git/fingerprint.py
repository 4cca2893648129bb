"""Tells cheaply whether anything in a repository has changed, without reading any file's content."""

import os
from pathlib import Path

from tray_app.git.folders import common_git_folder, git_folder
from tray_app.git.repository import read_status
from tray_app.model.paths import for_system_call


def file_stamp(path: Path) -> tuple[int, int, int] | None:
    """Returns a value that changes when the file does, or None if it cannot be seen."""
    try:
        status = os.lstat(for_system_call(path))
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def fingerprint(folder: Path) -> int:
    """Returns a number that changes with the refs, the stashes, the index and the uncommitted files."""
    repository = read_status(folder, in_full=False)
    refs = repository.git.output("for_each_ref", format="%(refname) %(objectname)")
    reflogs = (git_folder(folder) / "logs" / "HEAD", common_git_folder(folder) / "logs" / "refs" / "stash")
    files = (*reflogs, *(folder / change.path for change in repository.changes))
    return hash((repository.head, refs, tuple(repository.changes), tuple(map(file_stamp, files))))
