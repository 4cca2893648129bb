"""The home's other files, which plugins and `!!js` expressions may read at a start."""

import contextlib
import hashlib
import os
import re
import zlib
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.profile.holders import HeldByHosts
from tray_app.model.problems import Unreadable
from tray_app.system.files import entries, is_link, read_bytes

MAX_FILES = 20_000
MAX_BYTES = 256 << 20
_HASHED = 64 << 10
# Conversations, what only grows, and what is seen to elsewhere.
_LEFT_OUT = re.compile(
    r"sessions|attachments|cache|logs|handoffs|closeout|profiles|speech-to-text|dsh-plugin-restart|cordis\.patch\.yml"
    r"|storages/(session_projcache|message_feedback).*|(.*/)?(\.env(\..*)?|\.git|\.credentials(?!\.yaml\.lock$).*|.*\.log)"
)
# DSH writes these as it runs. What matters in them, the file check reads.
_CHURN = re.compile(r"storages/(workspace|schedules?)\.json|\.anonymous-user-id|.*\.tmp")


class Surroundings(Struct, frozen=True):
    paths: tuple[str, ...] = ()  # relative to the home; files, links, and folders before their content
    state: str = ""
    is_whole: bool = True


def surroundings(home: Path, held: HeldByHosts) -> Surroundings:
    """Nearest the top first, up to the limits."""
    paths = list[str]()
    digest = hashlib.sha256()
    size = 0
    waiting = [""]
    is_whole = True
    for folder in waiting:
        for entry in sorted(entries(home / folder), key=lambda entry: entry.name):
            name = folder + entry.name
            if _LEFT_OUT.fullmatch(name) or held.is_their_lock(Path(entry.path)):
                continue
            with contextlib.suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                if len(paths) >= MAX_FILES or size + status.st_size > MAX_BYTES:
                    is_whole = False
                    continue
                paths.append(name)
                if entry.is_dir() and not is_link(entry):
                    waiting.append(f"{name}/")
                    digest.update(os.fsencode(name) if name.endswith("lock") else b"")
                elif not _CHURN.fullmatch(name) and (entry.is_file() or is_link(entry)):
                    size += status.st_size
                    digest.update(ascii((name, _content(entry, (status.st_size, status.st_mtime_ns)))).encode())
    return Surroundings(tuple(paths), digest.hexdigest(), is_whole)


def _content(entry: os.DirEntry[str], stamp: tuple[int, int]) -> object:
    """A small file that is written again as it was has not changed."""
    if entry.is_file() and stamp[0] <= _HASHED and "node_modules" not in entry.path:
        with contextlib.suppress(Unreadable, PermissionError):
            return zlib.crc32(read_bytes(Path(entry.path)) or b"")
    return stamp
