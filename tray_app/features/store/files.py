"""Reads working files byte for byte, and moves large ones in and out of a store without holding them in memory.

dulwich keeps a whole object in memory, so a large file is streamed as one of git's loose objects.
"""

import hashlib
import os
import stat
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tray_app.git.blobs import ABSENT, SYMLINK, Blob, id_of, mode_of
from tray_app.model.paths import for_system_call
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system.files import Stamp, draft_in, fold_case, open_shared, remove_file, rename_with_retries, stamp_of

MAX_FILE_SIZE = 1 << 30
LARGE = 8 << 20
_CHUNK = 1 << 20


class Found(NamedTuple):
    mode: str
    stamp: Stamp
    is_private: bool


def stamp_at(file: str) -> Found | None:
    """Finds a file or a link. Anything else counts as no file."""
    try:
        status = os.lstat(for_system_call(file))
    except (FileNotFoundError, NotADirectoryError):
        return None
    is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
    return Found(mode_of(status), stamp_of(file, status), not status.st_mode & 0o044) if is_file else None


def _is_spelled_so(folder: Path, path: str) -> bool:
    for name in path.split("/"):
        try:
            if name not in os.listdir(for_system_call(folder)):
                return False
        except OSError:
            return False
        folder /= name
    return True


def other_spellings(folder: Path, paths: Iterable[str]) -> set[str]:
    """Returns the paths that only lead to the file of another one among them, because the disk ignores letter case.

    Git lists both names after a rename that changes only letter case. One of them must count as having no file.
    """
    by_place: dict[str, list[str]] = {}
    for path in paths:
        by_place.setdefault(fold_case(path), []).append(path)
    others: set[str] = set()
    for twins in by_place.values():
        if len(twins) > 1:
            real = [path for path in twins if _is_spelled_so(folder, path)] or [min(twins)]
            others |= set(twins).difference(real)
    return others


def read_small(file: str, mode: str) -> bytes:
    if mode == SYMLINK:
        return os.fsencode(os.readlink(for_system_call(file)))
    with open_shared(Path(file)) as opened:
        return opened.read()


def read_text(file: Path, limit: int = MAX_FILE_SIZE) -> bytes | None:
    """Returns what a file or a link holds, which is nothing if it is not there, or None if it is larger."""
    found = stamp_at(str(file))
    if found is None:
        return b""
    return read_small(str(file), found.mode) if found.stamp.size <= limit else None


def _hash_in_pieces(file: str, take: Callable[[bytes], object]) -> str:
    """Passes on the file as a git object, and returns its id. What is appended meanwhile is left for the next save."""
    with open_shared(Path(file)) as opened:
        remaining = os.fstat(opened.fileno()).st_size
        piece = b"blob %d\0" % remaining
        digest = hashlib.sha1()
        while piece:
            digest.update(piece)
            take(piece)
            piece = opened.read(min(_CHUNK, remaining))
            remaining -= len(piece)
    if remaining:
        raise Unreadable(msg("{path} has just been changed; try again", path=Path(file)))
    return digest.hexdigest()


def blob_of(file: Path | str) -> Blob:
    """Returns the file's content as it is, without git's conversions."""
    found = stamp_at(str(file))
    if found is None:
        return ABSENT
    mode = found.mode
    return Blob(mode, id_of(read_small(str(file), mode)) if mode == SYMLINK else _hash_in_pieces(str(file), len))


def blobs_in(folder: Path, paths: Collection[str]) -> dict[str, Blob]:
    absent = other_spellings(folder, paths)
    return {path: ABSENT if path in absent else blob_of(os.path.join(folder, path)) for path in paths}


def loose_path(objects: Path, blob_id: str) -> Path:
    return objects / blob_id[:2] / blob_id[2:]


def write_loose(file: str, objects: Path) -> str:
    draft = draft_in(objects)
    compressor = zlib.compressobj(1)
    try:
        with draft.open("xb") as output:
            blob_id = _hash_in_pieces(file, lambda piece: output.write(compressor.compress(piece)))
            output.write(compressor.flush())
            output.flush()
            os.fsync(output.fileno())
        loose_path(objects, blob_id).parent.mkdir(exist_ok=True)
        rename_with_retries(os.replace, draft, loose_path(objects, blob_id))
    finally:
        remove_file(draft)
    return blob_id


def read_loose(path: Path) -> Iterator[bytes]:
    decompressor = zlib.decompressobj()
    has_header = True
    with path.open("rb") as opened:
        while compressed := decompressor.unconsumed_tail or opened.read(_CHUNK):
            try:
                piece = decompressor.decompress(compressed, _CHUNK)
            except zlib.error:
                raise Unreadable(msg("{path} is damaged", path=path)) from None
            yield piece.partition(b"\0")[2] if has_header else piece
            has_header = False
    yield decompressor.flush()
