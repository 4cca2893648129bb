"""Remembers the folders that the user has added to Saved work, and those that earlier releases saved in."""

from pathlib import Path

from tray_app.engine import stored


class SavedIn(stored.Document):
    file = stored.OwnFile.SAVED_IN
    repositories: set[str] = set()


def known_folders() -> list[str]:
    return sorted(SavedIn.read().repositories)


def remember(repository: Path) -> None:
    with SavedIn.changing() as known:
        known.repositories.add(str(repository))
