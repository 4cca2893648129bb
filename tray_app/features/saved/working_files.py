"""Reads and replaces single files of a working tree, byte for byte."""

import hashlib
import os
import stat
from pathlib import Path, PurePosixPath
from typing import Annotated

from msgspec import Meta, Struct

from tray_app.model.paths import for_system_call
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system.files import canonical, draft_in, fold_case, write_atomically


class FileState(Struct, frozen=True):
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
    is_link: bool = False
    is_executable: bool = False


def place_in(folder: Path, path: str) -> Path:
    """Returns where a file of the working tree is. Raises Refused if that is outside it, or in its git folder."""
    parts = PurePosixPath(path).parts
    file = folder.joinpath(*parts)
    is_plain_name = bool(parts) and not any(part.lower() in ("..", "/", ".git") for part in parts)
    expected_parent = fold_case(os.path.join(canonical(folder), *parts[:-1]))
    if not is_plain_name or canonical(file.parent) != expected_parent:
        raise Refused(msg("{path} leads out of the working tree", path=path))
    return Path(for_system_call(file))


def content_of(file: Path) -> bytes:
    return os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()


def state_of(file: Path) -> FileState | None:
    """Returns None if there is neither a file nor a link."""
    if not (file.is_symlink() or file.is_file()):
        return None
    is_executable = not file.is_symlink() and bool(file.stat().st_mode & stat.S_IXUSR)
    return FileState(hashlib.sha256(content_of(file)).hexdigest(), file.is_symlink(), is_executable)


def _set_executable(file: Path, is_executable: bool) -> None:
    mode = stat.S_IMODE(file.stat().st_mode)
    for_all_readers = (mode & 0o444) >> 2
    file.chmod(mode | for_all_readers if is_executable else mode & ~0o111)


def put(file: Path, state: FileState, content: bytes) -> None:
    """Replaces the file in one step, so that a kill leaves either the old content or the new."""
    if file.is_dir() and not file.is_symlink():
        for folder, _, _ in os.walk(file, topdown=False):
            os.rmdir(folder)  # This fails unless it is empty.
    if state.is_link:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = draft_in(file.parent)
        draft.symlink_to(os.fsdecode(content))
        draft.replace(file)
        return
    if file.is_symlink():  # A write would go to the link's target.
        file.unlink()
    write_atomically(file, content, private=False)
    _set_executable(file, state.is_executable)
