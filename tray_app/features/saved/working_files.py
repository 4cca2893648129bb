"""Replaces files of a folder, each in one step. Their new contents wait in a draft folder there until all are ready."""

import contextlib
import os
import stat
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath

from tray_app.features.store import Store, blob_of
from tray_app.git.blobs import EXECUTABLE, SYMLINK, Blob
from tray_app.model.paths import for_system_call
from tray_app.model.problems import Refused, Unreadable
from tray_app.model.text import Message, msg
from tray_app.system.files import (
    canonical,
    draft_in,
    fold_case,
    remove_file,
    remove_tree,
    rename_with_retries,
    sweep_drafts,
)

Drafts = dict[str, Path | None]  # by path, the file that takes its place; None deletes it


def place_in(folder: Path, path: str) -> Path:
    """Returns where a file of the folder is. Raises Refused if that is outside it, or in its git folder."""
    parts = PurePosixPath(path).parts
    file = folder.joinpath(*parts)
    is_plain_name = bool(parts) and not any(part.lower() in ("..", "/", ".git") for part in parts)
    expected_parent = fold_case(os.path.join(canonical(folder), *parts[:-1]))
    if not is_plain_name or canonical(file.parent) != expected_parent:
        raise Refused(msg("{path} leads out of the working tree", path=path))
    return Path(for_system_call(file))


@contextlib.contextmanager
def draft_folder(folder: Path) -> Iterator[Path]:
    sweep_drafts(folder)
    drafts = draft_in(folder)
    drafts.mkdir()
    try:
        yield drafts
    finally:
        remove_tree(drafts)


def drafts_from_store(store: Store, blobs: Mapping[str, Blob], place: Path, private: Collection[str]) -> Drafts:
    drafts: Drafts = dict.fromkeys(blobs)
    private = set(private)
    present = {path: blob for path, blob in blobs.items() if blob.exists}
    for (path, blob), pieces in zip(present.items(), store.contents(present.values()), strict=True):
        draft = drafts[path] = draft_in(place)
        if blob.mode == SYMLINK:
            draft.symlink_to(os.fsdecode(b"".join(pieces)))
            continue
        draft.touch((0o777 if blob.mode == EXECUTABLE else 0o666) & (0o700 if path in private else 0o777))
        with draft.open("wb") as file:
            file.writelines(pieces)
        if blob_of(draft).id != blob.id:
            raise Unreadable(msg("{path} is damaged", path=store.path / path))
    return drafts


def _is_writable(file: Path) -> bool:
    """Windows refuses to replace a file that is read-only, or that a program such as Word has open."""
    if sys.platform == "win32":
        from tray_app.system import windows

        if not (os.access(file, os.W_OK) and windows.can_be_deleted(str(file))):
            return False
    try:
        os.close(os.open(file, os.O_WRONLY))
    except OSError as error:
        return not isinstance(error, PermissionError)
    return True


def obstacle_to(folder: Path, path: str, deleted: Collection[str]) -> Message | None:
    """Returns why a file cannot be replaced, if that can be told beforehand."""
    for parent in reversed(PurePosixPath(path).parents[:-1]):
        if parent.as_posix() in deleted:
            return None
        if (folder / parent).is_symlink() or (folder / parent).is_file():
            return msg("{path} is in the way", path=parent.as_posix())
    file = place_in(folder, path)
    if file.is_dir() and not file.is_symlink():
        inside = (inner for inner in file.rglob("*") if inner.is_symlink() or not inner.is_dir())
        is_emptied = all(f"{path}/{inner.relative_to(file).as_posix()}" in deleted for inner in inside)
        return None if is_emptied else msg("{path} is in the way", path=path)
    nearest_folder = next(parent for parent in file.parents if parent.is_dir())
    if not os.access(nearest_folder, os.W_OK) or (file.is_file() and not file.is_symlink() and not _is_writable(file)):
        return msg("{path} is read-only, or is open in another program", path=path)
    return None


def _keep_permissions(file: Path, draft: Path) -> None:
    if file.is_file() and not (file.is_symlink() or draft.is_symlink()):
        mode = stat.S_IMODE(file.stat().st_mode)
        is_executable = draft.stat().st_mode & stat.S_IXUSR
        draft.chmod(mode | (mode & 0o444) >> 2 if is_executable else mode & ~0o111)


def replace_files(folder: Path, drafts: Drafts, replaced: list[str]) -> None:
    """Adds each path to `replaced` once it is done. Deletions come first, since another file may take the name."""
    for path, draft in sorted(drafts.items(), key=lambda item: item[1] is not None):
        file = place_in(folder, path)
        if draft is None:
            remove_file(file)
        else:
            if file.is_dir() and not file.is_symlink():
                for inner, _, _ in os.walk(file, topdown=False):
                    os.rmdir(inner)  # This fails unless it is empty.
            file.parent.mkdir(parents=True, exist_ok=True)
            _keep_permissions(file, draft)
            rename_with_retries(os.replace, draft, file)
        replaced.append(path)
