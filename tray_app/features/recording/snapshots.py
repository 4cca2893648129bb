"""Takes a snapshot of a working tree, and works out what was done to it between two snapshots."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from tray_app.engine.jobs import attempt
from tray_app.engine.stored import OwnFile
from tray_app.features.recording.records import Author, Edit, RepositoryWork, WorkRecord
from tray_app.git.blobs import Blob, Delta, KnownIds
from tray_app.git.commits import Commit, commits, stashes
from tray_app.git.folders import common_folder
from tray_app.git.loose_commits import loose_tips
from tray_app.git.status import read_status
from tray_app.model.problems import Unreadable
from tray_app.model.text import msg
from tray_app.system.files import canonical, file_times

MAX_FILES = 5000  # uncommitted files in one snapshot
_CLOCK_SLACK_MS = 50  # File times come from a coarser clock.
_EARLIER = 200  # unpushed commits in which moved content is recognised


class Snapshot:
    """The refs and the uncommitted files of a working tree at one moment, or just the files in `only`."""

    def __init__(self, folder: Path, only: Sequence[str], known_ids: KnownIds) -> None:
        self.taken_at = int(time.time() * 1000)
        self.status = read_status(folder, only, in_full=False)
        if len(self.status.changes) > MAX_FILES:
            raise Unreadable(msg("it has too many uncommitted changes to compare"))
        self.status.known_ids = known_ids
        self.git = self.status.git
        self.blobs = self.status.blobs
        self.loose_tips = [*filter(None, [self.status.head]), *loose_tips(folder)]

    def tips(self, *more_refs: str) -> list[str]:
        listed = self.git.output("for_each_ref", "refs/heads", "refs/tags", *more_refs, format="%(objectname)")
        return [*listed.split(), *self.loose_tips]


def _new_commits(before: Snapshot, after: Snapshot) -> list[Commit]:
    """Returns the commits that were made in between, oldest first. The remote may lose one that was pushed at once."""
    tips = [*after.tips(), *(f"^{tip}" for tip in before.tips("refs/remotes"))]
    recent = commits(after.git, f"--max-age={before.taken_at // 1000}", tips=tips)
    unpushed = commits(after.git, "--not", "--remotes", tips=tips)
    return list({commit.id: commit for commit in (*recent, *unpushed)}.values())[::-1]


class _Comparison:
    """Only new content counts as an edit, and not what a checkout, a rebase or a stash has merely moved."""

    def __init__(self, before: Snapshot, after: Snapshot, uses_git: bool) -> None:
        self._before = before
        self._after = after
        self._have_refs_changed = not before.git.has_same_refs(after.git) or before.loose_tips != after.loose_tips
        self._held: dict[str, list[Blob]] = {}  # what git had of each file, in unpushed commits and in stashes
        self._stashes: list[Commit] = []
        if self._have_refs_changed or uses_git:
            self._stashes = stashes(before.git)
            unpushed = commits(before.git, "--not", "--remotes", tips=before.tips(), limit=_EARLIER)
            for commit in (*unpushed, *self._stashes):
                for delta in commit.deltas:
                    self._held.setdefault(delta.path, []).append(delta.new)
        self._uncommitted_ids = {blob.id for blob in before.blobs.values() if blob.exists}

    def _sources(self, delta: Delta, vanished: list[Blob]) -> tuple[Blob, ...]:
        """Returns every content that may have gone into the new one. Any of them may hold the user's own work."""
        written_at = file_times(self._after.status.dir / delta.path).modified_at
        is_older = delta.new.exists and written_at < self._before.taken_at - _CLOCK_SLACK_MS
        if is_older or delta.new.id in self._uncommitted_ids:  # It was only committed, copied, moved or unignored.
            return (delta.new,)
        renamed = () if delta.old.exists or delta.path in self._before.blobs else vanished[:20]
        held = self._held.get(delta.path, [])[:20]
        return tuple({delta.old, self._before.blobs.get(delta.path, delta.old), *held, *renamed})

    def _working_deltas(self) -> Iterator[Delta]:
        before = self._before.blobs
        for path, blob in self._after.blobs.items():
            if blob != before.get(path):
                yield Delta(path, self._after.status.changes[path].head, blob)
        if not self._have_refs_changed:  # Otherwise the change may have gone into a commit or a stash.
            for path in before.keys() - self._after.blobs.keys():
                yield Delta(path, before[path], self._before.status.changes[path].head)

    def run(self, author_of: Callable[[str], Author]) -> RepositoryWork:
        work = RepositoryWork()
        made = _new_commits(self._before, self._after) if self._have_refs_changed else []
        worktree = canonical(self._after.status.dir)
        period = (self._before.taken_at, self._after.taken_at)
        deltas = [*(delta for commit in made for delta in commit.deltas), *self._working_deltas()]
        earlier_blobs = {delta.path: delta.old for delta in deltas if not delta.new.exists} | self._before.blobs
        vanished = [blob for path, blob in earlier_blobs.items() if not (self._after.status.dir / path).exists()]
        for delta in deltas:
            if delta.new not in self._held.get(delta.path, ()):
                file = delta.path.encode(errors="surrogateescape")
                sources = self._sources(delta, vanished)
                work.edits.append(Edit(file, author_of(delta.path), worktree, *period, sources, delta.new))
        work.commits = [commit.id for commit in made if not commit.deltas]
        if self._have_refs_changed:
            earlier = {stash.id for stash in self._stashes}
            present = {stash.id for stash in stashes(self._after.git)}
            work.commits += present - earlier
            work.dropped_stashes = [stash.id for stash in self._stashes if stash.id not in present]
        return work


def compare(before: Snapshot, after: Snapshot, uses_git: bool, author_of: Callable[[str], Author]) -> RepositoryWork:
    return _Comparison(before, after, uses_git).run(author_of)


@contextlib.contextmanager
def recording_bring_back(folder: Path) -> Iterator[None]:
    """Records what is written meanwhile as an agent's work. If that fails, those files are only not ticked."""

    def record(before: Snapshot) -> None:
        work = compare(before, Snapshot(folder, (), {}), False, lambda _: Author.AGENT)
        record = WorkRecord.load(OwnFile.BROUGHT_BACK.path)
        record = WorkRecord() if record.is_full else record
        record.add(common_folder(folder), work)
        record.save(OwnFile.BROUGHT_BACK.path)

    before = attempt(lambda: Snapshot(folder, (), {}), None)
    yield
    if before:
        attempt(lambda: record(before), None)
