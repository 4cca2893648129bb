"""Reads the save branches of one repository: what each holds, and whether that has been merged."""

import itertools
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from tray_app.git.history import History, by_path
from tray_app.git.reader import GitReader
from tray_app.git.repository import Commit, Delta, commits
from tray_app.git.saves import BRANCH_PREFIX, REF_FORMAT, SAVE_REFS, SaveMessage, SaveRef, read_messages, save_refs
from tray_app.model.problems import Refused
from tray_app.model.text import msg

_OTHER_PUSHED_BRANCHES = (f"--exclude=*/{BRANCH_PREFIX}*", "--remotes")
_SEARCHED = 1000  # Work that only an older pushed commit holds is not known to be merged.


class SaveBranch(Struct, frozen=True):
    folder: Path
    name: str
    refs: tuple[SaveRef, ...]  # the local branch and its copies on remotes
    tip: SaveRef  # the newest of those
    message: SaveMessage
    deltas: tuple[Delta, ...]  # what the saved work does to each file
    is_merged: bool  # Another pushed branch has all of the work.

    @property
    def id(self) -> str:
        return self.name.removeprefix(BRANCH_PREFIX)

    @property
    def is_pushed(self) -> bool:
        return any(ref.remote and ref.commit == self.tip.commit for ref in self.refs)


class SavesReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._git = GitReader(folder)
        self._history = History(self._git, folder)

    @cached_property
    def refs_by_branch(self) -> dict[str, list[SaveRef]]:
        listed = self._git.output("for_each_ref", *SAVE_REFS, format=REF_FORMAT)
        grouped: dict[str, list[SaveRef]] = {}
        for ref in save_refs(filter(None, listed.split("\n"))):
            grouped.setdefault(ref.branch, []).append(ref)
        return grouped

    def _saves_from(self, tip: str) -> list[Commit]:
        """Returns the unbroken row of save commits that ends at `tip`, newest first."""
        limit = 16
        while True:
            listed = commits(self._git, "--first-parent", tip, limit=limit)
            saves = list(itertools.takewhile(lambda commit: commit.is_a_save, listed))
            if len(saves) < limit:
                return saves
            limit *= 16

    def _unmerged(self, tip: str) -> list[Commit]:
        return commits(self._git, "--first-parent", tip, "--not", *_OTHER_PUSHED_BRANCHES)

    def _base_of_version_1(self, start: str | None) -> str | None:
        """Finds the base of a save that does not name one. Such a save stands on the session's own commits."""
        own_commits = self._unmerged(start) if start and self._git.has_remotes else []
        return own_commits[-1].parents[0] if own_commits and own_commits[-1].parents else start

    def _deltas(self, tip: str) -> list[Delta]:
        """Compares each saved file with the commit that the file's newest save was based on."""
        saves = self._saves_from(tip)
        if not saves:
            return self._history.between(self._base_of_version_1(tip), tip)
        messages = read_messages(self._git, (commit.id for commit in saves))
        deltas: dict[str, Delta] = {}
        for base, group in itertools.groupby(saves, key=lambda commit: messages[commit.id].base):
            same_base = list(group)
            oldest = same_base[-1]
            start = oldest.first_parent
            if base is None:
                base = start = self._base_of_version_1(start)
            paths = {delta.path for delta in self._history.between(start, same_base[0].id)}
            for delta in self._history.between(base, tip):
                if delta.path in paths:
                    deltas.setdefault(delta.path, delta)
            if start == base:  # Any save below this one was merged before.
                break
        return sorted(deltas.values())

    def _other_versions(self, tip: str) -> list[Delta]:
        """Returns the versions that only the branch's earlier commits hold, such as those from a stash."""
        saves = self._saves_from(tip)
        messages = read_messages(self._git, (commit.id for commit in saves))
        deltas = []
        for commit in saves:
            if messages[commit.id].has_other_versions:
                changed = self._history.between(commit.first_parent, commit.id)
                paths = {delta.path for delta in changed}
                since_base = self._history.between(messages[commit.id].base, commit.id)
                deltas += [delta for delta in since_base if delta.path in paths]
        return deltas

    def _is_merged(self, tip: str, deltas: list[Delta]) -> bool:
        """Whether another pushed branch has the save's commit, or has made all of the same changes."""
        if not self._unmerged(tip):
            return True
        deltas = [*deltas, *self._other_versions(tip)]
        later = commits(self._git, *_OTHER_PUSHED_BRANCHES, f"^{tip}", limit=_SEARCHED)
        pushed = by_path(self._history.pushed_deltas(later))
        if not all(delta.path in pushed for delta in deltas):
            return False
        self._history.load([*deltas, *(other for delta in deltas for _, other in pushed[delta.path])])
        for delta in deltas:
            level = self._history.first_level_that_shows(delta)
            pushed_lines = self._history.line_hashes((other for _, other in pushed[delta.path]), level)
            if not self._history.line_hashes([delta], level) <= pushed_lines:
                return False
        return True

    def _newest(self, refs: list[SaveRef]) -> SaveRef:
        """Returns the ref that is furthest ahead. Their times cannot tell, since git knows only whole seconds."""
        if len({ref.commit for ref in refs}) == 1:
            return refs[0]
        [newest] = commits(self._git, "--date-order", lines=[ref.commit for ref in refs], limit=1)
        return next(ref for ref in refs if ref.commit == newest.id)

    def read(self, name: str) -> SaveBranch:
        refs = self.refs_by_branch[name]
        tip = self._newest(refs)
        deltas = {commit_id: self._deltas(commit_id) for commit_id in {ref.commit for ref in refs}}
        return SaveBranch(
            folder=self._folder,
            name=name,
            refs=tuple(refs),
            tip=tip,
            message=read_messages(self._git, [tip.commit])[tip.commit],
            deltas=tuple(deltas[tip.commit]),
            is_merged=all(itertools.starmap(self._is_merged, deltas.items())),
        )


def read_branch(folder: Path, name: str) -> SaveBranch:
    reader = SavesReader(folder)
    if name not in reader.refs_by_branch:
        raise Refused(msg("{dir} has no branch {name}", dir=folder, name=name))
    return reader.read(name)
