"""A repository at one moment, and what was done to it between two such moments."""

import contextlib
import itertools
import os
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from tray_app.features.recording.records import Edit
from tray_app.git.content import DiffLevel, LineHashes
from tray_app.git.history import History, by_path
from tray_app.git.repository import Commit, Delta, commits, read_status, stashes
from tray_app.model.paths import usable
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg

MAX_FILES = 5000
MAX_HELD = 32 << 20  # uncommitted files, and their bytes in memory
_EARLIER = 200  # unpushed commits in which moved content is recognised
_RACY = 2e9  # nanoseconds within which a file can change again and keep its time


class RepositorySnapshot:
    def __init__(self, folder: Path, only: Sequence[str] = (), earlier: "RepositorySnapshot | None" = None) -> None:
        """Files that have not changed since `earlier` are not read again."""
        self.folder = folder
        self.taken_at = time.time_ns()
        status = read_status(folder, only, in_full=False)
        self.git = status.git
        self.head = status.head
        self.history = History(status.git, folder)
        refs = self.git.ask("for_each_ref", "refs/heads", "refs/stash", format="%(objectname) %(refname)")
        self.stashes = stashes(self.git) if " refs/stash" in refs else []
        branches = {line.split()[0] for line in refs.splitlines() if not line.endswith(" refs/stash")}
        self.tips = sorted(branches | {self.head} if self.head else branches)
        self.state = zlib.crc32(ascii((self.head, self.tips, [stash.id for stash in self.stashes])).encode())
        self.deltas = {change.path: change.deltas for change in status.changes}
        self.staged = {change.path for change in status.changes if change.staged}
        self._stamps: dict[str, object] = {}
        self._read_files(earlier)

    def _read_files(self, earlier: "RepositorySnapshot | None") -> None:
        held = 0
        for path, _, blob in (delta for deltas in self.deltas.values() for delta in deltas):
            if blob.id or not int(blob.mode):
                continue
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(usable(self.folder / path))
                stamp = blob, status.st_size, status.st_mtime_ns, status.st_ctime_ns
                if earlier and earlier._stamps.get(path) == stamp:
                    self.history.files[path] = earlier.history.files[path]
                if self.taken_at - max(stamp[2:]) > _RACY:
                    self._stamps[path] = stamp
            held += len(self.history.version(path, blob).text or b"")
            if held > MAX_HELD or len(self.deltas) > MAX_FILES:
                raise Unreadable(msg("it has too many uncommitted changes to compare"))

    def outline(self, path: str) -> object:
        file = self.history.files.get(path)
        return self.deltas.get(path), file and file.whole


class CallChanges(Struct):
    edits: list[Edit] = []
    undone: list[Edit] = []
    commits: list[str] = []


class _Comparison:
    """Only what is new counts: not what a checkout, a rebase or a stash merely moved."""

    def __init__(self, before: RepositorySnapshot, after: RepositorySnapshot, uses_git: bool) -> None:
        self.before = before
        self.after = after
        self.done = CallChanges()
        self.has_moved = before.state != after.state
        self.earlier: list[Commit] = []
        self.made: list[Commit] = []
        self.moved: list[Commit] = []
        if self.has_moved or uses_git:
            self.earlier = self._unpushed(before.tips, [])[:_EARLIER] + before.stashes
        if self.has_moved:
            known = {commit.authored_at for commit in self.earlier}
            for commit in self._unpushed(after.tips, before.tips):
                is_new = commit.authored_at + 999 >= before.taken_at // 10**6 and not self._was_rewritten(commit, known)
                (self.made if is_new else self.moved).append(commit)
            old = {stash.id for stash in before.stashes}
            self.moved += (stash for stash in after.stashes if stash.id not in old)

    def _was_rewritten(self, commit: Commit, earlier_times: set[float]) -> bool:
        return commit.authored_at in earlier_times and commit.authored_at != commit.made_at

    def _unpushed(self, tips: list[str], without: list[str]) -> list[Commit]:
        lines = [*tips, *(f"^{tip}" for tip in without)]
        return commits(self.after.git, "--not", "--remotes", ref="", lines=lines) if tips else []

    def _edit(self, path: str, level: DiffLevel, line_hashes: LineHashes) -> list[Edit]:
        edit = Edit(path.encode(errors="surrogateescape"), self.before.head, self.before.state, level, False, b"")
        return [edit.with_line_hashes(line_hashes)] if line_hashes else []

    def run(self) -> CallChanges:
        before = self.before
        after = self.after
        history = self.after.history
        made = by_path(history.deltas(self.made))
        moved = by_path(history.deltas(self.moved))
        changed = {path for path in (*before.deltas, *after.deltas) if before.outline(path) != after.outline(path)}
        paths = changed | made.keys() | moved.keys()
        earlier = by_path(history.deltas(self.earlier)) if paths else {}
        now = {path: [*after.deltas.get(path, ()), *(delta for _, delta in moved.get(path, ()))] for path in paths}
        others = (delta for path in paths for group in (made, earlier) for _, delta in group.get(path, ()))
        history.load([*others, *itertools.chain(*now.values())])
        before.history.load(delta for path in paths for delta in before.deltas.get(path, ()))
        for path in paths:
            self._uncommitted(path, now[path], [delta for _, delta in earlier.get(path, ())])
        for path, pairs in made.items():
            each = (
                self._edit(path, level, history.line_hashes((delta for _, delta in pairs), level))
                for level in DiffLevel
            )
            self.done.edits += next(filter(None, each), [])
        with_files = {commit for pairs in made.values() for commit, _ in pairs}
        self.done.commits = [commit.id for commit in self.made if commit not in with_files]
        return self.done

    def _uncommitted(self, path: str, deltas: list[Delta], earlier: list[Delta]) -> None:
        history = self.after.history
        is_settled = False
        for level in DiffLevel:
            was = self.before.history.line_hashes(self.before.deltas.get(path, ()), level)
            now = history.line_hashes(deltas, level)
            if not self.has_moved and path not in self.after.staged:
                self.done.undone += self._edit(path, level, was - now)
            # On another base, lines have other neighbours without anyone's doing.
            if was != now and not is_settled and not (self.has_moved and was and level > DiffLevel.LINES):
                self.done.edits += self._edit(path, level, now - was - history.line_hashes(earlier, level))
                is_settled = True


def compare(before: RepositorySnapshot, after: RepositorySnapshot, uses_git: bool = False) -> CallChanges:
    return _Comparison(before, after, uses_git).run()
