"""The changes, commits and stashes of a repository that are on no remote.

They are indexed once, and all the sessions that are checked share the indexes.
"""

import functools
import itertools
import math
import operator
import os
import posixpath
import threading
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from tray_app.features.recording import Edit
from tray_app.git.content import DiffLevel, LineHashes
from tray_app.git.folders import common_folder, worktrees_of
from tray_app.git.history import History, by_path
from tray_app.git.repository import Blob, Change, Commit, Delta, Repository, commits
from tray_app.git.saves import read_messages
from tray_app.model.paths import for_system_call
from tray_app.model.text import Message
from tray_app.system.files import canonical, fold_case

ChangeOrCommit = Change | Commit
WHOLE_SECONDS = 999  # Git stores no milliseconds, so a commit may be this many later than its time says.
OPENED = 1000  # Files are read for only this many of the newest unpushed commits, and as many pushed ones.


def file_times(path: str) -> tuple[float, float]:
    """Returns the mtime and ctime of a file in milliseconds. If it is gone, its nearest existing folder is used."""
    while not os.path.lexists(for_system_call(path)) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    status = os.lstat(for_system_call(path))
    return status.st_mtime * 1000, status.st_ctime * 1000


def _creates_file(delta: Delta) -> bool:
    return int(delta.olds[0].mode) == 0  # Git gives a file that does not exist the mode 000000.


def _round_up_to_power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length() if count else 0


class PathIndex:
    """Indexes the uncommitted changes and the given commits by the files that they change."""

    def __init__(self, unpushed_work: "UnpushedWork", commits: list[Commit]) -> None:
        self._unpushed_work = unpushed_work
        self._commits = commits

    @cached_property
    def by_path(self) -> dict[str, list[tuple[ChangeOrCommit, Delta]]]:
        unpushed_work = self._unpushed_work
        included = set(self._commits)
        uncommitted = ((change, delta) for change in unpushed_work.repository.changes for delta in change.deltas)
        committed = unpushed_work.history.deltas([commit for commit in unpushed_work.opened if commit in included])
        return by_path(itertools.chain[tuple[ChangeOrCommit, Delta]](uncommitted, committed))

    @cached_property
    def by_folder(self) -> dict[str, dict[str, list[str]]]:
        """Maps a folder, and then a name in that folder, to the changed paths at or below that name."""
        index: dict[str, dict[str, list[str]]] = {}
        for path in self.by_path:
            place = self._unpushed_work.place(path)
            while len(place) > len(self._unpushed_work.folder):
                place, name = os.path.split(place)
                index.setdefault(place, {}).setdefault(name, []).append(path)
        return index

    @cached_property
    def by_time(self) -> list[tuple[float, str]]:
        """Lists each changed path with its mtime and with its ctime, oldest first."""
        return sorted({(time, path) for path in self.by_path for time in self._unpushed_work.times(path)})

    @cached_property
    def new_files(self) -> list[str]:
        return [path for path, entries in self.by_path.items() if any(_creates_file(delta) for _, delta in entries)]

    @cached_property
    def pushed_otherwise(self) -> set[ChangeOrCommit]:
        """The changes and commits whose whole content has reached a remote in another commit."""
        pushed = set[ChangeOrCommit]()
        unpushed = set[ChangeOrCommit]()
        for item, delta in itertools.chain(*self.by_path.values()):
            if item in unpushed:
                continue
            if self._unpushed_work.is_pushed(item, delta):
                pushed.add(item)
            else:
                unpushed.add(item)
        return pushed - unpushed

    @cached_property
    def _at_risk(self) -> list[ChangeOrCommit]:
        """The changes and commits that exist only on this disk, sorted by when each last changed."""
        items: list[ChangeOrCommit] = [change for change in self._unpushed_work.repository.changes if change.deltas]
        items += [commit for commit in self._commits if not commit.is_a_save]
        unpushed = [item for item in items if item not in self.pushed_otherwise]
        return sorted(unpushed, key=self._unpushed_work.last_changed)

    def at_risk_since(self, time: float) -> list[ChangeOrCommit]:
        """Returns the changes and commits that exist only on this disk and last changed at `time` or later."""
        return self._at_risk[bisect_left(self._at_risk, time, key=self._unpushed_work.last_changed) :]


