"""Whose change is it, for the calls that were not recorded? What their log cannot decide is in doubt."""

import itertools
import math
import operator
import os
from bisect import bisect_left, bisect_right
from functools import cached_property

from tray_app.features.work.history import by_path
from tray_app.features.work.holdings import WHOLE_SECONDS, Holder, Stake
from tray_app.features.work.ownership import FolderView, Ownership
from tray_app.features.work.repositories import Change, Commit, Delta
from tray_app.features.work.spans import SLACK_MS, Spans
from tray_app.model.paths import usable
from tray_app.model.text import Message
from tray_app.system.files import within


def _between(commits: list[Commit], time: str, first: float, last: float) -> list[Commit]:
    key = operator.attrgetter(time)
    return commits[bisect_left(commits, first - WHOLE_SECONDS, key=key) : bisect_right(commits, last, key=key)]


class Inference:
    def __init__(self, stake: Stake, ownership: Ownership) -> None:
        self.stake, self.holdings, self.ownership = stake, stake.holdings, ownership
        self.view = FolderView(ownership, self.holdings.folder, unrecorded=True)
        self.runs = [ran for ran in self.view.ran if not ran.only_commits]
        self.named = {folder: it for folder, it in ownership.named.items() if within(folder, self.holdings.folder)}
        self.first_write = self._first_write()
        self.held = self.holdings.since(self.first_write)  # an older commit holds nothing of the session's

    def _first_write(self) -> float:
        by_name = (Spans(named.names.values()) for named in itertools.chain(*self.named.values()))
        starts = [spans.first for spans in (*by_name, *(ran.spans for ran in self.view.ran))]
        return min([*starts, self.ownership.since[0] if self.ownership.since else math.inf])

    def _claim(self, holder: Holder, reason: Message, path: str | None = None) -> None:
        if holder not in self.held.pushed_otherwise:
            self.stake.own.setdefault(holder, reason)
            self.stake.paths.update([path] if path else self.holdings.paths_of(holder))

    def _claim_file(self, path: str, since: float, reason: Message) -> None:
        for holder, _ in self.held.by_path[path]:
            if self.holdings.last_changed(holder) >= since:
                self._claim(holder, reason, path)

    @cached_property
    def _pushed_later(self) -> dict[str, list[tuple[Commit, Delta]]]:
        """Since the session's log began."""
        began = min(actor.activity.header.created_at for actor in self.ownership.actors if actor.activity.header)
        later = [commit for commit in self.holdings.pushed if commit.made_at + WHOLE_SECONDS >= began]
        return by_path(self.holdings.history.deltas(later))

    @cached_property
    def _committing(self) -> list[Spans]:
        """When the session made commits, in recorded calls too."""
        calls = FolderView(self.ownership, self.holdings.folder).ran
        return [ran.spans for ran in calls if ran.only_commits and not ran.is_job]

    def _pushes(self, path: str, after: float) -> tuple[bool, bool]:
        """Whether the file was committed and pushed after that time, and whether the session made that commit."""
        later = [it for it, _ in self._pushed_later.get(path, ()) if it.made_at + WHOLE_SECONDS >= after - SLACK_MS]
        making = self._committing if later else []
        return bool(later), any(s.touch(it.made_at, it.made_at + WHOLE_SECONDS) for it in later for s in making)

    def _named_file(self, path: str, spans: Spans, reason: Message, is_itself: bool) -> None:
        """A file stays the session's through later edits, until some of it is pushed."""
        if any(map(spans.hold, self.holdings.times(path))):
            self._claim_file(path, spans.first, reason)
            return
        is_pushed, by_itself = self._pushes(path, spans.starts[-1])
        if is_itself and not is_pushed:
            self._claim_file(path, spans.first, reason)
        elif not by_itself:
            held = (holder for holder, _ in self.held.by_path[path] if holder not in self.held.pushed_otherwise)
            self.stake.doubted += (holder for holder in held if self.holdings.last_changed(holder) >= spans.first)

    def _by_name(self) -> None:
        holdings = self.holdings
        for folder, found in self.named.items():
            held = self.held.by_folder.get(folder, {})
            for named in found:
                for name in named.names.keys() & held.keys():
                    for path in held[name] if (spans := self.view.spans(named, name)) else ():
                        self.stake.was_inferred = True
                        self._named_file(path, spans, named.reason, holdings.place(path) == os.path.join(folder, name))

    def _by_time(self) -> None:
        holdings, window = self.holdings, self.ownership.since
        bounds = [(ran.spans.first, ran.spans.last) for ran in self.view.ran] + (
            [(window[0], math.inf)] if window else []
        )
        if not bounds:
            return
        self.stake.was_inferred = True
        first, last = min(start for start, _ in bounds), max(end for _, end in bounds)
        files = self.held.by_time
        for _, path in files[bisect_left(files, (first,)) : bisect_right(files, (last + 1,))]:
            if reason := self.view.why_then(holdings.place(path), *holdings.times(path)):
                is_there = os.path.lexists(usable(holdings.place(path)))  # or its time is only its folder's
                for holder, _ in self.held.by_path[path]:
                    if isinstance(holder, Change) or (
                        is_there and holdings.last_changed(holder) >= max(first, holdings.times(path)[0])
                    ):
                        self._claim(holder, reason, path)
        for commit in _between(holdings.by_authoring, "authored_at", first, last):
            if commit.made_at + WHOLE_SECONDS >= first and (
                reason := self.view.why_event(commit.authored_at, WHOLE_SECONDS)
            ):
                self._claim(commit, reason)
        for commit in _between(holdings.commits, "made_at", first, last):
            if (reason := self.view.why_event(commit.made_at, WHOLE_SECONDS)) and window:
                self._claim(commit, reason)
            elif reason and commit not in self.held.pushed_otherwise:  # it amended that commit, or only rebased it
                self.stake.doubted.append(commit)

    def _is_explained(self, holder: Holder) -> bool:
        """For what has changed again since a command ran."""
        if not isinstance(holder, Change):
            return False
        times, jobs_only = self.holdings.times(holder.path), all(ran.is_job for ran in self.runs)
        if jobs_only and (holder.untracked or self._are_jobs_followed):
            return any(self.view.is_a_rivals(self.holdings.place(holder.path), time, True) for time in times)
        return self._pushes(holder.path, max(ran.spans.starts[-1] for ran in self.runs))[1] and not any(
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
            times, holders = self.held.at_risk
            later = holders[bisect_left(times, min(ran.spans.first for ran in self.runs)) :]
            can_be_explained = later and (
                all(ran.is_job for ran in self.runs) or (self._committing and self._pushed_later)
            )
            self.stake.doubted += itertools.filterfalse(self._is_explained, later) if can_be_explained else later
