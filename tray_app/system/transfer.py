"""Moving a file or a folder, also to another disk. A move that was interrupted can be finished, or reversed."""

import errno
import filecmp
import os
import shutil
from pathlib import Path

from tray_app.model.paths import usable
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system.files import draft_in, entries, move, sweep_drafts


def is_real_folder(path: Path) -> bool:
    """Not a link to one, nor one of the junctions that stand in for links on Windows."""
    is_junction = getattr(path.lstat(), "st_reparse_tag", 0) == 0xA0000003
    return path.is_dir() and not path.is_symlink() and not is_junction


def _is_same_content(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return filecmp.cmp(one, other, shallow=False)


def _copy_whole(source: Path, destination: Path) -> None:
    draft = draft_in(destination.parent)
    try:
        shutil.copyfile(source, draft, follow_symlinks=False)
        if not draft.is_symlink():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            shutil.copystat(source, draft)
        move(draft, destination)
    finally:
        draft.unlink(missing_ok=True)


def _transfer_contents(source: Path, destination: Path) -> None:
    sweep_drafts(source)
    sweep_drafts(destination)
    for entry in entries(source):
        transfer(source / entry.name, destination / entry.name)
    source.rmdir()


def transfer(source: Path, destination: Path) -> None:
    """At every moment each file is whole in at least one of the two places. Nothing is overwritten.

    On one disk this is a single rename. Otherwise it goes file by file, and takes up what an earlier try has left.
    """
    source, destination = Path(usable(source)), Path(usable(destination))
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
        source.unlink()
    else:
        raise Refused(msg("{path} exists, and nothing is overwritten", path=destination))