class UnpushedWork:
    """Everything in one repository that is on no remote. It is not thread-safe, so hold `lock` while using it."""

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
        self.times = functools.cache(lambda path: file_times(os.path.join(repository.dir, os.path.normpath(path))))
        self._index_of_newest = functools.cache(
            lambda count: PathIndex(self, self.commits[len(self.commits) - count :])
        )
        self._pushed_by_base: dict[str | None, dict[str, list[tuple[Commit, Delta]]]] = {}
        self._fork_points: dict[str | None, str | None] = {}

    def place(self, path: str) -> str:
        """Turns a path in the repository into an absolute one that can be compared with canonical paths."""
        return os.path.join(self.folder, fold_case(os.path.normpath(path)))

    @cached_property
    def other_worktrees(self) -> list[Path]:
        return [folder for folder in worktrees_of(Path(self.common)) if canonical(folder) != self.folder]

    @property
    def whole_place(self) -> str:
        """The path that stands for the repository as a whole in a decision."""
        return self.place(".git")

    @property
    def everything(self) -> PathIndex:
        return self._index_of_newest(len(self.commits))

    def since(self, time: float) -> PathIndex:
        """Returns an index that includes at least the commits from `time` on.

        The number of commits is rounded up to a power of two, so that many sessions share few indexes.
        """
        count = len(self.commits) - bisect_left(self.commits, time, key=self.last_changed)
        return self._index_of_newest(min(len(self.commits), _round_up_to_power_of_two(count)))

    @cached_property
    def by_authoring(self) -> list[Commit]:
        return sorted(self.commits, key=lambda commit: commit.authored_at)

    def paths_of(self, item: ChangeOrCommit) -> list[str]:
        if isinstance(item, Change):
            return list(dict.fromkeys(delta.path for delta in item.deltas))
        return list(dict.fromkeys(delta.path for _, delta in self.history.deltas([item])))

    def unpushed_paths_of(self, item: ChangeOrCommit) -> list[str]:
        """Returns the item's files whose changes have not reached a remote in another commit."""
        deltas = item.deltas if isinstance(item, Change) else [delta for _, delta in self.history.deltas([item])]
        return list(dict.fromkeys(delta.path for delta in deltas if not self.is_pushed(item, delta)))

    def last_changed(self, item: ChangeOrCommit) -> float:
        return max(self.times(item.path)) if isinstance(item, Change) else item.made_at + WHOLE_SECONDS

    def _folder_changed_at(self, folder: str) -> float:
        """Returns when a folder that git does not track, or one such above it, was last moved or written to."""
        if not folder or folder in self._tracked_folders:
            return -math.inf
        _, changed = self.times(folder)
        return max(changed, self._folder_changed_at(posixpath.dirname(folder)))

    @cached_property
    def _tracked_folders(self) -> set[str]:
        if self.repository.head is None:
            return set()
        listed = self.repository.git.output("ls_tree", "HEAD", r=True, d=True, z=True, name_only=True)
        return set(listed.split("\0"))

    @cached_property
    def _new_files_by_folder_time(self) -> list[tuple[float, Change]]:
        new_files = [change for change in self.repository.changes if change.untracked and change.deltas]
        timed = [(self._folder_changed_at(posixpath.dirname(change.path)), change) for change in new_files]
        return sorted(timed, key=operator.itemgetter(0))

    def in_folders_changed_since(self, time: float) -> list[Change]:
        """Returns the untracked files that are in an untracked folder which changed at `time` or later."""
        timed = self._new_files_by_folder_time
        return [change for _, change in timed[bisect_left(timed, time, key=operator.itemgetter(0)) :]]

    @cached_property
    def pushed(self) -> list[Commit]:
        return commits(self.repository.git, "--remotes", limit=OPENED)

    def _load_shared_files(self, pushed: dict[str, list[tuple[Commit, Delta]]]) -> None:
        """Reads the files that both pushed and unpushed work change, so that git is not asked once for each."""
        shared = pushed.keys() & self.everything.by_path.keys() if pushed else set()
        self.history.load(delta for path in shared for _, delta in (*pushed[path], *self.everything.by_path[path]))

    def _pushed_since(self, base: str | None) -> dict[str, list[tuple[Commit, Delta]]]:
        """Returns the commits that a remote has and `base` does not, by the files that they change."""
        if base not in self._pushed_by_base:
            pushed = []
            if self.repository.git.has_remotes:
                without_base = [f"^{base}"] if base else []
                pushed = commits(
                    self.repository.git, "--source", "--remotes", "--ignore-missing", *without_base, limit=OPENED
                )
            self._pushed_by_base[base] = by_path(self.history.pushed_deltas(pushed))
            self._load_shared_files(self._pushed_by_base[base])
        return self._pushed_by_base[base]

    def not_pushed(
        self, line_hashes: LineHashes, path: str, base: str | None, level: DiffLevel, olds: tuple[Blob, ...] = ()
    ) -> LineHashes:
        """Returns those of the changed lines of `path` that no commit pushed since `base` contains.

        A commit made by `closeout save` leaves out the user's unpushed commits, so its version of the file is also
        compared with `olds`.
        """
        pushed = self._pushed_since(base).get(path, []) if line_hashes else []
        deltas = [delta for _, delta in pushed]
        saved = [delta for commit, delta in pushed if commit.is_a_save]
        saved += [delta._replace(new=Blob(delta.new.mode)) for delta in saved if self.is_saved_from_working_file(delta)]
        deltas += saved
        if olds:
            deltas += [delta._replace(olds=olds) for delta in saved]
        return line_hashes - self.history.line_hashes(deltas, level)

    @cached_property
    def _raw_hashes(self) -> set[tuple[str, int]]:
        tips = (ref.commit for ref in self.repository.saves if ref.remote)
        messages = read_messages(self.repository.git, tips)
        return {pair for message in messages.values() for pair in message.raw_hashes}

    def is_saved_from_working_file(self, delta: Delta) -> bool:
        """Whether a save made this blob from the very file that is in the working tree now."""
        if not self._raw_hashes:
            return False
        file = self.history.version(delta.path, Blob(delta.new.mode))
        return (delta.new.id, file.whole) in self._raw_hashes

    @cached_property
    def _unpushed_by_id(self) -> dict[str, Commit]:
        return {commit.id: commit for commit in self.repository.unpushed}

    def _fork_point(self, start: str | None) -> str | None:
        """Follows first parents from `start`, and returns the nearest commit that a remote has."""
        if start not in self._fork_points:
            commit = start
            while commit in self._unpushed_by_id:
                commit = self._unpushed_by_id[commit].first_parent
            self._fork_points[start] = commit
        return self._fork_points[start]

    def pushed_on(self, branch: str) -> dict[str, list[tuple[Commit, Delta]]]:
        """Returns what the commits on a remote's copy of this branch, and not below HEAD, do to each file."""
        refs = {f"{ref.remote}/{branch}" for ref in self.repository.saves if ref.remote and ref.branch == branch}
        if not refs:
            return {}
        pushed = self._pushed_since(self._fork_point(self.repository.head))
        return by_path(entry for entries in pushed.values() for entry in entries if entry[0].ref in refs)

    def is_pushed(self, item: ChangeOrCommit, delta: Delta) -> bool:
        """Whether this change to one file has reached a remote in another commit."""
        parent = self.repository.head if isinstance(item, Change) else item.first_parent
        base = self._fork_point(parent)
        if delta.path not in self._pushed_since(base):
            return False
        level = self.history.first_level_that_shows(delta)
        line_hashes = self.history.line_hashes([delta], level)
        return not self.not_pushed(line_hashes, delta.path, base, level, delta.olds)

    @cached_property
    def tally(self) -> Counter[str]:
        return tally(self.repository.changes)

    @cached_property
    def commits_by_ref(self) -> Counter[str]:
        return Counter(commit.ref for commit in self.repository.unpushed)


