"""What the user has already seen or been told, kept across restarts."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from tray_app import folders, stored

_KEPT = 500


class _Marks(stored.Versioned, frozen=True):
    seen: tuple[str, ...] = ()
    announced: tuple[str, ...] = ()
    offered: tuple[str, ...] = ()  # questions that are asked once


class Marks:
    def __init__(self) -> None:
        self._marks = stored.load_or_none(self._path(), _Marks) or _Marks()

    @staticmethod
    def _path() -> Path:
        return folders.data() / "seen.json"

    def __getitem__(self, kind: str) -> frozenset[str]:
        return frozenset(getattr(self._marks, kind))

    def change(self, kind: str, add: Collection[str] = (), remove: Collection[str] = ()) -> None:
        before: tuple[str, ...] = getattr(self._marks, kind)
        after = tuple(mark for mark in dict.fromkeys((*before, *add)) if mark not in remove)[-_KEPT:]
        if after != before:
            self._marks = replace(self._marks, **{kind: after})
            with contextlib.suppress(OSError):  # on a full disk they still hold until Closeout exits
                stored.save(self._path(), self._marks)
