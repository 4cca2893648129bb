"""All that holds content which is on no remote, indexed once for every session that is checked against it."""

import functools
import itertools
import math
import os
import threading
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

from tray_app.git.content import DiffLevel, LineHashes
from tray_app.git.folders import common_folder
from tray_app.git.history import History, by_path
from tray_app.git.repository import Blob, Change, Commit, Delta, Repository, commits
from tray_app.model.paths import usable
from tray_app.model.text import Message
from tray_app.system.files import canonical, fold_case

ChangeOrCommit = Change | Commit
WHOLE_SECONDS = 999  # git keeps no milliseconds
OPENED = 1000  # of the unpushed commits, and of the pushed ones: the newest, whose files are read


def _times(path: str) -> tuple[float, float]:
    """For a file that is gone, those of the nearest folder that is not."""
    while not os.path.lexists(usable(path)) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    status = os.lstat(usable(path))
    return status.st_mtime * 1000, status.st_ctime * 1000


class PathIndex:
    """The uncommitted changes and some of the commits, by the files that they change."""

    def __init__(self, unpushed_work: "UnpushedWork", commits: list[Commit]) -> None:
        self._unpushed_work = unpushed_work
        self._commits = commits

    @cached_property
    def by_path(self) -> dict[str, list[tuple[ChangeOrCommit, Delta]]]:
        unpushed_work = self._unpushed_work
        among = set(self._commits)
        uncommitted = ((change, delta) for change in unpushed_work.repository.changes for delta in change.deltas)
        committed = unpushed_work.history.deltas([commit for commit in unpushed_work.opened if commit in among])
        return by_path(itertools.chain[tuple[ChangeOrCommit, Delta]](uncommitted, committed))

    @cached_property
    def by_folder(self) -> dict[str, dict[str, list[str]]]:
        """For each name in each folder, the held paths at or below it."""
        index: dict[str, dict[str, list[str]]] = {}
        for path in self.by_path:
            place = self._unpushed_work.place(path)
            while len(place) > len(self._unpushed_work.folder):
                place, name = os.path.split(place)
                index.setdefault(place, {}).setdefault(name, []).append(path)
        return index

    @cached_property
    def by_time(self) -> list[tuple[float, str]]:
        return sorted({(time, path) for path in self.by_path for time in self._unpushed_work.times(path)})

    @cached_property
    def new_files(self) -> list[str]:
        return [path for path, held in self.by_path.items() if any(not int(delta.olds[0].mode) for _, delta in held)]

    @cached_property
    def pushed_otherwise(self) -> set[ChangeOrCommit]:
        """Those whose every change has reached a remote in another commit."""
        found = set[ChangeOrCommit]()
        unpushed = set[ChangeOrCommit]()
        for item, delta in itertools.chain(*self.by_path.values()):
            if item not in unpushed:
                (found if self._unpushed_work.is_pushed(item, delta) else unpushed).add(item)
        return found - unpushed

    @cached_property
    def at_risk(self) -> tuple[list[float], list[ChangeOrCommit]]:
        """By when each last changed."""
        last_changed = self._unpushed_work.last_changed
        items: list[ChangeOrCommit] = [
            *(change for change in self._unpushed_work.repository.changes if change.deltas),
            *(it for it in self._commits if not it.is_a_save),
        ]
        ordered = sorted((item for item in items if item not in self.pushed_otherwise), key=last_changed)
        return list(map(last_changed, ordered)), ordered


