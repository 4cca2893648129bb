"""Every version of a file that a repository holds and its remotes do not: in any working tree, commit or stash."""

import math
import threading
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from tray_app.git.blobs import ABSENT, Blob
from tray_app.git.commits import MAX_COMMITS, WHOLE_SECONDS, Commit, commits, stashes
from tray_app.git.folders import common_folder, worktrees
from tray_app.git.loose_commits import loose_tips
from tray_app.git.pushed import Pushed
from tray_app.git.saves import SaveRef, may_have_saves, save_refs
from tray_app.git.status import Status, read_status
from tray_app.system.files import canonical, file_times

_DAY_MS = 86_400_000


class Version(Struct, frozen=True, eq=False):
    path: str  # It is empty for a commit that changes no file.
    old: Blob
    blob: Blob
    changed_at: float
    worktrees: frozenset[str]  # those that have it checked out, or have it below their HEAD
    commit: Commit | None = None
    is_only_staged: bool = False  # The working file has changed again since.


class Unpushed:
    """One repository with all of its working trees, which share its commits."""

    def __init__(self, folder: Path) -> None:
        self.common = common_folder(folder)
        folders = {canonical(tree): tree for tree in (*worktrees(folder), folder)}
        self.statuses = {place: read_status(tree) for place, tree in folders.items()}
        self.git = self.statuses[canonical(folder)].git
        self.commits = self._read_commits()
        self.stashes = stashes(self.git)
        self._pushed: tuple[float, Pushed] | None = None
        self._lock = threading.Lock()

    def _read_commits(self) -> list[Commit]:
        """Without a remote, only the commits that no branch leads to are at risk."""
        tips = [tip for status in self.statuses.values() for tip in (status.head, *loose_tips(status.dir)) if tip]
        if not self.git.has_remotes:
            return commits(self.git, "--not", "--branches", "--tags", tips=tips)
        # Git names each commit after the first ref that leads to it.
        current = [f"refs/heads/{status.branch}" for status in self.statuses.values() if status.branch]
        return commits(self.git, *current, "--branches", "--glob=refs/tags", *tips, "--not", "--remotes")

    @property
    def unread_until(self) -> float:
        """Up to this time there may be commits or stashes that were not read."""
        full = (listed for listed in (self.commits, self.stashes) if len(listed) >= MAX_COMMITS)
        return max((listed[-1].made_at + WHOLE_SECONDS for listed in full), default=-math.inf)

    @cached_property
    def saves(self) -> list[SaveRef]:
        return save_refs(self.git) if may_have_saves(self.git) else []

    def pushed(self, since: float = math.inf) -> Pushed:
        """Returns at least what was pushed since that time. The sessions that are checked together share it."""
        with self._lock:
            if self._pushed is None or self._pushed[0] > since:
                since = 0 if self._pushed else since - _DAY_MS  # Otherwise each older session would read it again.
                self._pushed = (since, Pushed(self.git, since))
            return self._pushed[1]

    def _committed_versions(self) -> Iterator[Version]:
        below: dict[str | None, set[str]] = {}
        for place, status in self.statuses.items():
            below.setdefault(status.head, set()).add(place)
        for commit in (*self.commits, *self.stashes):  # A commit comes before its parents.
            places = frozenset(below.get(commit.id, ()))
            for parent in commit.parents:
                below.setdefault(parent, set()).update(places)
            made_at = commit.made_at + WHOLE_SECONDS
            for path, old, new in commit.deltas:
                yield Version(path, old, new, made_at, places, commit)
            if not commit.deltas and len(commit.parents) < 2:
                yield Version("", ABSENT, Blob("", commit.id), made_at, places, commit)

    @staticmethod
    def _uncommitted_versions(place: str, status: Status) -> Iterator[Version]:
        for path, change in status.changes.items():
            changed_at = file_times(status.dir / path).changed_at
            blob = status.blobs[path]
            if blob != change.head:
                yield Version(path, change.head, blob, changed_at, frozenset([place]))
            if change.index not in (change.head, blob) and change.index.exists:
                yield Version(path, change.head, change.index, changed_at, frozenset([place]), is_only_staged=True)

    @cached_property
    def versions(self) -> dict[str, list[Version]]:
        """The versions of each file, newest first."""
        uncommitted = (self._uncommitted_versions(place, status) for place, status in self.statuses.items())
        by_path: dict[str, list[Version]] = {}
        for versions in (*uncommitted, self._committed_versions()):
            for version in versions:
                by_path.setdefault(version.path, []).append(version)
        return by_path

    def base_blob(self, path: str, worktree: str) -> Blob | None:
        """Returns the pushed content that this working tree's versions of the file grew from, if it has any."""
        own = [version for version in self.versions.get(path, ()) if worktree in version.worktrees]
        return own[-1].old if own else None

    @cached_property
    def base_ids(self) -> set[str]:
        """The ids of all such contents, on any branch."""
        by_path = ({it.old for it in versions} - {it.blob for it in versions} for versions in self.versions.values())
        return {base.id for bases in by_path for base in bases}
