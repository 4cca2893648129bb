"""Reading other programs' files without getting in their way, and replacing files whole."""

import contextlib
import errno
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Container
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

import msgspec

from tray_app.model.paths import SHORT_ENOUGH, for_system_call, long_spelling, without_long_prefix
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system import folders

T = TypeVar("T")
MAX_FILE = 32 << 20
_JUNCTION_TAG = 0xA0000003
_COARSEST_CLOCK_NS = 2e9  # that of FAT
_DRAFT = re.compile(r"\.closeout-(?:(\d{1,9})-)?[0-9a-f]{12}\.tmp")


def open_shared(path: Path) -> BinaryIO:
    """Opens a file for reading, without keeping its owner from renaming or deleting it."""
    if sys.platform == "win32":
        from tray_app.system import windows

        return windows.open_shared(Path(for_system_call(path)))
    # Opening a named pipe would otherwise wait for a writer.
    return open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def read_bytes(path: Path, limit: int = MAX_FILE) -> bytes | None:
    """The whole file, or None if there is none."""
    try:
        with open_shared(path) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise Unreadable(msg("{path} is not an ordinary file", path=path))
            if status.st_size > limit:
                raise Unreadable(msg("{path} is larger than the limit of {size} MB", path=path, size=limit >> 20))
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_json(path: Path, shape: type[T]) -> T | None:
    """A JSON file as `shape`, or None if there is none. Errors never quote the content."""
    import json

    content = read_bytes(path)
    if content is None:
        return None
    try:
        return msgspec.convert(json.loads(content), shape)
    except json.JSONDecodeError as error:
        raise Unreadable(msg("{path} is not valid JSON (line {line})", path=path, line=error.lineno)) from None
    except msgspec.ValidationError as error:
        raise Unreadable(msg("{path} has an unexpected value: {error}", path=path, error=str(error))) from None
    except RecursionError:
        raise Unreadable(msg("{path} is nested too deeply", path=path)) from None
    except ValueError:
        raise Unreadable(msg("{path} is not UTF-8 text", path=path)) from None


def refuse_dangling_link(path: Path | str) -> None:
    """Raises Unreadable if a path is missing because of a broken link, which may hide anything."""
    for place in (Path(path), *Path(path).parents):
        if os.path.lexists(place):
            if not os.path.exists(place):
                raise Unreadable(msg("{path} is a link to something that is not there", path=place))
            return


def entries(folder: Path | str) -> list[os.DirEntry[str]]:
    """A folder's entries, each with a path that can be used; none if it does not exist."""
    try:
        children = list(os.scandir(for_system_call(folder)))
        if sys.platform == "win32" and any(len(entry.path) > SHORT_ENOUGH for entry in children):
            return list(os.scandir(long_spelling(os.fspath(folder))))
        return children
    except FileNotFoundError:
        return []


def subfolders(folder: Path) -> list[Path]:
    return sorted(Path(entry.path) for entry in entries(folder) if entry.is_dir())


def _is_abandoned(draft: os.DirEntry[str], writer_pid: str | None) -> bool:
    import psutil

    if not writer_pid or not psutil.pid_exists(int(writer_pid)):
        return True
    return time.time() - draft.stat(follow_symlinks=False).st_mtime > 3600


def is_draft(name: str) -> bool:
    return bool(_DRAFT.fullmatch(name))


def sweep_drafts(folder: Path) -> None:
    """Removes the unfinished files of a Closeout that was killed in the middle of a write."""
    with contextlib.suppress(OSError):
        for entry in entries(folder):
            match = _DRAFT.fullmatch(entry.name)
            if match and _is_abandoned(entry, writer_pid=match[1]):
                remove = remove_tree if entry.is_dir(follow_symlinks=False) else remove_file
                remove(Path(entry.path))


