"""What Closeout remembers of a profile: how rehearsals went, and the states that it can go back to."""

import contextlib
import os
import zlib
from pathlib import Path
from typing import Literal

from msgspec import Struct

from tray_app import folders, stored
from tray_app.dsh.profile.faults import Outcome, Target
from tray_app.problems import Unreadable, cause_of
from tray_app.system.files import canonical, entries
from tray_app.text import Message

UP_FOR = 10.0  # seconds after which a host counts as having started
_REHEARSALS_KEPT = 30


class Rehearsal(Struct, frozen=True):
    outcome: Outcome
    at: float
    culprit: str | None = None
    hung: bool = False


class _Rehearsals(stored.Versioned, frozen=True):
    by_state: dict[str, Rehearsal] = {}


def _rehearsals_file() -> Path:
    return folders.data() / "rehearsals.json"


def rehearsals() -> dict[str, Rehearsal]:
    return (stored.load_or_none(_rehearsals_file(), _Rehearsals) or _Rehearsals()).by_state


def remember_rehearsal(fingerprint: str, rehearsal: Rehearsal) -> None:
    earlier = [(state, found) for state, found in rehearsals().items() if state != fingerprint]
    with contextlib.suppress(OSError):
        stored.save(_rehearsals_file(), _Rehearsals(dict([*earlier[-_REHEARSALS_KEPT:], (fingerprint, rehearsal)])))


class Snapshot(stored.Versioned, frozen=True):
    id: str
    taken_at: float
    reason: Literal["started", "rehearsed", "undo"]  # "undo": the state just before Closeout changed it
    files: dict[str, bytes | None]


class Restoring(stored.Versioned, frozen=True):
    """Written before the first file and deleted after the last, so that a killed restore can be finished."""

    before: dict[str, bytes | None]
    after: dict[str, bytes | None]


def folder_of(target: Target) -> Path:
    return folders.data() / "snapshots" / f"{target.dir.name}-{zlib.crc32(os.fsencode(canonical(target.dir))):08x}"


def journal_of(target: Target) -> Path:
    return folder_of(target) / "restoring"


def snapshots(target: Target, problems: list[Message] | None = None) -> list[Snapshot]:
    """Newest first."""
    found = []
    for entry in (entry for entry in entries(folder_of(target)) if entry.name.endswith(".json")):
        try:
            found.append(stored.load(Path(entry.path), Snapshot))
        except (Unreadable, OSError) as error:
            (problems if problems is not None else []).append(cause_of(error))
    return sorted(filter(None, found), key=lambda snapshot: -int(snapshot.id))
