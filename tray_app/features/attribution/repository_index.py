"""What is not pushed in one repository, indexed once for all the sessions that are checked."""

import functools
import math
import os
import posixpath
from collections.abc import Callable
from functools import cached_property

from tray_app.features.attribution.agents_work import AgentsWork
from tray_app.features.attribution.scratch import timeline_of
from tray_app.features.attribution.spans import Timeline
from tray_app.features.recording import WorkRecord
from tray_app.git.commits import Commit
from tray_app.git.status import Status
from tray_app.git.unpushed import Unpushed, Version
from tray_app.system.files import file_times, fold_case


@functools.lru_cache(maxsize=4096)
def place_in(worktree: str, path: str) -> str:
    return os.path.join(worktree, fold_case(os.path.normpath(path)))


class WorktreeIndex:
    """The versions that one working tree has, with those in stashes and on branches that no working tree is on."""

    def __init__(self, place: str, status: Status, unpushed: Unpushed) -> None:
        self.place = place
        self.status = status
        every = (version for versions in unpushed.versions.values() for version in versions)
        self._versions = [version for version in every if place in version.worktrees or not version.worktrees]
        self.paths = {place_in(place, version.path): version.path for version in self._versions}
        self.times = functools.cache(lambda path: file_times(os.path.join(status.dir, path)))

    @cached_property
    def files(self) -> Timeline[str]:
        """The places of the working files that git has another version of, by when each changed."""
        return timeline_of((place, self.times(path)) for place, path in self.paths.items() if path)

    def _folder_changed_at(self, path: str) -> float:
        """Returns when a folder above the file last changed. Moving a folder keeps the times of its files."""
        folder = posixpath.dirname(path)
        return max(self.times(folder).changed_at, self._folder_changed_at(folder)) if folder else -math.inf

    @cached_property
    def arrivals(self) -> Timeline[Version]:
        """The versions, each by the last moment at which it can have come here."""
        return Timeline(
            (max(version.changed_at, -math.inf if version.commit else self._folder_changed_at(version.path)), version)
            for version in self._versions
        )

    @cached_property
    def by_commit(self) -> dict[Commit, list[Version]]:
        grouped: dict[Commit, list[Version]] = {}
        for version in self._versions:
            if version.commit:
                grouped.setdefault(version.commit, []).append(version)
        return grouped

    @cached_property
    def commits(self) -> Timeline[Commit]:
        return Timeline((time, commit) for commit in self.by_commit for time in {commit.made_at, commit.authored_at})

    @cached_property
    def saved(self) -> set[str]:
        """Those of the files that the newest save has as they are."""
        from tray_app.features.store import Store

        return Store.of(self.status.dir).holds(self.status.dir, set(self.paths.values()))


class RepositoryIndex:
    def __init__(self, unpushed: Unpushed, all_records: Callable[[], list[WorkRecord]]) -> None:
        self.unpushed = unpushed
        self._all_records = all_records

    @cached_property
    def worktrees(self) -> dict[str, WorktreeIndex]:
        return {place: WorktreeIndex(place, status, self.unpushed) for place, status in self.unpushed.statuses.items()}

    @cached_property
    def agents_work(self) -> AgentsWork:
        works = (record.work.get(self.unpushed.common) for record in self._all_records())
        return AgentsWork(self.unpushed, (edit for work in works if work for edit in work.edits))
