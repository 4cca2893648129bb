"""The content of a file as git knows it: a mode and an id. Two files are the same only if both are equal."""

import hashlib
import os
import stat
import time
from collections.abc import Iterable
from typing import NamedTuple

from tray_app.git.reader import GitReader
from tray_app.model.paths import for_system_call
from tray_app.system.files import Stamp, is_racy, stamp_of

REGULAR = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"
SUBMODULE = "160000"
MAX_HASHED = 32 << 20  # A larger file is known by its size and its times.


class Blob(NamedTuple):
    mode: str
    id: str

    @property
    def exists(self) -> bool:
        return self != ABSENT


ABSENT = Blob("", "")
KnownIds = dict[tuple[str, Stamp], str]  # the ids of files that need not be read again


class Delta(NamedTuple):
    """What happens to one file."""

    path: str
    old: Blob
    new: Blob


def parse_blob(mode: str, blob_id: str) -> Blob:
    return Blob(mode, blob_id) if int(mode) else ABSENT


def parse_delta(fields: str, path: str) -> Delta:
    """Reads a record of git's raw diff format. A merge has several old versions, of which the first is taken."""
    *words, _status = fields.strip().lstrip(":").split()
    versions = list(map(parse_blob, words[: len(words) // 2], words[len(words) // 2 :]))
    return Delta(path, versions[0], versions[-1])


def mode_of(status: os.stat_result) -> str:
    if stat.S_ISLNK(status.st_mode):
        return SYMLINK
    # Windows has no such bit. Python makes one up from the file's ending.
    return EXECUTABLE if status.st_mode & stat.S_IXUSR and os.name != "nt" else REGULAR


def id_of(content: bytes, algorithm: str = "sha1") -> str:
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(content), content)).hexdigest()


def _quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r") + '"'


def working_blobs(git: GitReader, modes: dict[str, str], known: KnownIds) -> dict[str, Blob]:
    """Returns these working files as git would store them, so with its line ends. An empty mode is the file's own."""
    read_at = time.time_ns()
    blobs = {}
    to_read = {}
    for path, mode in modes.items():
        file = for_system_call(git.folder / path)
        try:
            status = os.lstat(file)
        except (FileNotFoundError, NotADirectoryError):
            blobs[path] = ABSENT
            continue
        own_mode = mode_of(status)
        mode = mode or (own_mode if git.trusts_modes or own_mode == SYMLINK else REGULAR)
        stamp = stamp_of(file, status)
        if mode == SUBMODULE:
            blobs[path] = Blob(mode, GitReader(git.folder / path).output("rev_parse", "HEAD").strip())
        elif own_mode == SYMLINK:
            blobs[path] = Blob(mode, id_of(os.fsencode(os.readlink(file)), git.hash_algorithm))
        elif (path, stamp) in known:
            blobs[path] = Blob(mode, known[path, stamp])
        elif stat.S_ISREG(status.st_mode) and status.st_size <= MAX_HASHED and os.access(file, os.R_OK):
            to_read[path] = (mode, stamp)
        else:
            blobs[path] = Blob(mode, id_of(repr(stamp).encode()))
    ids = git.output("hash_object", stdin_paths=True, lines=map(_quoted, to_read)).split() if to_read else []
    for (path, (mode, stamp)), blob_id in zip(to_read.items(), ids, strict=True):
        blobs[path] = Blob(mode, blob_id)
        if not is_racy(stamp, read_at):
            known[path, stamp] = blob_id
    return blobs


def blob_sizes(git: GitReader, ids: Iterable[str]) -> dict[str, int]:
    """Returns the size of each of these objects that is in this clone."""
    rows = map(str.split, git.output("cat_file", batch_check=True, lines=ids).splitlines())
    return {words[0]: int(words[-1]) for words in rows if words[-1].isdigit()}


def read_blobs(git: GitReader, blobs: Iterable[Blob], max_size: int) -> dict[str, bytes]:
    """Returns the content of these blobs by id, without those that are larger or are not in this clone."""
    ids = {blob.id for blob in blobs if blob.exists}
    sizes = {blob_id: size for blob_id, size in blob_sizes(git, ids).items() if size <= max_size} if ids else {}
    output = git.output("cat_file", batch=True, lines=sizes).encode(errors="surrogateescape") if sizes else b""
    contents = {}
    position = 0
    for blob_id, size in sizes.items():
        start = output.index(b"\n", position) + 1
        contents[blob_id] = output[start : start + size]
        position = start + size + 1
    return contents
