"""What the user has dismissed, been told, or been asked, kept across restarts."""

import threading
from collections.abc import Container, Iterable

from msgspec.structs import replace

from tray_app.engine import stored

_KEPT = 500


class _Stored(stored.Document):
    file = stored.OwnFile.SEEN
    seen: tuple[str, ...] = ()
    announced: tuple[str, ...] = ()
    offered: tuple[str, ...] = ()  # questions that are asked once


def _changed(before: tuple[str, ...], add: Iterable[str], remove: Container[str] = ()) -> tuple[str, ...]:
    """Adds and removes entries. The result has no duplicates, and only the newest entries are kept."""
    return tuple(entry for entry in dict.fromkeys((*before, *add)) if entry not in remove)[-_KEPT:]


class Seen:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stored = _Stored.read()

    @property
    def dismissed(self) -> frozenset[str]:
        return frozenset(self._stored.seen)

    @property
    def announced(self) -> frozenset[str]:
        return frozenset(self._stored.announced)

    def _save(self, changed: _Stored) -> None:
        if changed != self._stored:
            self._stored = changed
            changed.save_if_possible()  # On a full disk, the change still applies until Closeout exits.

    def dismiss(self, signature: str, is_dismissed: bool) -> None:
        with self._lock:
            seen = _changed(self._stored.seen, [signature], () if is_dismissed else [signature])
            self._save(replace(self._stored, seen=seen))

    def note_announced(self, signatures: Iterable[str], lapsed: Container[str]) -> None:
        """Records findings as announced, and forgets the `lapsed` ones so that they can be announced again."""
        with self._lock:
            self._save(replace(self._stored, announced=_changed(self._stored.announced, signatures, lapsed)))

    def is_first_time(self, question: str) -> bool:
        """Returns whether the question has never been asked, and records that it now has been."""
        with self._lock:
            before = self._stored.offered
            self._save(replace(self._stored, offered=_changed(before, [question])))
            return question not in before
