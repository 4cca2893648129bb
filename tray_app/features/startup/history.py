"""What Closeout remembers of a profile: how rehearsals went, and the states that it can go back to."""

import contextlib
import os
import zlib
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.engine import stored
from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import Message
from tray_app.system import folders
from tray_app.system.files import canonical, entries

UP_FOR = 10.0  # seconds after which a host counts as having started
_REHEARSALS_KEPT = 30


class Rehearsal(Struct, frozen=True):
    outcome: StartOutcome
    at: float
    culprit: str | None = None
    hung: bool = False
    said: str = ""  # the culprit's last words, masked
    surroundings: str = ""  # the state of the home's other files; an earlier Closeout did not look at them


def _set_checksums_apart(content: stored.Content) -> stored.Content:
    """Version 1 knew a state by two checksums, from which its hash cannot be had. The first still finds it."""
    earlier = msgspec.convert(content.get("by_state", {}), stored.Content)
    return {"by_checksum": {state[:8]: rehearsal for state, rehearsal in earlier.items()}}


class Rehearsals(stored.Versioned, frozen=True, kw_only=True):
    migrations = (_set_checksums_apart,)
    version: int = 2
    by_state: dict[str, Rehearsal] = {}
    by_checksum: dict[str, Rehearsal] = {}

    def of(self, found: Examination) -> Rehearsal | None:
        known = self.by_state.get(found.fingerprint) or self.by_checksum.get(found.checksum)
        return known if known and known.surroundings in ("", found.surroundings.state) else None


def rehearsals_file() -> Path:
    return folders.data() / "rehearsals.json"


def rehearsals() -> Rehearsals:
    return stored.load_or_none(rehearsals_file(), Rehearsals) or Rehearsals()


def remember_rehearsal(fingerprint: str, rehearsal: Rehearsal) -> None:
    known = rehearsals()
    earlier = [(state, found) for state, found in known.by_state.items() if state != fingerprint]
    by_state = dict([*earlier[-_REHEARSALS_KEPT:], (fingerprint, rehearsal)])
    with contextlib.suppress(OSError):
        stored.save(rehearsals_file(), replace(known, by_state=by_state))


class ProfileSnapshot(stored.Versioned, frozen=True):
    id: str
    taken_at: float
    reason: Literal["started", "rehearsed", "undo"]  # "undo": the state just before Closeout changed it
    files: dict[str, bytes | None]
    was_broken: bool = False


class Restoring(stored.Versioned, frozen=True):
    """Written before the first file and deleted after the last, so that a killed restore can be finished or undone."""

    before: dict[str, bytes | None]
    after: dict[str, bytes | None]
    is_undo: bool = False


def folder_of(target: StartTarget) -> Path:
    return folders.data() / "snapshots" / f"{target.dir.name}-{zlib.crc32(os.fsencode(canonical(target.dir))):08x}"


def journal_of(target: StartTarget) -> Path:
    return folder_of(target) / "restoring"


def snapshots(target: StartTarget, problems: list[Message] | None = None) -> list[ProfileSnapshot]:
    """Newest first."""
    found = []
    for entry in (entry for entry in entries(folder_of(target)) if entry.name.endswith(".json")):
        try:
            found.append(stored.load(Path(entry.path), ProfileSnapshot))
        except (Unreadable, OSError) as error:
            (problems if problems is not None else []).append(cause_of(error))
    return sorted(filter(None, found), key=lambda snapshot: -int(snapshot.id))