class UnpushedWork:
    """Not for two threads at once."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.history = History(repository.git, repository.dir)
        self.folder = canonical(repository.dir)
        self.common = common_folder(repository.dir)
        self.lock = threading.Lock()
        self.commits = sorted([*repository.unpushed, *repository.stashes], key=lambda commit: commit.made_at)
        newest_first = sorted(repository.unpushed, key=lambda commit: -commit.made_at)
        self.opened = [*newest_first[:OPENED], *repository.stashes[:OPENED]]
        unopened = [*newest_first[OPENED:], *repository.stashes[OPENED:]]
        self.unopened_until = max(map(self.last_changed, unopened), default=-math.inf)
        self.times = functools.cache(lambda path: _times(os.path.join(repository.dir, os.path.normpath(path))))
        self._newest = functools.cache(lambda count: PathIndex(self, self.commits[len(self.commits) - count :]))
        self._pushed_beside: dict[str | None, dict[str, list[tuple[Commit, Delta]]]] = {}
        self._forks: dict[str | None, str | None] = {}

    def place(self, path: str) -> str:
        return os.path.join(self.folder, fold_case(os.path.normpath(path)))

    @property
    def everything(self) -> PathIndex:
        return self._newest(len(self.commits))

    def since(self, time: float) -> PathIndex:
        """With the commits from then on, rounded up to a power of two so that many sessions share few indexes."""
        count = len(self.commits) - bisect_left(self.commits, time, key=self.last_changed)
        return self._newest(min(len(self.commits), count and 2 ** (count - 1).bit_length()))

    @cached_property
    def by_authoring(self) -> list[Commit]:
        return sorted(self.commits, key=lambda commit: commit.authored_at)

    def paths_of(self, item: ChangeOrCommit) -> list[str]:
        if isinstance(item, Change):
            return list(dict.fromkeys(delta.path for delta in item.deltas))
        return list(dict.fromkeys(delta.path for _, delta in self.history.deltas([item])))

    def last_changed(self, item: ChangeOrCommit) -> float:
        return max(self.times(item.path)) if isinstance(item, Change) else item.made_at + WHOLE_SECONDS

    @cached_property
    def pushed(self) -> list[Commit]:
        return commits(self.repository.git, "--remotes", limit=OPENED)

    def _pushed_since(self, base: str | None) -> dict[str, list[tuple[Commit, Delta]]]:
        """What the remotes have that `base` had not."""
        if base not in self._pushed_beside:
            found = []
            if self.repository.git.has_remotes:
                without_base = [f"^{base}"] if base else []
                found = commits(
                    self.repository.git, "--source", "--remotes", "--ignore-missing", *without_base, limit=OPENED
                )
            self._pushed_beside[base] = by_path(self.history.deltas(found))
        return self._pushed_beside[base]

    def not_pushed(
        self, line_hashes: LineHashes, path: str, base: str | None, level: DiffLevel, olds: tuple[Blob, ...] = ()
    ) -> LineHashes:
        """A save leaves out the user's unpushed commits, so its files are also held against `olds`."""
        pushed = self._pushed_since(base).get(path, ()) if line_hashes else ()
        saved = [delta._replace(olds=olds) for commit, delta in pushed if olds and commit.is_a_save]
        return line_hashes - self.history.line_hashes([*(delta for _, delta in pushed), *saved], level)

    @cached_property
    def _unpushed(self) -> dict[str, Commit]:
        return {commit.id: commit for commit in self.repository.unpushed}

    def _fork(self, start: str | None) -> str | None:
        """The nearest first parent that a remote has."""
        if start not in self._forks:
            commit = start
            while commit in self._unpushed:
                commit = next(iter(self._unpushed[commit].parents), None)
            self._forks[start] = commit
        return self._forks[start]

    def is_pushed(self, item: ChangeOrCommit, delta: Delta) -> bool:
        base = self._fork(self.repository.head if isinstance(item, Change) else next(iter(item.parents), None))
        if delta.path not in self._pushed_since(base):
            return False
        level = next((level for level in DiffLevel if self.history.line_hashes([delta], level)), DiffLevel.BYTES)
        return not self.not_pushed(self.history.line_hashes([delta], level), delta.path, base, level, delta.olds)

    @cached_property
    def tally(self) -> Counter[str]:
        return tally(self.repository.changes)

    @cached_property
    def commits_by_ref(self) -> Counter[str]:
        return Counter(commit.ref for commit in self.repository.unpushed)


def tally(changes: Iterable[Change]) -> Counter[str]:
    return Counter(kind for change in changes for kind in ("staged", "modified", "untracked") if getattr(change, kind))


class SessionWork(Struct):
    """A session's work that is at risk in one repository."""

    unpushed_work: UnpushedWork
    own: dict[ChangeOrCommit, Message] = {}  # each with why it counts
    doubted: list[ChangeOrCommit] = []
    paths: set[str] = set()  # those that are known to hold its work
    line_hashes: dict[str, set[int]] = {}  # the lines that it is recorded to have changed there
    handoffs: set[Change] = set()  # those that are not committed yet, which do not count
    was_inferred: bool = False
    limits: list[Message] = []  # each says what was left unread, and may hold more of its work

    @property
    def changes(self) -> list[Change]:
        return sorted((item for item in self.own if isinstance(item, Change)), key=lambda change: change.path)

    @property
    def commits(self) -> list[Commit]:
        return [item for item in self.own if isinstance(item, Commit)]
