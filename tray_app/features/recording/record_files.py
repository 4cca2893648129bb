"""Says where each session's record of work is stored, and removes the records of deleted sessions."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.engine.stored import OwnFile
from tray_app.system import folders
from tray_app.system.files import canonical, entries

_NAME_LENGTH = 24
_GRACE = 5  # seconds: a new session's log appears a little after its first call


def _hashed_name(text: str) -> str:
    import hashlib

    return hashlib.sha256(os.fsencode(text)).hexdigest()[:_NAME_LENGTH]


def records_folder(home: Path) -> Path:
    return folders.data() / "work" / _hashed_name(canonical(home))


def record_path(home: Path, session_id: str) -> Path:
    return records_folder(home) / f"{_hashed_name(session_id)}.json"


def decisions_path(home: Path, session_id: str) -> Path:
    """Returns where the user's decisions about the session's work are stored."""
    return record_path(home, session_id).with_suffix(".decisions.json")


def all_records() -> Iterator[Path]:
    yield from (folders.data() / "work").glob(f"*/{'?' * _NAME_LENGTH}.json")
    yield OwnFile.BROUGHT_BACK.path


def forget_deleted_records(dsh: DshFacts) -> None:
    """Deletes the records whose sessions are gone. It does nothing if the list of sessions may be incomplete."""
    if not entries(folders.data() / "work") or dsh.options.sessions_dir or dsh.listing.problems:
        return
    kept = {_hashed_name(log.id) for log in dsh.listing.logs}
    for home in dsh.homes:
        if not (home / "sessions").is_dir():
            continue
        for entry in entries(records_folder(home)):
            with contextlib.suppress(OSError):
                if entry.name.partition(".")[0] not in kept and time.time() - entry.stat().st_mtime > _GRACE:
                    os.unlink(entry.path)
