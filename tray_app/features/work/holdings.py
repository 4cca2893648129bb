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

from tray_app.features.work.content import Grain, Units
from tray_app.features.work.git_folders import common_folder
from tray_app.features.work.history import History, by_path
from tray_app.features.work.repositories import Blob, Change, Commit, Delta, Repository, commits
from tray_app.model.paths import usable
from tray_app.model.text import Message
from tray_app.system.files import canonical, fold_case

Holder = Change | Commit
WHOLE_SECONDS = 999  # git keeps no milliseconds
OPENED = 1000  # of the unpushed commits, and of the pushed ones: the newest, whose files are read


def _times(path: str) -> tuple[float, float]:
    """For a file that is gone, those of the nearest folder that is not."""
    while not os.path.lexists(usable(path)) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    status = os.lstat(usable(path))
    return status.st_mtime * 1000, status.st_ctime * 1000


class Held:
    """The uncommitted changes and some of the commits, by the files that they change."""

    def __init__(self, holdings: "Holdings", commits: list[Commit]) -> None:
        self._holdings, self._commits = holdings, commits

    @cached_property
    def by_path(self) -> dict[str, list[tuple[Holder, Delta]]]:
        holdings, among = self._holdings, set(self._commits)
        uncommitted = ((change, delta) for change in holdings.repository.changes for delta in change.deltas)
        committed = holdings.history.deltas([commit for commit in holdings.opened if commit in among])
        return by_path(itertools.chain[tuple[Holder, Delta]](uncommitted, committed))

    @cached_property
    def by_folder(self) -> dict[str, dict[str, list[str]]]:
        """For each name in each folder, the held paths at or below it."""
        index: dict[str, dict[str, list[str]]] = {}
        for path in self.by_path:
            place = self._holdings.place(path)
            while len(place) > len(self._holdings.folder):
                place, name = os.path.split(place)
                index.setdefault(place, {}).setdefault(name, []).append(path)
        return index

    @cached_property
    def by_time(self) -> list[tuple[float, str]]:
        return sorted({(time, path) for path in self.by_path for time in self._holdings.times(path)})

    @cached_property
    def new_files(self) -> list[str]:
        return [path for path, held in self.by_path.items() if any(not int(delta.olds[0].mode) for _, delta in held)]

    @cached_property
    def pushed_otherwise(self) -> set[Holder]:
        """Those whose every change has reached a remote in another commit."""
        found, unpushed = set[Holder](), set[Holder]()
        for holder, delta in itertools.chain(*self.by_path.values()):
            if holder not in unpushed:
                (found if self._holdings.is_pushed(holder, delta) else unpushed).add(holder)
        return found - unpushed

    @cached_property
    def at_risk(self) -> tuple[list[float], list[Holder]]:
        """By when each last changed."""
        last_changed = self._holdings.last_changed
        holders: list[Holder] = [
            *(change for change in self._holdings.repository.changes if change.deltas),
            *(it for it in self._commits if not it.is_a_save),
        ]
        ordered = sorted((holder for holder in holders if holder not in self.pushed_otherwise), key=last_changed)
        return list(map(last_changed, ordered)), ordered


