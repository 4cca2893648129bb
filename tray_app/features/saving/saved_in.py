"""Remembers the repositories that work was saved in, so that a save is found after its session has gone."""

import contextlib
from pathlib import Path

from tray_app.engine import stored
from tray_app.system import folders
from tray_app.system.lock import locked


class SavedIn(stored.Versioned, frozen=True):
    repositories: tuple[str, ...] = ()


def repositories_saved_in() -> tuple[str, ...]:
    return (stored.load_or_none(folders.data() / "saved-in.json", SavedIn) or SavedIn()).repositories


def remember(repository: Path) -> None:
    """It is no error if that cannot be stored, as in DSH's sandbox. The save is still found in its workspace."""
    with contextlib.suppress(OSError), locked(folders.data() / "locks" / "saved-in", patience=5):
        known = repositories_saved_in()
        if str(repository) not in known:
            stored.save(folders.data() / "saved-in.json", SavedIn((*known, str(repository))))