def tally(changes: Iterable[Change]) -> Counter[str]:
    """Counts the staged, modified and untracked files. One file can count as both staged and modified."""
    counts = Counter[str]()
    for change in changes:
        for kind in ("staged", "modified", "untracked"):
            if getattr(change, kind):
                counts[kind] += 1
    return counts


class SessionWork(Struct):
    """A session's work that is at risk in one repository."""

    unpushed_work: UnpushedWork
    claimed: dict[ChangeOrCommit, Message] = {}  # the session's work, each item with the reason why it counts
    doubted: list[ChangeOrCommit] = []  # These may or may not be the session's work.
    paths: set[str] = set()  # the files that are known to hold its work
    edits: dict[str, list[Edit]] = {}  # for each file, what the session is recorded to have changed in it
    inferred: set[ChangeOrCommit] = set()  # the claimed items that unrecorded calls may have written
    stashed: set[ChangeOrCommit] = set()  # the stashes that the session made, whoever wrote what is in them
    withdrawn: list[str] = []  # files that a pushed save changes, and that have no such change here any more
    kept: dict[ChangeOrCommit, list[str]] = {}  # The user keeps these on this computer only. Each has its files.
    handoffs: set[Change] = set()  # uncommitted handoffs, which do not count as work at risk
    was_inferred: bool = False
    limits: list[Message] = []  # Each names something that was left unread and may hold more of its work.

    @property
    def changes(self) -> list[Change]:
        return sorted((item for item in self.claimed if isinstance(item, Change)), key=lambda change: change.path)

    @property
    def commits(self) -> list[Commit]:
        return [item for item in self.claimed if isinstance(item, Commit)]
