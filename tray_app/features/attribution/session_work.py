"""Decides which versions of a session's files are at risk. docs/checks.md has the rules."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct, field

from tray_app.dsh.sessions import Session
from tray_app.features.attribution.claims import Claim, Claims
from tray_app.features.attribution.decisions import Decisions
from tray_app.features.attribution.ownership import FolderView, Ownership
from tray_app.features.attribution.repository_index import RepositoryIndex, WorktreeIndex, place_in
from tray_app.features.attribution.spans import SLACK_MS
from tray_app.git.blobs import ABSENT, Blob, id_of
from tray_app.git.commits import MAX_COMMITS, Commit
from tray_app.git.pushed import Pushed
from tray_app.git.saves import BRANCH_PREFIX
from tray_app.git.status import Status
from tray_app.git.unpushed import Version
from tray_app.model.text import Message, msg


class SessionWork(Struct, dict=True):
    """A session's work in one working tree."""

    index: RepositoryIndex
    tree: WorktreeIndex
    ownership: Ownership
    decisions: Decisions = field(default_factory=Decisions)
    claimed: dict[Version, Message] = {}  # what is at risk, each with the reason why it counts
    doubted: set[Version] = set()  # These may or may not be the session's.
    kept: set[Version] = set()  # The user keeps these on this computer only.
    left: dict[str, Blob | None] = {}  # its files that are not merged, each with what it left there if that is known
    handoffs: set[str] = set()  # uncommitted handoffs, which do not count as work at risk
    was_inferred: bool = False
    limits: list[Message] = []  # Each names something that was left unread and may hold more of its work.

    @property
    def status(self) -> Status:
        return self.tree.status

    @property
    def files(self) -> list[str]:
        """Its uncommitted files that are at risk."""
        return sorted({version.path for version in self.claimed if version.commit is None})

    @property
    def commits(self) -> dict[Commit, Message]:
        return {version.commit: reason for version, reason in self.claimed.items() if version.commit}

    @property
    def unsaved_files(self) -> list[str]:
        return [path for path in self.files if path not in self.tree.saved]

    @property
    def is_saved(self) -> bool:
        """Whether the newest save has all of its work that is at risk. It has no stash, and no other branch."""
        paths = {version.path for version in self.claimed}
        is_checked_out = all(self.tree.place in version.worktrees for version in self.claimed)
        return is_checked_out and paths <= self.tree.saved

    @cached_property
    def _unrecorded_calls(self) -> FolderView:
        """An old record does not tell what its calls left, so they count too."""
        works = (actor.record.work.get(self.index.unpushed.common) for actor in self.ownership.actors)
        has_old_record = any(edit.after is None for work in works if work for edit in work.edits)
        return FolderView(self.ownership, self.tree.place, unrecorded=not has_old_record)

    def wrote_last(self, path: str) -> bool:
        """Whether an unrecorded call of the session seems to have left the working file as it is."""
        place = self.place(path)
        if not os.path.lexists(self.status.dir / path):  # Its folder's time does not tell who deleted it.
            return place in self._unrecorded_calls.named
        return path in self.left and self._unrecorded_calls.wrote_last(place, self.tree.times(path).modified_at)

    def place(self, path: str) -> str:
        """Returns the canonical path of a file. That of no file stands for the working tree as a whole."""
        return place_in(self.tree.place, path or ".git")


def save_branch(session: Session) -> str:
    """Returns the branch that a session's work is pushed to. Further branches of the session add `-` and a suffix."""
    return BRANCH_PREFIX + re.sub(r"[^\w-]", "-", session.log.short_id, flags=re.ASCII)


def is_branch_of(branch: str, sessions_branch: str) -> bool:
    return branch == sessions_branch or branch.startswith(f"{sessions_branch}-")


def _newest_of_each_holder(versions: list[Version]) -> list[Version]:
    """Takes the newest version of a file on each branch, in each stash, and in each index and working tree."""
    newest = {version.commit.ref if version.commit else version: version for version in reversed(versions)}
    return list(newest.values())


