"""Infers from the log whose a change is, for calls that were not recorded.

A change that the log cannot decide is marked as in doubt.
"""

import math
import operator
import os
from bisect import bisect_left, bisect_right
from functools import cached_property

from tray_app.features.attribution.ownership import FolderView, Ownership
from tray_app.features.attribution.spans import SLACK_MS, Spans
from tray_app.features.attribution.unpushed_work import WHOLE_SECONDS, ChangeOrCommit, SessionWork, file_times
from tray_app.git.history import by_path
from tray_app.git.repository import Change, Commit, Delta
from tray_app.model.paths import for_system_call
from tray_app.model.text import Message


def _between(commits: list[Commit], time_field: str, first: float, last: float) -> list[Commit]:
    """Returns the commits whose `time_field` lies in the period. `commits` must be sorted by that field."""
    key = operator.attrgetter(time_field)
    start = bisect_left(commits, first - WHOLE_SECONDS, key=key)
    end = bisect_right(commits, last, key=key)
    return commits[start:end]


class Inference:
    """Adds to `session_work` what the session's unrecorded calls may have done in one repository."""

    def __init__(self, session_work: SessionWork, ownership: Ownership) -> None:
        self.session_work = session_work
        self.unpushed_work = session_work.unpushed_work
        self.ownership = ownership
        self.view = FolderView(ownership, self.unpushed_work.folder, unrecorded=True)
        self.writing_runs = self.view.writing_runs
        self.named = self.view.named
        self.first_write = self.view.first_write
        self.index = self.unpushed_work.since(self.first_write)  # An older commit holds nothing of the session's.

    def _claim(self, item: ChangeOrCommit, reason: Message, path: str | None = None) -> None:
        """Counts the item as the session's, unless it is pushed. Without `path`, all of its files count."""
        if item not in self.index.pushed_otherwise:
            self.session_work.claimed.setdefault(item, reason)
            self.session_work.inferred.add(item)
            self.session_work.paths.update([path] if path else self.unpushed_work.paths_of(item))

    def _claim_file(self, path: str, since: float, reason: Message) -> None:
        for item, _ in self.index.by_path[path]:
            if self.unpushed_work.last_changed(item) >= since:
                self._claim(item, reason, path)

    def _doubt_file(self, path: str, since: float) -> None:
        for item, _ in self.index.by_path[path]:
            if item not in self.index.pushed_otherwise and self.unpushed_work.last_changed(item) >= since:
                self.session_work.doubted.append(item)

    @cached_property
    def _pushed_later(self) -> dict[str, list[tuple[Commit, Delta]]]:
        """The pushed commits that were made since the session began, by the files that they change."""
        began = min(actor.activity.header.created_at for actor in self.ownership.actors if actor.activity.header)
        later = [commit for commit in self.unpushed_work.pushed if commit.made_at + WHOLE_SECONDS >= began]
        return by_path(self.unpushed_work.history.pushed_deltas(later))

    @cached_property
    def _commit_spans(self) -> list[Spans]:
        """The times at which the session made commits, including those in recorded calls."""
        view = FolderView(self.ownership, self.unpushed_work.folder)
        return [runs.spans for runs in view.runs if runs.only_commits and not runs.is_job]

    def _pushed_commits(self, path: str, after: float) -> list[Commit]:
        """Returns the pushed commits that change the file and were made after that time."""
        entries = self._pushed_later.get(path, ())
        return [commit for commit, _ in entries if commit.made_at + WHOLE_SECONDS >= after - SLACK_MS]

    def _is_made_by_session(self, commit: Commit) -> bool:
        return any(spans.overlaps(commit.made_at, commit.made_at + WHOLE_SECONDS) for spans in self._commit_spans)

    def _infer_named_file(self, path: str, spans: Spans, reason: Message, is_named_itself: bool) -> None:
        """Decides about a file that calls named, either itself or through a folder above it.

        A file that was named itself stays the session's through later edits, until some of it is pushed.
        """
        if any(map(spans.contains, self.unpushed_work.times(path))):
            self._claim_file(path, spans.first, reason)
            return
        pushed = self._pushed_commits(path, after=spans.starts[-1])
        if is_named_itself and not pushed:
            self._claim_file(path, spans.first, reason)
        elif not any(map(self._is_made_by_session, pushed)):
            self._doubt_file(path, spans.first)

    def _infer_by_name(self) -> None:
        for folder, groups in self.named.items():
            paths_by_name = self.index.by_folder.get(folder, {})
            for named in groups:
                for name in named.names.keys() & paths_by_name.keys():
                    spans = self.view.spans(named, name)
                    if not spans:
                        continue
                    for path in paths_by_name[name]:
                        self.session_work.was_inferred = True
                        is_named_itself = self.unpushed_work.place(path) == os.path.join(folder, name)
                        self._infer_named_file(path, spans, named.reason, is_named_itself)

    def _infer_by_time(self) -> None:
        """Claims the files and commits whose times fall within the session's commands, or within its window."""
        periods = [(runs.spans.first, runs.spans.last) for runs in self.view.runs]
        if self.ownership.window:
            periods.append((self.ownership.window.start, math.inf))
        if not periods:
            return
        self.session_work.was_inferred = True
        first = min(start for start, _ in periods)
        last = max(end for _, end in periods)
        self._infer_files_between(first, last)
        self._infer_commits_between(first, last)

    def _infer_files_between(self, first: float, last: float) -> None:
        files = self.index.by_time
        for _, path in files[bisect_left(files, (first,)) : bisect_right(files, (last + 1,))]:
            place = self.unpushed_work.place(path)
            modified, changed = self.unpushed_work.times(path)
            reason = self.view.reason_by_time(place, modified, changed)
            if not reason:
                continue
            # The times of a deleted file are only those of its folder.
            exists = os.path.lexists(for_system_call(place))
            for item, _ in self.index.by_path[path]:
                if isinstance(item, Change) or (
                    exists and self.unpushed_work.last_changed(item) >= max(first, modified)
                ):
                    self._claim(item, reason, path)

    def _infer_commits_between(self, first: float, last: float) -> None:
        for commit in _between(self.unpushed_work.by_authoring, "authored_at", first, last):
            if commit.made_at + WHOLE_SECONDS < first:
                continue
            reason = self.view.reason_for_event(commit.authored_at, WHOLE_SECONDS)
            if reason:
                self._claim(commit, reason)
        for commit in _between(self.unpushed_work.commits, "made_at", first, last):
            reason = self.view.reason_for_event(commit.made_at, WHOLE_SECONDS)
            if reason and self.ownership.window:
                self._claim(commit, reason)
            elif reason and commit not in self.index.pushed_otherwise:
                # The session may have amended this commit, or only rebased it.
                self.session_work.doubted.append(commit)

    def _is_explained(self, item: ChangeOrCommit) -> bool:
        """Whether an item that changed after one of the session's commands is known not to hold its work."""
        if not isinstance(item, Change):
            return False
        if all(runs.is_job for runs in self.writing_runs) and (item.untracked or self._are_jobs_followed):
            place = self.unpushed_work.place(item.path)
            times = self.unpushed_work.times(item.path)
            return any(self.view.is_another_sessions(place, time, is_job=True) for time in times)
        last_start = max(runs.spans.starts[-1] for runs in self.writing_runs)
        was_pushed_by_session = any(map(self._is_made_by_session, self._pushed_commits(item.path, after=last_start)))
        return was_pushed_by_session and not any(runs.is_job for runs in self.writing_runs)

    @cached_property
    def _are_jobs_followed(self) -> bool:
        """Whether all the jobs are still running, and the recorder saw each of them start.

        The recorder then notes what a job has changed whenever another call begins.
        """
        if not all(runs.spans.last == math.inf for runs in self.writing_runs):
            return False
        for actor in self.ownership.actors:
            for call in actor.activity.open.values():
                if call.number not in actor.record.covered(self.view.folder, actor.activity.numbers, as_job=False):
                    return False
        return True

    def _doubt_later_changes(self) -> None:
        """Puts in doubt what changed after the first command began, since a later edit can hide the command's."""
        later = self.index.at_risk_since(min(runs.spans.first for runs in self.writing_runs))
        if not later:
            return
        are_all_jobs = all(runs.is_job for runs in self.writing_runs)
        if are_all_jobs or (self._commit_spans and self._pushed_later):
            later = [item for item in later if not self._is_explained(item)]
        self.session_work.doubted += later

    def _doubt_moved_folders(self) -> None:
        """Puts in doubt the new files in a folder that a command may have moved here. A move keeps their times."""
        first_start = min(runs.spans.first for runs in self.writing_runs)
        for change in self.unpushed_work.in_folders_changed_since(first_start):
            if change not in self.index.pushed_otherwise:
                self.session_work.doubted.append(change)

    def _doubt_carried_changes(self) -> None:
        """Puts in doubt what may have been carried here from another worktree, where the same file changed as well."""
        for worktree in self.unpushed_work.other_worktrees:
            first_write = FolderView(self.ownership, worktree, unrecorded=True).first_write
            if first_write == math.inf:
                continue
            for item in self.unpushed_work.since(math.inf).at_risk_since(first_write):
                if isinstance(item, Change) and max(file_times(os.path.join(worktree, item.path))) >= first_write:
                    self.session_work.doubted.append(item)

    def run(self) -> None:
        self._infer_by_name()
        self._infer_by_time()
        if self.writing_runs:
            self._doubt_later_changes()
            self._doubt_moved_folders()
        if self.first_write == math.inf:
            self._doubt_carried_changes()