class Holdings:
    """Not for two threads at once."""

    def __init__(self, repository: Repository) -> None:
        self.repository, self.history = repository, History(repository.git, repository.dir)
        self.folder, self.common = canonical(repository.dir), common_folder(repository.dir)
        self.lock = threading.Lock()
        self.commits = sorted([*repository.unpushed, *repository.stashes], key=lambda commit: commit.made_at)
        newest_first = sorted(repository.unpushed, key=lambda commit: -commit.made_at)
        self.opened = [*newest_first[:OPENED], *repository.stashes[:OPENED]]
        unopened = [*newest_first[OPENED:], *repository.stashes[OPENED:]]
        self.unopened_until = max(map(self.last_changed, unopened), default=-math.inf)
        self.times = functools.cache(lambda path: _times(os.path.join(repository.dir, os.path.normpath(path))))
        self._newest = functools.cache(lambda count: Held(self, self.commits[len(self.commits) - count :]))
        self._pushed_beside: dict[str | None, dict[str, list[tuple[Commit, Delta]]]] = {}
        self._forks: dict[str | None, str | None] = {}

    def place(self, path: str) -> str:
        return os.path.join(self.folder, fold_case(os.path.normpath(path)))

    @property
    def everything(self) -> Held:
        return self._newest(len(self.commits))

    def since(self, time: float) -> Held:
        """With the commits from then on, rounded up to a power of two so that many sessions share few indexes."""
        count = len(self.commits) - bisect_left(self.commits, time, key=self.last_changed)
        return self._newest(min(len(self.commits), count and 2 ** (count - 1).bit_length()))

    @cached_property
    def by_authoring(self) -> list[Commit]:
        return sorted(self.commits, key=lambda commit: commit.authored_at)

    def paths_of(self, holder: Holder) -> list[str]:
        if isinstance(holder, Change):
            return list(dict.fromkeys(delta.path for delta in holder.deltas))
        return list(dict.fromkeys(delta.path for _, delta in self.history.deltas([holder])))

    def last_changed(self, holder: Holder) -> float:
        return max(self.times(holder.path)) if isinstance(holder, Change) else holder.made_at + WHOLE_SECONDS

    @cached_property
    def pushed(self) -> list[Commit]:
        return commits(self.repository.git, "--remotes", f"--max-count={OPENED}")

    def _pushed_since(self, base: str | None) -> dict[str, list[tuple[Commit, Delta]]]:
        """What the remotes have that `base` had not."""
        if base not in self._pushed_beside:
            found = []
            if self.repository.git.has_remotes:
                selection = (
                    "--source",
                    "--remotes",
                    "--ignore-missing",
                    f"--max-count={OPENED}",
                    *([f"^{base}"] if base else []),
                )
                found = commits(self.repository.git, *selection)
            self._pushed_beside[base] = by_path(self.history.deltas(found))
        return self._pushed_beside[base]

    def not_pushed(self, units: Units, path: str, base: str | None, grain: Grain, olds: tuple[Blob, ...] = ()) -> Units:
        """A save leaves out the user's unpushed commits, so its files are also held against `olds`."""
        pushed = self._pushed_since(base).get(path, ()) if units else ()
        saved = [delta._replace(olds=olds) for commit, delta in pushed if olds and commit.is_a_save]
        return units - self.history.units([*(delta for _, delta in pushed), *saved], grain)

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

    def is_pushed(self, holder: Holder, delta: Delta) -> bool:
        base = self._fork(self.repository.head if isinstance(holder, Change) else next(iter(holder.parents), None))
        if delta.path not in self._pushed_since(base):
            return False
        grain = next((grain for grain in Grain if self.history.units([delta], grain)), Grain.BYTES)
        return not self.not_pushed(self.history.units([delta], grain), delta.path, base, grain, delta.olds)

    @cached_property
    def tally(self) -> Counter[str]:
        return tally(self.repository.changes)

    @cached_property
    def commits_by_ref(self) -> Counter[str]:
        return Counter(commit.ref for commit in self.repository.unpushed)


def tally(changes: Iterable[Change]) -> Counter[str]:
    return Counter(kind for change in changes for kind in ("staged", "modified", "untracked") if getattr(change, kind))


class Stake(Struct):
    """A session's work that is at risk in one repository."""

    holdings: Holdings
    own: dict[Holder, Message] = {}  # each with why it counts
    doubted: list[Holder] = []
    paths: set[str] = set()  # those that are known to hold its work
    units: dict[str, set[int]] = {}  # the lines that it is recorded to have changed there
    was_inferred: bool = False
    limits: list[Message] = []  # each says what was left unread, and may hold more of its work

    @property
    def changes(self) -> list[Change]:
        return sorted((holder for holder in self.own if isinstance(holder, Change)), key=lambda change: change.path)

    @property
    def commits(self) -> list[Commit]:
        return [holder for holder in self.own if isinstance(holder, Commit)]