class _Judge:
    def __init__(self, index: RepositoryIndex, ownership: Ownership, branch: str | None) -> None:
        self._index = index
        self._unpushed = index.unpushed
        self._ownership = ownership
        self._branch = branch
        self._vanished: list[Claim] = []
        self._claims = Claims(index, ownership)
        self.works = {place: SessionWork(index, tree, ownership) for place, tree in index.worktrees.items()}
        starts = [claim.first for claim in self._claims.on_files.values()]
        starts += [view.first_write for view in self._claims.views.values()]
        self._began_at = min(*starts, *(version.changed_at - 1000 for version in self._claims.on_versions), math.inf)

    @cached_property
    def _pushed(self) -> Pushed:
        return self._unpushed.pushed(self._began_at)

    def _is_pushed(self, path: str, blob: Blob, worktree: str, since: float) -> bool:
        return self._pushed.has(path, blob, since) or blob == self._unpushed.base_blob(path, worktree)

    def _add(self, versions: Iterable[Version], worktree: str, reason: Message | None, since: float) -> None:
        """Adds those of the versions that are not settled to the working tree that has them."""
        for version in versions:
            places = [worktree] if worktree in version.worktrees else [*sorted(version.worktrees), worktree]
            work = self.works.get(places[0]) or next(iter(self.works.values()))
            is_uncommitted = version.commit is None
            if is_uncommitted and not self._unpushed.git.has_remotes and version.path in work.tree.saved:
                work.left.setdefault(version.path, None)
            elif not self._is_pushed(version.path, version.blob, work.tree.place, since):
                if reason:
                    work.claimed.setdefault(version, reason)
                    work.left.setdefault(version.path, None)
                else:
                    work.doubted.add(version)
            elif self._pushed.is_in_a_save(version.path, version.blob):
                work.left.setdefault(version.path, None)

    def _is_in_anothers_save(self, version: Version) -> bool:
        commit = version.commit
        return bool(commit and commit.is_a_save and not is_branch_of(commit.ref, self._branch or BRANCH_PREFIX))

    def _may_hold(self, claim: Claim, version: Version) -> bool:
        is_near = claim.worktree in version.worktrees or not version.worktrees
        is_its_content = version.blob in claim.contents and (is_near or version.blob.exists)
        return (is_its_content or (is_near and version.changed_at >= claim.first)) and not (
            self._is_in_anothers_save(version)
        )

    def _add_earlier_versions(self, claim: Claim, versions: list[Version]) -> None:
        """What the session left is pushed. But an earlier version of it may lie in a stash or on another branch."""
        is_taken_back = claim.left == self._unpushed.base_blob(claim.path, claim.worktree)
        apart = (it for it in _newest_of_each_holder(versions) if is_taken_back or claim.worktree not in it.worktrees)
        earlier = [version for version in apart if version.blob in claim.contents or version.changed_at <= claim.last]
        self._add(earlier, claim.worktree, claim.reason, claim.first)

    def _add_unsettled_versions(self, claim: Claim, versions: list[Version]) -> bool:
        """Returns whether the file may have another name now."""
        newest = _newest_of_each_holder(versions)
        if newest and all(self._pushed.is_merged(claim.path, version.blob, claim.first) for version in newest):
            return any(version.blob == ABSENT for version in newest)  # It was worked on further, and then squashed.
        exact = [version for version in versions if version.blob == claim.left][:1]
        may_be_merged = not exact and self._pushed.has_changed(claim.path, max(self._began_at, claim.last) - 1000)
        reason = None if may_be_merged and claim.left is None else claim.reason
        self._add([*newest, *exact] if exact else versions, claim.worktree, reason, claim.first)
        if not (versions or may_be_merged):  # It was discarded, or carried to another working tree.
            later = (it for it in self._unpushed.versions.get(claim.path, ()) if it.changed_at >= claim.first)
            self._add(filter(self._may_be_by_hand, later), claim.worktree, None, claim.first)
        if exact or claim.left == ABSENT or (may_be_merged and not versions):
            return False
        work = self.works.get(claim.worktree)
        is_gone = work is not None and not os.path.lexists(work.status.dir / claim.path)
        return is_gone or any(version.blob == ABSENT for version in versions)

    def _judge_file(self, claim: Claim) -> None:
        """Adds the file's versions that are at risk, and notes if it may have been renamed."""
        versions = [it for it in self._unpushed.versions.get(claim.path, ()) if self._may_hold(claim, it)]
        left = claim.left
        is_merged = left is not None and self._pushed.is_merged(claim.path, left, claim.first)
        if claim.worktree in self.works and claim.reason and versions and not is_merged:
            self.works[claim.worktree].left[claim.path] = left
        may_be_renamed = claim.was_missing
        if left and self._is_pushed(claim.path, left, claim.worktree, claim.first):
            self._add_earlier_versions(claim, versions)
        else:
            may_be_renamed |= self._add_unsettled_versions(claim, versions)
        if may_be_renamed:
            self._vanished.append(claim)

    def _may_be_by_hand(self, version: Version) -> bool:
        return not self._index.agents_work.is_only_theirs(version.path, version.blob)

    def _is_created_by_another(self, version: Version, worktree: str, after: float) -> bool:
        """Whether another session's file tool made the file after that time, or has made it just as it is now."""
        others = self._ownership.other_sessions
        if others is None or version.old.exists:
            return False
        spans = others.created(place_in(worktree, version.path), self._began_at, self._ownership.ids)
        if not spans or spans.starts[-1] > version.changed_at + SLACK_MS:
            return False
        return spans.starts[-1] > after or (version.commit is None and spans.contains(version.changed_at))

    def _judge_renames(self, tree: WorktreeIndex, vanished: list[Claim]) -> None:
        """A new file with the session's content is its own. Any other new file may be its file, renamed and edited."""
        since = min(claim.first for claim in vanished)
        by_content = {blob.id: claim for claim in vanished for blob in claim.contents if blob.exists}
        by_content.pop(id_of(b"", self._unpushed.git.hash_algorithm), None)
        arrivals = [version for version in tree.arrivals.since(since) if version.blob.exists]
        found = set()
        for version in arrivals:
            claim = by_content.get(version.blob.id)
            if claim and version.path != claim.path:
                self._add([version], tree.place, claim.reason, since)
                found.add(claim.path if version.blob == claim.left and not claim.was_missing else None)
        if not found.issuperset(claim.path for claim in vanished):
            own_paths = {claim.path for claim in vanished}
            paths = {version.path for version in arrivals if not version.old.exists} - own_paths
            candidates = (version for version in arrivals if version.path in paths)
            unexplained = (
                version for version in candidates if not self._is_created_by_another(version, tree.place, since)
            )
            self._add(unexplained, tree.place, None, since)

    def _doubt_later_changes(self, tree: WorktreeIndex, view: FolderView) -> None:
        """A later edit can hide what an unrecorded command wrote, so whatever changed after it began is in doubt."""
        runs = [*view.writing_runs]
        runs += (calls for place, named in view.named.items() if os.path.isdir(place) for calls in named)
        if not runs:
            return
        first = min(calls.spans.first for calls in runs)
        last = max(calls.spans.last for calls in runs)
        are_jobs = all(calls.is_job for calls in runs)
        for version in tree.arrivals.since(first):
            claim = self._claims.on_files.get((tree.place, version.path, False))
            is_followed_by_own = claim and claim.left and claim.last >= tree.times(version.path).changed_at
            if (is_followed_by_own and tree.place in version.worktrees) or self._is_in_anothers_save(version):
                continue
            if not self._is_created_by_another(version, tree.place, last) and (
                not are_jobs or self._may_be_by_hand(version)
            ):
                self._add([version], tree.place, None, first)
        for other in self._index.worktrees.values():  # The work may have been carried to another working tree.
            carried = (version for version in other.arrivals.since(first) if tree.place not in version.worktrees)
            touched = (
                version for version in carried if version.worktrees and tree.times(version.path).changed_at >= first
            )
            self._add(filter(self._may_be_by_hand, touched), tree.place, None, first)

    def _old_saves(self, tree: WorktreeIndex) -> Iterator[Version]:
        """Yields the files of the session's local save branches, which earlier releases made."""
        saves = (versions for commit, versions in tree.by_commit.items() if commit.is_a_save)
        own = [version for versions in saves for version in versions if not self._is_in_anothers_save(version)]
        yield from {(version.commit and version.commit.ref, version.path): version for version in own[::-1]}.values()

    def _is_applied_stash(self, version: Version) -> bool:
        working = (other.blob for other in self._unpushed.versions[version.path] if other.commit is None)
        return bool(version.commit and version.commit.is_stash and version.blob in working)

    def run(self) -> None:
        for claim in self._claims.on_files.values():
            self._judge_file(claim)
        for version, (worktree, reason) in self._claims.on_versions.items():
            if not self._is_applied_stash(version):
                self._add([version], worktree, reason, self._began_at)
        busiest = max(
            self.works, key=lambda place: (bool(self.works[place].left), -self._claims.views[place].first_write)
        )
        if self._branch:
            reason = msg("saved on this computer, and not pushed")
            self._add(self._old_saves(self.works[busiest].tree), busiest, reason, -math.inf)
        for place, work in self.works.items():
            vanished_here = [claim for claim in self._vanished if claim.worktree == place]
            if vanished_here:
                self._judge_renames(work.tree, vanished_here)
            self._doubt_later_changes(work.tree, self._claims.views[place])
            work.was_inferred = self._claims.views[place].first_write < math.inf
        claimed = {version for work in self.works.values() for version in work.claimed}
        for work in self.works.values():
            work.doubted -= claimed
        if self._unpushed.unread_until >= self._began_at:
            cause = msg("more than {count} unpushed commits or stashes were made since the session began")
            self.works[busiest].limits.append(cause.filled(count=MAX_COMMITS))


def find_session_work(index: RepositoryIndex, ownership: Ownership, branch: str | None) -> list[SessionWork]:
    """Finds the session's work in each working tree of one repository. `branch` is the branch that it is pushed to."""
    if not index.unpushed.versions:
        return [SessionWork(index, tree, ownership) for tree in index.worktrees.values()]
    judge = _Judge(index, ownership, branch)
    judge.run()
    return list(judge.works.values())
