"""Remembers where the user has moved a workspace to, since its sessions' logs keep the old path."""

import os
from pathlib import Path

from tray_app.engine import stored
from tray_app.system.files import canonical, within


class MovedFolders(stored.Document):
    file = stored.OwnFile.MOVED
    moves: dict[str, str] = {}  # the new path for each old one, both canonical

    def new_place(self, path: str) -> str:
        """Returns where a path is now. A move no longer counts once something is at the old place again."""
        for old, new in self.moves.items():
            if within(canonical(path), old) and not os.path.lexists(old):
                return new + canonical(path)[len(old) :]
        return path


def remember(old: Path, new: Path) -> None:
    with MovedFolders.changing() as moved:
        moved.moves[canonical(old)] = canonical(new)
