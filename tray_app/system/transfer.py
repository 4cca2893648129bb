"""Moving a file or a folder, also to another disk. A move that was interrupted can be finished, or reversed."""

import errno
import filecmp
import os
import shutil
import stat
import sys
from pathlib import Path

from tray_app.model.paths import for_system_call
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system.files import draft_in, entries, is_junction, move, remove_file, sweep_drafts


def is_real_folder(path: Path) -> bool:
    """Whether it is a folder, and neither a link to one nor a Windows junction."""
    return path.is_dir() and not path.is_symlink() and not is_junction(path.lstat())


def _is_same_content(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return filecmp.cmp(one, other, shallow=False)


def _copy_whole(source: Path, destination: Path) -> None:
    """Copies a file through a draft, so that the destination is either complete or absent."""
    draft = draft_in(destination.parent)
    try:
        shutil.copyfile(source, draft, follow_symlinks=False)
        if not draft.is_symlink():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            shutil.copystat(source, draft)
        move(draft, destination)
    finally:
        remove_file(draft)


def _remove_original(source: Path, destination: Path) -> None:
    if sys.platform == "win32":
        source.chmod(stat.S_IWRITE)  # Windows does not delete a read-only file, such as one of git's objects.
    else:
        # After a power cut, the copy's name must be on its disk before the original is gone from the other.
        folder = os.open(destination.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    remove_file(source)


def _transfer_contents(source: Path, destination: Path) -> None:
    sweep_drafts(source)
    sweep_drafts(destination)
    for entry in entries(source):
        transfer(source / entry.name, destination / entry.name)
    source.rmdir()


def transfer(source: Path, destination: Path) -> None:
    """Moves a file or folder. At every moment each file is whole in at least one place. Nothing is overwritten.

    On one disk this is a single rename. Otherwise it goes file by file, and continues what an earlier try has left.
    """
    source = Path(for_system_call(source))
    destination = Path(for_system_call(destination))
    if not os.path.lexists(destination):
        try:
            move(source, destination)
            return
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
        if is_real_folder(source):
            destination.mkdir()
            shutil.copymode(source, destination)
        else:
            _copy_whole(source, destination)
    if is_real_folder(source) and is_real_folder(destination):
        _transfer_contents(source, destination)
    elif _is_same_content(source, destination):
        _remove_original(source, destination)
    else:
        raise Refused(msg("{path} exists, and nothing is overwritten", path=destination))
