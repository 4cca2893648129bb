"""Which contents of files a remote is known to have. Nothing is fetched."""

import math
import time
from collections.abc import Iterable

from tray_app.git.blobs import Blob
from tray_app.git.commits import WHOLE_SECONDS, Commit, commits, ordinary_branches
from tray_app.git.reader import GitReader
from tray_app.git.saves import BRANCH_PREFIX, SaveMessage, may_have_saves
from tray_app.model.problems import Unreadable

MAX_PUSHED = 3000  # the newest commits; content that only an older one holds counts as not pushed


class Pushed:
    """What was pushed since a certain time. In a repository without a remote, it is what was committed."""

    def __init__(self, git: GitReader, since: float) -> None:
        self.ids: set[str] = set()  # of every version that these commits have written or replaced
        self._saved: set[tuple[str, Blob]] = set()
        self._merged: dict[str, dict[Blob, float]] = {}  # by path, when each content was last written
        ordinary = ordinary_branches(git)
        saves = f"--remotes=*/{BRANCH_PREFIX}*" if git.has_remotes else f"--branches={BRANCH_PREFIX}*"
        for commit in commits(git, saves, "--not", *ordinary, limit=MAX_PUSHED) if may_have_saves(git) else ():
            self._add_save(commit)
        seconds = max(0, int(min(since / 1000, time.time())) - 1)
        try:
            self._add_merged(commits(git, f"--max-age={seconds}", *ordinary, limit=MAX_PUSHED))
        except Unreadable:
            if not git.is_partial_clone:  # Such a clone may lack the trees of commits that it never checked out.
                raise

    def _add_save(self, commit: Commit) -> None:
        other_ids: dict[str, list[str]] = {}
        for blob_id, alias in SaveMessage.parse(commit.message).aliases:
            other_ids.setdefault(blob_id, []).append(alias)
        for path, _, new in commit.deltas:
            ids = [new.id, *other_ids.get(new.id, ())]
            self.ids.update(ids)
            self._saved.update((path, Blob(new.mode, blob_id)) for blob_id in ids)

    def _add_merged(self, merged: Iterable[Commit]) -> None:
        for commit in merged:
            for path, old, new in commit.deltas:
                self.ids.update((old.id, new.id))
                self._merged.setdefault(path, {}).setdefault(new, commit.made_at + WHOLE_SECONDS)

    def is_merged(self, path: str, blob: Blob, since: float = -math.inf) -> bool:
        """Whether an ordinary branch got that content after that time. An older commit may have been undone since."""
        written_at = self._merged.get(path, {}).get(blob)
        return written_at is not None and written_at >= since

    def is_in_a_save(self, path: str, blob: Blob) -> bool:
        return (path, blob) in self._saved

    def has(self, path: str, blob: Blob, since: float = -math.inf) -> bool:
        return self.is_in_a_save(path, blob) or self.is_merged(path, blob, since)

    def has_changed(self, path: str, since: float) -> bool:
        """Whether an ordinary branch got any change to the file after that time."""
        return any(written_at >= since for written_at in self._merged.get(path, {}).values())
