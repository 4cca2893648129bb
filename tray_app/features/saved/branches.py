"""Reads the `closeout/*` branches of one repository: what each holds, and whether that has been merged."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from tray_app.git.blobs import Delta
from tray_app.git.commits import Commit, commits, ordinary_branches
from tray_app.git.pushed import Pushed
from tray_app.git.reader import GitReader
from tray_app.git.saves import BRANCH_PREFIX, SaveMessage, SaveRef, save_refs


class SaveBranch(Struct, frozen=True):
    """The tip of a branch, or one of its earlier commits that holds the files of a stash or of another branch."""

    name: str
    refs: list[SaveRef]
    commit: Commit
    message: SaveMessage
    deltas: list[Delta]  # what the saved work does to each file
    history: list[Commit]  # every commit that only the branch has
    is_tip: bool

    @property
    def id(self) -> str:
        short_name = self.name.removeprefix(BRANCH_PREFIX)
        return short_name if self.is_tip else f"{short_name}@{self.commit.id[:7]}"

    @property
    def is_pushed(self) -> bool:
        return any(ref.remote and (ref.commit == self.commit.id or not self.is_tip) for ref in self.refs)


class Branches:
    """However many branches there are, git is asked only a few times."""

    def __init__(self, folder: Path) -> None:
        self.git = GitReader(folder)
        self._refs: dict[str, list[SaveRef]] = {}
        for ref in save_refs(self.git):
            self._refs.setdefault(ref.branch, []).append(ref)
        self._tips = {ref.commit for refs in self._refs.values() for ref in refs}
        self._own = self._read("--not", *ordinary_branches(self.git), tips=self._tips)

    def _read(self, *selection: str, tips: set[str]) -> dict[str, Commit]:
        return {commit.id: commit for commit in commits(self.git, *selection, tips=tips, limit=-1)} if tips else {}

    @cached_property
    def _against_first_parents(self) -> dict[str, Commit]:
        merges = {commit.id for commit in self._own.values() if len(commit.parents) > 1}
        return self._own | self._read("--no-walk", "--first-parent", "-m", tips=merges | self._tips - self._own.keys())

    @cached_property
    def pushed(self) -> Pushed:
        return Pushed(self.git, min((commit.made_at for commit in self._own.values()), default=0))

    def _history(self, refs: list[SaveRef]) -> list[Commit]:
        """Returns the branch's own commits. The first is the tip that is furthest ahead."""
        found = dict.fromkeys(ref.commit for ref in refs)
        queue = list(found)
        for commit_id in queue:
            parents = self._own[commit_id].parents if commit_id in self._own else []
            queue += [parent for parent in parents if parent not in found]
            found |= dict.fromkeys(parents)
        own = [self._own[commit_id] for commit_id in found if commit_id in self._own]
        behind = {parent for commit in own for parent in commit.parents}
        return sorted(own, key=lambda commit: (commit.id in behind, -commit.made_at))

    def _deltas(self, commit: Commit | None) -> list[Delta]:
        """A push states all of its files. An older save, or someone's own commit, adds to the commit before it."""
        deltas: dict[str, Delta] = {}
        while commit:
            commit = self._against_first_parents[commit.id]
            for delta in commit.deltas:
                deltas[delta.path] = deltas.get(delta.path, delta)._replace(old=delta.old)
            parent = self._own.get(commit.parents[0]) if commit.parents else None
            is_whole = SaveMessage.parse(commit.message).computer and not (parent and parent.is_a_save)
            commit = None if is_whole else parent
        return sorted(delta for delta in deltas.values() if delta.old != delta.new)

    def __iter__(self) -> Iterator[SaveBranch]:
        for name, refs in self._refs.items():
            history = self._history(refs)
            tip = history[0] if history else self._against_first_parents[refs[0].commit]
            for commit in (tip, *history[1:]):
                message = SaveMessage.parse(commit.message)
                if commit is tip or message.source:
                    yield SaveBranch(name, refs, commit, message, self._deltas(commit), history, commit is tip)

    def is_merged(self, branch: SaveBranch) -> bool:
        """Whether an ordinary branch has each of its files, just as they are."""
        return not branch.history or all(self.pushed.is_merged(delta.path, delta.new) for delta in branch.deltas)
