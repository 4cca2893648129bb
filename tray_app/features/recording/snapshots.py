"""Takes a snapshot of a repository, and works out what was done to it between two snapshots."""

import contextlib
import itertools
import os
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tray_app.features.recording.records import Edit
from tray_app.git.content import EXECUTABLE, DiffLevel, LineHashes
from tray_app.git.history import History, by_path
from tray_app.git.loose_commits import loose_tips
from tray_app.git.repository import Commit, Delta, commits, read_status, stashes
from tray_app.model.paths import for_system_call
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg

MAX_FILES = 5000  # uncommitted files in one snapshot
MAX_HELD = 32 << 20  # bytes of those files in memory
_EARLIER = 200  # unpushed commits in which moved content is recognised
_RACY = 2e9  # nanoseconds within which a file can change again and keep its time


class RepositorySnapshot:
    """The branches, stashes and uncommitted files of a repository at one moment."""

    def __init__(self, folder: Path, only: Sequence[str] = (), earlier: "RepositorySnapshot | None" = None) -> None:
        """Reads the repository, or just the files in `only`.

        Files that have not changed since the snapshot `earlier` are not read again.
        """
        self.folder = folder
        self.taken_at = time.time_ns()
        status = read_status(folder, only, in_full=False)
        self.git = status.git
        self.head = status.head
        self.history = History(status.git, folder)
        refs = self.git.output(
            "for_each_ref", "refs/heads", "refs/stash", "refs/tags", format="%(objectname) %(refname)"
        )
        self.stashes = stashes(self.git) if " refs/stash" in refs else []
        tips = {line.split()[0] for line in refs.splitlines() if not line.endswith(" refs/stash")}
        tips.update(loose_tips(folder))
        self.tips = sorted(tips | {self.head} if self.head else tips)
        self.state = zlib.crc32(ascii((self.head, self.tips, [stash.id for stash in self.stashes])).encode())
        self.deltas = {change.path: change.deltas for change in status.changes}
        self.staged = {change.path for change in status.changes if change.staged}
        self._stamps: dict[str, object] = {}
        self._read_files(earlier)

    def _read_files(self, earlier: "RepositorySnapshot | None") -> None:
        bytes_held = 0
        for path, _, blob in itertools.chain.from_iterable(self.deltas.values()):
            if blob.id or not int(blob.mode):  # Git has this content, or the file was deleted.
                continue
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(for_system_call(self.folder / path))
                stamp = blob, status.st_size, status.st_mtime_ns, status.st_ctime_ns
                if earlier and earlier._stamps.get(path) == stamp:
                    self.history.files[path] = earlier.history.files[path]
                if self.taken_at - max(status.st_mtime_ns, status.st_ctime_ns) > _RACY:
                    self._stamps[path] = stamp
            bytes_held += len(self.history.version(path, blob).text or b"")
            if bytes_held > MAX_HELD or len(self.deltas) > MAX_FILES:
                raise Unreadable(msg("it has too many uncommitted changes to compare"))

    def outline(self, path: str) -> object:
        """Returns a value that differs between two snapshots if the file's status or content does."""
        file = self.history.files.get(path)
        content_hash = file.whole if file else None
        return self.deltas.get(path), content_hash


class CallChanges(Struct):
    """What was done to a repository between two snapshots."""

    edits: list[Edit] = []
    undone: list[Edit] = []  # uncommitted changes that were taken back
    commits: list[str] = []  # new stashes, and new commits that change no file


