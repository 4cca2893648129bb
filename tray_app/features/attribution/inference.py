"""Whose change is it, for the calls that were not recorded? What their log cannot decide is in doubt."""

import itertools
import math
import operator
import os
from bisect import bisect_left, bisect_right
from functools import cached_property

from tray_app.features.attribution.ownership import FolderView, Ownership
from tray_app.features.attribution.spans import SLACK_MS, Spans
from tray_app.features.attribution.unpushed_work import WHOLE_SECONDS, ChangeOrCommit, SessionWork
from tray_app.git.history import by_path
from tray_app.git.repository import Change, Commit, Delta
from tray_app.model.paths import usable
from tray_app.model.text import Message
from tray_app.system.files import within


def _between(commits: list[Commit], time: str, first: float, last: float) -> list[Commit]:
    key = operator.attrgetter(time)
    return commits[bisect_left(commits, first - WHOLE_SECONDS, key=key) : bisect_right(commits, last, key=key)]


class Inference:
    def __init__(self, session_work: SessionWork, ownership: Ownership) -> None:
        self.session_work = session_work
        self.unpushed_work = session_work.unpushed_work
        self.ownership = ownership
        self.view = FolderView(ownership, self.unpushed_work.folder, unrecorded=True)
        self.runs = [ran for ran in self.view.ran if not ran.only_commits]
        self.named = {folder: it for folder, it in ownership.named.items() if within(folder, self.unpushed_work.folder)}
        self.first_write = self._first_write()
        self.held = self.unpushed_work.since(self.first_write)  # an older commit holds nothing of the session's

    def _first_write(self) -> float:
        by_name = (Spans(named.names.values()) for named in itertools.chain(*self.named.values()))
        starts = [spans.first for spans in (*by_name, *(ran.spans for ran in self.view.ran))]
        return min([*starts, self.ownership.since[0] if self.ownership.since else math.inf])

    def _claim(self, item: ChangeOrCommit, reason: Message, path: str | None = None) -> None:
        if item not in self.held.pushed_otherwise:
            self.session_work.own.setdefault(item, reason)
            self.session_work.paths.update([path] if path else self.unpushed_work.paths_of(item))

    def _claim_file(self, path: str, since: float, reason: Message) -> None:
        for item, _ in self.held.by_path[path]:
            if self.unpushed_work.last_changed(item) >= since:
                self._claim(item, reason, path)

    @cached_property
    def _pushed_later(self) -> dict[str, list[tuple[Commit, Delta]]]:
        """Since the session's log began."""
        began = min(actor.activity.header.created_at for actor in self.ownership.actors if actor.activity.header)
        later = [commit for commit in self.unpushed_work.pushed if commit.made_at + WHOLE_SECONDS >= began]
        return by_path(self.unpushed_work.history.deltas(later))

    @cached_property
    def _committing(self) -> list[Spans]:
        """When the session made commits, in recorded calls too."""
        calls = FolderView(self.ownership, self.unpushed_work.folder).ran
        return [ran.spans for ran in calls if ran.only_commits and not ran.is_job]

    def _pushes(self, path: str, after: float) -> tuple[bool, bool]:
        """Whether the file was committed and pushed after that time, and whether the session made that commit."""
        later = [it for it, _ in self._pushed_later.get(path, ()) if it.made_at + WHOLE_SECONDS >= after - SLACK_MS]
        making = self._committing if later else []
        return bool(later), any(s.touch(it.made_at, it.made_at + WHOLE_SECONDS) for it in later for s in making)

    def _named_file(self, path: str, spans: Spans, reason: Message, is_itself: bool) -> None:
        """A file stays the session's through later edits, until some of it is pushed."""
        if any(map(spans.hold, self.unpushed_work.times(path))):
            self._claim_file(path, spans.first, reason)
            return
        is_pushed, by_itself = self._pushes(path, spans.starts[-1])
        if is_itself and not is_pushed:
            self._claim_file(path, spans.first, reason)
        elif not by_itself:
            held = (item for item, _ in self.held.by_path[path] if item not in self.held.pushed_otherwise)
            self.session_work.doubted += (item for item in held if self.unpushed_work.last_changed(item) >= spans.first)

    def _by_name(self) -> None:
        unpushed_work = self.unpushed_work
        for folder, found in self.named.items():
            held = self.held.by_folder.get(folder, {})
            for named in found:
                for name in named.names.keys() & held.keys():
                    spans = self.view.spans(named, name)
                    for path in held[name] if spans else ():
                        self.session_work.was_inferred = True
                        self._named_file(
                            path, spans, named.reason, unpushed_work.place(path) == os.path.join(folder, name)
                        )

    def _by_time(self) -> None:
        unpushed_work = self.unpushed_work
        window = self.ownership.since
        bounds = [(ran.spans.first, ran.spans.last) for ran in self.view.ran] + (
            [(window[0], math.inf)] if window else []
        )
        if not bounds:
            return
        self.session_work.was_inferred = True
        first = min(start for start, _ in bounds)
        last = max(end for _, end in bounds)
        files = self.held.by_time
        for _, path in files[bisect_left(files, (first,)) : bisect_right(files, (last + 1,))]:
            reason = self.view.why_then(unpushed_work.place(path), *unpushed_work.times(path))
            if reason:
                is_there = os.path.lexists(usable(unpushed_work.place(path)))  # or its time is only its folder's
                for item, _ in self.held.by_path[path]:
                    if isinstance(item, Change) or (
                        is_there and unpushed_work.last_changed(item) >= max(first, unpushed_work.times(path)[0])
                    ):
                        self._claim(item, reason, path)
        for commit in _between(unpushed_work.by_authoring, "authored_at", first, last):
            if commit.made_at + WHOLE_SECONDS >= first and (
                reason := self.view.why_event(commit.authored_at, WHOLE_SECONDS)
            ):
                self._claim(commit, reason)
        for commit in _between(unpushed_work.commits, "made_at", first, last):
            reason = self.view.why_event(commit.made_at, WHOLE_SECONDS)
            if reason and window:
                self._claim(commit, reason)
            elif reason and commit not in self.held.pushed_otherwise:  # it amended that commit, or only rebased it
                self.session_work.doubted.append(commit)

    def _is_explained(self, item: ChangeOrCommit) -> bool:
        """For what has changed again since a command ran."""
        if not isinstance(item, Change):
            return False
        times = self.unpushed_work.times(item.path)
        jobs_only = all(ran.is_job for ran in self.runs)
        if jobs_only and (item.untracked or self._are_jobs_followed):
            return any(self.view.is_another_sessions(self.unpushed_work.place(item.path), time, True) for time in times)
        return self._pushes(item.path, max(ran.spans.starts[-1] for ran in self.runs))[1] and not any(
            ran.is_job for ran in self.runs
        )

    @cached_property
    def _are_jobs_followed(self) -> bool:
        """The recorder then notes what a job has changed whenever another call begins."""
        unended = [(actor, call) for actor in self.ownership.actors for call in actor.activity.open.values()]
        recorded = (
            call.number in actor.record.covered(self.view.folder, actor.activity.numbers, False)
            for actor, call in unended
        )
        return all(ran.spans.last == math.inf for ran in self.runs) and all(recorded)

    def run(self) -> None:
        self._by_name()
        self._by_time()
        if self.runs:
            times, items = self.held.at_risk
            later = items[bisect_left(times, min(ran.spans.first for ran in self.runs)) :]
            can_be_explained = later and (
                all(ran.is_job for ran in self.runs) or (self._committing and self._pushed_later)
            )
            self.session_work.doubted += itertools.filterfalse(self._is_explained, later) if can_be_explained else later
