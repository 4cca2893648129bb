"""The stored description of one thing in the bin."""

import re
import time
from pathlib import PurePath
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from tray_app.engine import stored

Reason = Literal["deleted", "repaired", "replaced", "stray", "trial"]
_RecordName = Annotated[str, Meta(pattern=r"^[0-9a-f]{24}(\.decisions)?\.json$")]


class BinItem(Struct, frozen=True):
    """The place where a file or folder belongs. The path is relative, so that it stays valid if the home is moved."""

    base: Literal["sessions", "home", "absolute"]  # Only a stray from version 1 is absolute.
    path: str

    def __post_init__(self) -> None:
        path = PurePath(self.path)
        if self.base != "absolute" and (path.anchor or ".." in path.parts or not path.parts):
            raise ValueError("a path leaves DSH's home")


def _with_relative_paths(content: stored.Content) -> stored.Content:
    """Migrates an entry from version 1, which had absolute paths.

    The items of a session lie at a fixed depth, so their relative paths can be worked out.
    """
    items = []
    sessions = ""
    for path in msgspec.convert(content.get("paths"), list[str]):
        parts = re.split(r"[\\/]", path)
        if content.get("reason") == "stray":
            items.append({"base": "absolute", "path": path})
        elif parts[-4:-1] == ["storages", "session_projcache", "sessions"]:
            items.append({"base": "home", "path": "/".join(parts[-4:])})
        else:
            depth = 3 if content.get("reason") == "repaired" else 2
            items.append({"base": "sessions", "path": "/".join(parts[-depth:])})
            sessions = "/".join(parts[:-depth])
    by_path = msgspec.convert(content.get("records", {}), dict[str, str])
    records = {re.split(r"[\\/]", path)[-1]: record for path, record in by_path.items()}
    return content | {"items": items, "records": records, "sessions": sessions}


class BinEntry(stored.Versioned, frozen=True, kw_only=True):
    migrations = (_with_relative_paths,)
    version: int = 2
    id: str
    reason: Reason
    items: Annotated[tuple[BinItem, ...], Meta(min_length=1)]  # Each is kept under its number. The main one is first.
    title: str | None = None
    cwd: str | None = None
    at: Annotated[float, Meta(ge=0, le=1e15)] = field(default_factory=lambda: time.time() * 1000)
    sessions: str = ""  # where the sessions were, which tells apart two homes that share a bin
    records: dict[_RecordName, bytes] = {}  # Closeout's own records of the session's work

    @property
    def is_copy(self) -> bool:
        """Whether it is another version of a log that is still in its place."""
        return self.reason in ("repaired", "replaced")

    def is_cache(self, item: BinItem) -> bool:
        """Whether the item is a cache file.

        DSH makes it again by itself, so a newer one in its place is no conflict.
        """
        return self.reason == "deleted" and item.base == "home"