class _Comparison:
    """Compares two snapshots. Only new content counts, and not what a checkout, a rebase or a stash merely moved."""

    def __init__(self, before: RepositorySnapshot, after: RepositorySnapshot, uses_git: bool) -> None:
        self.before = before
        self.after = after
        self.changes = CallChanges()
        self._moved_lines: LineHashes = frozenset()  # uncommitted lines whose file has got another name
        self.have_refs_changed = before.state != after.state
        self.earlier_commits: list[Commit] = []  # the unpushed commits and stashes that were there before
        self.new_commits: list[Commit] = []
        self.moved_commits: list[Commit] = []  # those that appeared with older content, and new stashes
        if self.have_refs_changed or uses_git:
            self.earlier_commits = self._unpushed(before.tips, without=[])[:_EARLIER] + before.stashes
        if self.have_refs_changed:
            self._sort_added_commits()

    def _sort_added_commits(self) -> None:
        """Divides the commits and stashes that have appeared into new ones and moved ones."""
        earlier_times = {commit.authored_at for commit in self.earlier_commits}
        began_at_ms = self.before.taken_at // 10**6
        for commit in self._added_commits():
            is_recent = commit.authored_at + 999 >= began_at_ms  # Git stores no milliseconds.
            was_rewritten = commit.authored_at in earlier_times and commit.authored_at != commit.made_at
            if is_recent and not was_rewritten:
                self.new_commits.append(commit)
            else:
                self.moved_commits.append(commit)
        self.moved_commits += self._new_stashes()

    def _new_stashes(self) -> list[Commit]:
        old_stash_ids = {stash.id for stash in self.before.stashes}
        return [stash for stash in self.after.stashes if stash.id not in old_stash_ids]

    def _added_commits(self) -> list[Commit]:
        """Returns the commits that the branches have gained, apart from older ones that came from a remote.

        A commit that the call made and pushed is included, since the remote may lose it again.
        """
        unpushed = self._unpushed(self.after.tips, without=self.before.tips)
        lines = [*self.after.tips, *(f"^{tip}" for tip in self.before.tips)]
        began_at = self.before.taken_at // 10**9
        recent = commits(self.after.git, f"--max-age={began_at}", ref="", lines=lines) if self.after.tips else []
        made_here = [commit for commit in recent if commit.authored_at >= began_at * 1000]
        return list(dict.fromkeys([*unpushed, *made_here]))

    def _unpushed(self, tips: list[str], without: list[str]) -> list[Commit]:
        """Returns the commits that `tips` lead to, and that neither `without` nor any remote has."""
        if not tips:
            return []
        lines = [*tips, *(f"^{tip}" for tip in without)]
        return commits(self.after.git, "--not", "--remotes", ref="", lines=lines)

    def _edit(self, path: str, level: DiffLevel, line_hashes: LineHashes) -> Edit:
        edit = Edit(
            file=path.encode(errors="surrogateescape"),
            base=self.before.head,
            tips=self.before.state,
            level=level,
            is_doubtful=False,
            hashes=b"",
        )
        return edit.with_line_hashes(line_hashes)

    def _deltas_by_path(self, selected: list[Commit]) -> dict[str, list[Delta]]:
        entries_by_path = by_path(self.after.history.deltas(selected))
        return {path: [delta for _, delta in entries] for path, entries in entries_by_path.items()}

    def run(self) -> CallChanges:
        before = self.before
        after = self.after
        committed = self._deltas_by_path(self.new_commits)
        moved = self._deltas_by_path(self.moved_commits)
        changed = {path for path in (*before.deltas, *after.deltas) if before.outline(path) != after.outline(path)}
        paths = changed | committed.keys() | moved.keys()
        earlier = self._deltas_by_path(self.earlier_commits) if paths else {}
        current = {path: [*after.deltas.get(path, ()), *moved.get(path, ())] for path in paths}

        # The contents are loaded together, so that git is not asked once for each file.
        needed: list[Delta] = []
        for path in paths:
            needed += [*committed.get(path, ()), *earlier.get(path, ()), *current[path]]
        after.history.load(needed)
        before.history.load(delta for path in paths for delta in before.deltas.get(path, ()))

        self._moved_lines = self._lines_of_vanished_files(changed) & self._lines_of_new_files(changed, committed)
        for path in paths:
            self._add_uncommitted(path, current[path], earlier.get(path, []))
        for path, deltas in committed.items():
            self._add_committed(path, deltas)
        with_files = {commit for commit, _ in after.history.deltas(self.new_commits)}
        self.changes.commits = [commit.id for commit in self.new_commits if commit not in with_files]
        self.changes.commits += [stash.id for stash in self._new_stashes()]
        return self.changes

    def _lines_of_vanished_files(self, paths: set[str]) -> LineHashes:
        """Returns the uncommitted lines of those files that the call has deleted or renamed."""
        gone = [path for path in paths if not os.path.lexists(for_system_call(self.after.folder / path))]
        deltas = (delta for path in gone for delta in self.before.deltas.get(path, ()))
        line_hashes = self.before.history.line_hashes(deltas, DiffLevel.WORDS)
        return frozenset(line_hash for line_hash in line_hashes if line_hash > EXECUTABLE)

    def _lines_of_new_files(self, paths: set[str], committed: dict[str, list[Delta]]) -> LineHashes:
        deltas = [delta for path in paths for delta in self.after.deltas.get(path, ())]
        deltas += itertools.chain.from_iterable(committed.values())
        new = (delta for delta in deltas if delta.path not in self.before.deltas and not int(delta.olds[0].mode))
        return self.after.history.line_hashes(new, DiffLevel.WORDS)

    def _add_edit(self, path: str, level: DiffLevel, line_hashes: LineHashes, carried: LineHashes) -> None:
        """Adds the lines as up to two edits: those that the call wrote, and those that were there before."""
        carried = line_hashes & (carried | self._moved_lines)
        if carried != line_hashes:
            self.changes.edits.append(self._edit(path, level, line_hashes - carried))
        if carried:
            self.changes.edits.append(replace(self._edit(path, level, carried), is_carried=True))

    def _add_committed(self, path: str, deltas: list[Delta]) -> None:
        """Adds what new commits did to a file, at the first level that shows a difference."""
        for level in DiffLevel:
            line_hashes = self.after.history.line_hashes(deltas, level)
            if line_hashes:
                lines_before = self.before.history.line_hashes(self.before.deltas.get(path, ()), level)
                self._add_edit(path, level, line_hashes, carried=lines_before)
                return

    def _add_uncommitted(self, path: str, deltas: list[Delta], earlier: list[Delta]) -> None:
        """Adds a file's new lines at the first level that shows a difference, and its undone lines at every level."""
        history = self.after.history
        has_found_level = False
        for level in DiffLevel:
            lines_before = self.before.history.line_hashes(self.before.deltas.get(path, ()), level)
            lines_after = history.line_hashes(deltas, level)
            undone_lines = lines_before - lines_after - self._moved_lines
            if undone_lines and not self.have_refs_changed and path not in self.after.staged:
                self.changes.undone.append(self._edit(path, level, undone_lines))
            # On another base commit, lines can have other neighbours although nobody edited them.
            is_unreliable = self.have_refs_changed and lines_before and level > DiffLevel.LINES
            if has_found_level or is_unreliable or lines_before == lines_after:
                continue
            has_found_level = True
            new_lines = lines_after - lines_before - history.line_hashes(earlier, level)
            if new_lines:
                self._add_edit(path, level, new_lines, carried=frozenset())


def compare(before: RepositorySnapshot, after: RepositorySnapshot, uses_git: bool = False) -> CallChanges:
    return _Comparison(before, after, uses_git).run()