def _write_via_draft(folder: Path, path: Path, content: bytes, private: bool) -> None:
    """Writes a draft in `folder`, and then renames it to `path`."""
    draft = draft_in(folder)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            draft.chmod(stat.S_IMODE(path.stat().st_mode))
        rename_with_retries(os.replace, draft, path)
    finally:
        remove_file(draft)


def remove_file(file: Path) -> None:
    """Removes a file if it is there, also a read-only one, which Windows refuses at first."""
    with contextlib.suppress(FileNotFoundError):
        if sys.platform == "win32" and not file.is_symlink():
            file.chmod(0o600)
        file.unlink()


def write_atomically(path: Path, content: bytes, *, private: bool = True) -> None:
    """Replaces a file so that readers see the old content or the new. Links and permissions are kept.

    The draft is made in Closeout's own folder where it can be, so that a kill leaves nothing among the user's files.
    """
    path = Path(for_system_call(os.path.realpath(for_system_call(path))))
    drafts = folders.cache() / "drafts"
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700 if private else 0o777)
    sweep_drafts(path.parent)
    if sys.platform != "win32":  # On Windows a file keeps the access rights of the folder that it was made in.
        with contextlib.suppress(OSError):
            folders.cache().mkdir(parents=True, exist_ok=True, mode=0o700)
            drafts.mkdir(exist_ok=True)
            sweep_drafts(drafts)
            ours = drafts.stat()
            theirs = path.parent.stat()
            if (ours.st_dev, ours.st_gid) == (theirs.st_dev, theirs.st_gid):
                _write_via_draft(drafts, path, content, private)
                return
    try:
        _write_via_draft(path.parent, path, content, private)
    except OSError as error:
        error.filename = str(path)
        raise


def rename_with_retries(rename: Callable[[Path, Path], None], source: Path, destination: Path) -> None:
    """Renames, with retries on Windows. There it fails briefly while a reader or a virus scanner has the file open."""
    retries = 20 if sys.platform == "win32" else 0
    for _ in range(retries):
        with contextlib.suppress(PermissionError):
            return rename(source, destination)
        time.sleep(0.05)
    return rename(source, destination)


def canonical(path: Path | str) -> str:
    """One spelling for each place: links resolved, and letter case folded where it does not count."""
    return fold_case(without_long_prefix(os.path.realpath(for_system_call(path))))


