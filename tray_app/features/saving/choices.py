"""Matches the paths that the user named for a save against the files of its plan."""

import os
from pathlib import Path

from tray_app.model.options import SaveChoices, typed_path
from tray_app.system.files import canonical, fold_case, within


class NamedPaths:
    """The paths given to one option. A folder stands for all that is in it."""

    def __init__(self, typed: tuple[str, ...], base: Path) -> None:
        self._typed = {}
        for text in typed:
            path = typed_path(text, base)
            # A link that is named is itself the file, unless it leads to a folder.
            place = canonical(path) if path.is_dir() else os.path.join(canonical(path.parent), fold_case(path.name))
            self._typed[place] = text

    def covers(self, place: str) -> bool:
        return any(within(place, named) for named in self._typed)

    def covers_from(self, place: str, folder: str) -> bool:
        """Like `covers`, but a path above that folder does not count."""
        return any(within(place, named) and within(named, folder) for named in self._typed)

    def names_exactly(self, place: str) -> bool:
        return place in self._typed

    def files_in(self, folder: str) -> list[str]:
        """Returns the named paths that are files below this folder."""
        return [named for named in self._typed if within(named, folder) and os.path.isfile(named)]

    def covering_none_of(self, places: list[str]) -> list[str]:
        """Returns those paths, as they were typed, that are none of these places and hold none."""
        return [text for named, text in self._typed.items() if not any(within(place, named) for place in places)]


class Choices:
    """What the command's options say, with relative paths starting at `base`."""

    def __init__(self, choices: SaveChoices, base: Path) -> None:
        self.pushes = choices.pushes
        self.allows_programs = choices.allows_programs
        self.with_doubt = choices.with_doubt
        self.include = NamedPaths(choices.include, base)
        self.exclude = NamedPaths(choices.exclude, base)
        self.keep_local = NamedPaths(choices.keep_local, base)
        self.not_mine = NamedPaths(choices.not_mine, base)
