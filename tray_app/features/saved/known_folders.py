"""Remembers the folders that the user has added to Saved work, and those that earlier releases saved in."""

from pathlib import Path

from tray_app.engine import stored
from tray_app.system import folders
from tray_app.system.lock import locked


class SavedIn(stored.Versioned, frozen=True):
    repositories: tuple[str, ...] = ()


def known_folders() -> tuple[str, ...]:
    return (stored.load_or_none(folders.data() / "saved-in.json", SavedIn) or SavedIn()).repositories


def remember(repository: Path) -> None:
    with locked(folders.data() / "locks" / "saved-in", patience=5):
        stored.save(folders.data() / "saved-in.json", SavedIn(tuple({*known_folders(), str(repository)})))