def fold_case(path: str) -> str:
    return path.lower() if sys.platform == "darwin" else os.path.normcase(path)


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it. Both must be canonical."""
    path = without_long_prefix(path)
    folder = without_long_prefix(folder)
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_within_any(path: str, folders: Container[str]) -> bool:
    """Like `within`, for any number of folders."""
    while path not in folders and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path in folders


def is_junction(status: os.stat_result) -> bool:
    return getattr(status, "st_reparse_tag", 0) == _JUNCTION_TAG


def is_link(entry: os.DirEntry[str]) -> bool:
    """A symbolic link, or one of the junctions that stand in for them on Windows."""
    return (sys.platform == "win32" and is_junction(entry.stat(follow_symlinks=False))) or entry.is_symlink()


def link_folder(link: Path, target: Path) -> None:
    if sys.platform == "win32":  # There, a symbolic link needs a privilege.
        import _winapi

        if target.is_dir():
            _winapi.CreateJunction(str(target), str(link))
    else:
        link.symlink_to(os.path.relpath(target, os.path.realpath(link.parent)))


def _make_contents_writable(folder: Path) -> None:
    for parent, folder_names, file_names in os.walk(folder):
        for name in folder_names + file_names:
            path = os.path.join(parent, name)
            with contextlib.suppress(OSError):
                if os.path.realpath(path).startswith(os.path.realpath(folder)):
                    os.chmod(path, 0o700)


def modified_at(path: Path) -> float:
    """Returns when a file was last changed, in milliseconds since the epoch, or 0 if that cannot be read."""
    try:
        return path.stat().st_mtime * 1000
    except OSError:
        return 0


class FileTimes(NamedTuple):
    """Both are in milliseconds since the epoch."""

    modified_at: float
    changed_at: float  # This also moves when the file is renamed, or is copied with its old date.


class Stamp(NamedTuple):
    """What tells, without reading a file, that it has not changed."""

    size: int
    modified_ns: int
    changed_ns: int


def _changed_ns(path: str, status: os.stat_result) -> int:
    if sys.platform == "win32":  # There, st_ctime is when the file was created, and a rename keeps it.
        from tray_app.system import windows

        return max(status.st_ctime_ns, windows.change_time(for_system_call(path)))
    return status.st_ctime_ns


def stamp_of(path: str, status: os.stat_result) -> Stamp:
    return Stamp(status.st_size, status.st_mtime_ns, _changed_ns(path, status))


def times_of(path: str, status: os.stat_result) -> FileTimes:
    return FileTimes(status.st_mtime * 1000, _changed_ns(path, status) / 1e6)


def is_racy(stamp: Stamp, read_at_ns: int) -> bool:
    """Whether the file was so new when it was read that it could change again and keep its stamp."""
    return read_at_ns - stamp.changed_ns < _COARSEST_CLOCK_NS


def file_times(path: Path | str) -> FileTimes:
    """Returns the times of a file. If it is gone, those of the nearest folder above it stand in."""
    file = os.fspath(path)
    try:
        return times_of(file, os.lstat(for_system_call(file)))
    except OSError:
        if file == os.path.dirname(file):
            raise
        return file_times(os.path.dirname(file))


def remove_tree(folder: Path) -> None:
    """Deletes a folder, including read-only files and those that a process which has just ended still holds."""
    import shutil

    if sys.platform == "win32":
        folder = Path(long_spelling(str(folder)))
    for pause in (0, 0.1, 0.5, 1):
        time.sleep(pause)
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.lexists(folder):
            return
        _make_contents_writable(folder)
    shutil.rmtree(folder)


def copy_tree(
    source: Path,
    copy: Path,
    relink: Callable[[Path], Path],
    tick: Callable[[], None] = lambda: None,
    skip: tuple[str, ...] = (),
) -> None:
    """Copies a folder. The files are real copies, since a plugin may write beside its own code.

    `relink` says where the copy of a link to a folder should point. `tick` is called before each entry.
    """
    import shutil

    copy = Path(for_system_call(copy))
    copy.mkdir(parents=True, exist_ok=True)
    for entry in entries(source):
        if entry.name in skip:
            continue
        tick()
        if is_link(entry):
            real = Path(without_long_prefix(os.path.realpath(entry.path)))
            if real.is_file():
                shutil.copy2(real, copy / entry.name)
            elif not os.path.lexists(copy / entry.name):
                link_folder(copy / entry.name, relink(real))
        elif entry.is_dir():
            copy_tree(Path(entry.path), copy / entry.name, relink, tick, skip)
        elif entry.is_file():
            shutil.copy2(entry.path, for_system_call(copy / entry.name))


def move(source: Path, destination: Path) -> None:
    """Renames a file or folder in one step. Raises FileExistsError instead of replacing anything."""
    source = Path(for_system_call(source))
    destination = Path(for_system_call(destination))
    if os.path.lexists(destination):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(destination))
    destination.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    rename_with_retries(os.rename, source, destination)


def draft_in(folder: Path) -> Path:
    """A name for an unfinished file, which `sweep_drafts` removes if its writer is killed."""
    return folder / f".closeout-{os.getpid()}-{os.urandom(6).hex()}.tmp"


def remove_matching(folder: Path, names: str) -> None:
    """Removes the files whose name matches this pattern, and then the folder if nothing else is in it."""
    sweep_drafts(folder)
    for entry in entries(folder):
        if re.fullmatch(names, entry.name) and not entry.is_dir(follow_symlinks=False):
            Path(entry.path).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        folder.rmdir()
