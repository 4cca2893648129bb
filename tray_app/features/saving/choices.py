"""Matches the paths that the user named for a save against the files of its plan."""

import os
from pathlib import Path

from tray_app.dsh.session_facts import SessionFacts
from tray_app.model.options import SaveChoices, typed_path
from tray_app.model.problems import Refused
from tray_app.model.text import msg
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
        self._matched: set[str] = set()

    def covers(self, place: str) -> bool:
        matches = {named for named in self._typed if within(place, named)}
        self._matched |= matches
        return bool(matches)

    def names_exactly(self, place: str) -> bool:
        return place in self._typed

    def inside(self, folder: str) -> list[str]:
        """Returns the named paths that are below this folder, and are files."""
        matches = [named for named in self._typed if within(named, folder) and os.path.isfile(named)]
        self._matched.update(matches)
        return matches

    @property
    def unmatched(self) -> list[str]:
        return [text for place, text in self._typed.items() if place not in self._matched]


class Choices:
    """Relative paths start in the current folder if that is in the workspace, and otherwise in the workspace."""

    def __init__(self, choices: SaveChoices, facts: SessionFacts) -> None:
        has_paths = choices.include or choices.exclude or choices.keep_local or choices.not_mine
        base = facts.cwd
        if has_paths and within(canonical(Path.cwd()), canonical(facts.root)):
            base = Path.cwd()
        self.pushes = choices.pushes
        self.with_doubt = choices.with_doubt
        self.include = NamedPaths(choices.include, base)
        self.exclude = NamedPaths(choices.exclude, base)
        self.keep_local = NamedPaths(choices.keep_local, base)
        self.not_mine = NamedPaths(choices.not_mine, base)

    def refuse_unmatched(self) -> None:
        """A mistyped path must stop the save, or the file that was meant to be left out would be pushed."""
        for named in (self.include, self.exclude, self.keep_local):
            if named.unmatched:
                raise Refused(msg("{path} holds no unsaved work of this session", path=named.unmatched[0]))
        if self.not_mine.unmatched:
            raise Refused(msg("{path} holds no work that is in doubt", path=self.not_mine.unmatched[0]))
