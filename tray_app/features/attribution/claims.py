"""Gathers the evidence that a file is a session's: from its record where there is one, and otherwise from its log."""

import math
import os

from msgspec import Struct

from tray_app.features.attribution.ownership import Actor, FolderView, Ownership
from tray_app.features.attribution.repository_index import RepositoryIndex, WorktreeIndex
from tray_app.features.recording import Author, Edit
from tray_app.git.blobs import ABSENT, Blob
from tray_app.git.commits import WHOLE_SECONDS
from tray_app.git.unpushed import Version
from tray_app.model.text import Message, msg


class Claim(Struct):
    """What is known of a session's work on one file of one working tree."""

    worktree: str
    path: str
    reason: Message | None  # None for a doubt
    first: float = math.inf
    last: float = -math.inf
    left: Blob | None = None  # the content that the session left, if that is known
    contents: set[Blob] = set()  # every content that it is known to have written
    was_missing: bool = False  # Between two of its writes the file was gone, perhaps to another name.

    def add(self, first: float, last: float, content: Blob | None) -> None:
        self.first = min(self.first, first)
        if last >= self.last:
            self.last = last
            self.left = content
        if content:
            self.contents.add(content)


class Claims:
    """A session's claims on the files of one repository."""

    def __init__(self, index: RepositoryIndex, ownership: Ownership) -> None:
        self._index = index
        self.on_files: dict[tuple[str, str, bool], Claim] = {}
        # These are its own as they are, whatever became of their files later. Each has its worktree and the reason.
        self.on_versions: dict[Version, tuple[str, Message]] = {}
        self.views = {place: FolderView(ownership, place, unrecorded=True) for place in index.worktrees}
        for actor in ownership.actors:
            self._add_record(actor)
        for place, view in self.views.items():
            self._add_commits(index.worktrees[place], view)
            self._add_named_files(index.worktrees[place], view)
            if view.runs or view.named:  # Otherwise the times of the files need not be read.
                self._add_files_by_time(index.worktrees[place], view)
            if ownership.window:
                recent = index.worktrees[place].arrivals.since(ownership.window.start)
                self.on_versions |= dict.fromkeys(recent, (place, ownership.window.reason))

    def _claim(self, worktree: str, path: str, reason: Message | None) -> Claim:
        return self.on_files.setdefault((worktree, path, reason is None), Claim(worktree, path, reason))

    def _add_edit(self, edit: Edit, actor: Actor, reason: Message) -> None:
        is_doubt = edit.author is Author.DOUBT
        if is_doubt and edit.after and self._index.agents_work.is_only_theirs(edit.path, edit.after):
            return
        # An old record tells neither the time nor the working tree.
        began_at = actor.activity.header.created_at if actor.activity.header else 0
        for worktree in [edit.worktree] if edit.worktree else actor.record.worktrees & self.views.keys() or self.views:
            claim = self._claim(worktree, edit.path, None if is_doubt else reason)
            claim.was_missing |= claim.left not in (None, ABSENT) and edit.before == (ABSENT,)
            claim.add(edit.began_at or began_at, edit.ended_at or began_at, edit.after)

    def _add_record(self, actor: Actor) -> None:
        work = actor.record.work.get(self._index.unpushed.common)
        if work is None:
            return
        reason = msg("a tool call of {who} was recorded changing it", who=actor.name)
        for edit in work.edits:
            self._add_edit(edit, actor, reason)
        worktrees = sorted(self.views, key=lambda place: place in actor.record.worktrees)
        for place in worktrees if work.commits else ():
            for commit, versions in self._index.worktrees[place].by_commit.items():
                if commit.id in work.commits:
                    why = msg("this session made the stash") if commit.is_stash else reason
                    self.on_versions |= dict.fromkeys(versions, (place, why))

    def _add_commits(self, tree: WorktreeIndex, view: FolderView) -> None:
        for calls in view.runs:
            made = {commit for _, commit in tree.commits.during(calls.spans, WHOLE_SECONDS)}
            for commit in reversed(tree.by_commit) if made else ():
                for version in tree.by_commit[commit] if commit in made else ():
                    if commit.is_stash or not version.path:
                        self.on_versions[version] = (tree.place, calls.reason)
                    else:
                        claim = self._claim(tree.place, version.path, calls.reason)
                        claim.add(calls.spans.first, min(commit.made_at, calls.spans.last), version.blob)

    def _add_write(self, tree: WorktreeIndex, path: str, claim: Claim) -> None:
        """Notes that the session wrote the file last, so that the working tree has what it left."""
        versions = self._index.unpushed.versions.get(path, ())
        present = next((version.blob for version in versions if tree.place in version.worktrees), None)
        if present and present.exists:  # The times of a file that is gone are only those of its folder.
            claim.add(math.inf, max(claim.last, tree.times(path).changed_at), present)

    def _add_named_files(self, tree: WorktreeIndex, view: FolderView) -> None:
        for place, named in view.named.items():
            if place not in tree.paths and os.path.isdir(place):
                continue
            path = tree.paths.get(place) or place[len(tree.place) + 1 :].replace(os.sep, "/")
            claim = self._claim(tree.place, path, named[0].reason)
            for calls in named:
                claim.add(calls.spans.first, calls.spans.last, None)
            claim.was_missing |= view.ownership.was_created_again(place)
            if place in tree.paths and any(calls.spans.contains(tree.times(path).modified_at) for calls in named):
                self._add_write(tree, path, claim)

    def _add_files_by_time(self, tree: WorktreeIndex, view: FolderView) -> None:
        for place, calls in view.changed_during_calls(tree.files):
            path = tree.paths[place]
            claim = self._claim(tree.place, path, None if calls.is_job else calls.reason)
            times = tree.times(path)
            claim.add(min(calls.spans.first, times.changed_at), claim.last, claim.left)
            if calls.spans.contains(times.changed_at):
                self._add_write(tree, path, claim)
