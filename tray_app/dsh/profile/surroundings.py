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
from tray_app.system.files import canonical, entries, is_link, read_bytes, within

MAX_FILES = 20_000
MAX_BYTES = 256 << 20
_HASHED = 64 << 10
# These are left out: conversations, files that only grow, and files that are handled elsewhere.
_LEFT_OUT = re.compile(
    r"sessions|attachments|cache|logs|handoffs|closeout|profiles|speech-to-text|dsh-plugin-restart|cordis\.patch\.yml"
    r"|storages/(session_projcache|message_feedback).*|(.*/)?(\.env(\..*)?|\.git|\.credentials(?!\.yaml\.lock$).*|.*\.log)"
)
# DSH writes these as it runs. The file check reads the parts of them that matter.
_CHURN = re.compile(r"storages/(workspace|schedules?)\.json|\.anonymous-user-id|.*\.tmp")


class Surroundings(Struct, frozen=True):
    paths: tuple[str, ...] = ()  # relative to the home; files, links, and folders before their content
    state: str = ""
    is_whole: bool = True
    links: frozenset[str] = frozenset()  # the paths that stay links in a copy


def _leads_up(link: os.DirEntry[str], home: Path) -> bool:
    """Such a link would bring all conversations into the copy, or all of the user's files."""
    target = canonical(link.path)
    return target != canonical(home) and any(within(canonical(folder), target) for folder in (home, Path.home()))


def _stays_a_link(entry: os.DirEntry[str], name: str, home: Path) -> bool:
    """A folder outside the home is copied, or a test start would write into it. A package's code is not."""
    if not is_link(entry):
        return False
    target = canonical(entry.path)
    is_in_the_copy = any(within(target, canonical(home / parent)) for parent in Path(name).parents)
    return not entry.is_dir() or is_in_the_copy or "node_modules" in name


def surroundings(home: Path, held: HeldByHosts) -> Surroundings:
    """Lists and hashes the home's other files. It goes level by level from the top, until it reaches a limit."""
    paths = list[str]()
    digest = hashlib.sha256()
    links = set()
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
                if is_link(entry) and _leads_up(entry, home):
                    is_whole = False
                    continue
                paths.append(name)
                if _stays_a_link(entry, name, home):
                    links.add(name)
                if entry.is_dir() and name not in links:
                    waiting.append(f"{name}/")
                    if name.endswith("lock"):
                        digest.update(os.fsencode(name))
                elif not _CHURN.fullmatch(name) and (entry.is_file() or is_link(entry)):
                    size += status.st_size
                    fingerprint = _fingerprint(entry, status.st_size, status.st_mtime_ns)
                    digest.update(ascii((name, fingerprint)).encode())
    return Surroundings(tuple(paths), digest.hexdigest(), is_whole, frozenset(links))


def _fingerprint(entry: os.DirEntry[str], size: int, mtime_ns: int) -> object:
    """Returns a small file's checksum, so that rewriting it unchanged does not count. Others go by size and time."""
    if entry.is_file() and size <= _HASHED and "node_modules" not in entry.path:
        with contextlib.suppress(Unreadable, PermissionError):
            return zlib.crc32(read_bytes(Path(entry.path)) or b"")
    return size, mtime_ns
