"""Takes snapshots of the repositories that a tool call can change, and never waits long for one."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from tray_app.dsh.tools.effects import Effects, expanded
from tray_app.engine.jobs import Job
from tray_app.features.recording.snapshots import MAX_FILES, Snapshot
from tray_app.git.blobs import KnownIds
from tray_app.git.discovery import FoundRepositories, discover, is_repository, repository_around
from tray_app.system.files import canonical

PATIENCE = 0.8  # seconds; the companion gives up a little later
_SLOW = 0.7 * PATIENCE
_MAX_REPOSITORIES = 16
_SEARCH_AGAIN = 60  # seconds before a folder is searched for repositories again
_TRY_AGAIN = 30  # times as long as its last snapshot took, before a slow repository gets another try


class AffectedRepositories:
    """Finds the repositories that calls can change, and remembers which are too slow to snapshot."""

    def __init__(self) -> None:
        self._searches: dict[str, Job[FoundRepositories]] = {}
        self._discovered: dict[str, FoundRepositories] = {}
        self._slow: dict[Path, Job[Snapshot]] = {}  # each with its last try
        self._took: dict[Path, float] = {}
        self._known_ids: dict[Path, KnownIds] = {}

    def _repositories_near(self, cwd: str) -> list[Path]:
        """Returns the repositories around and below `cwd`. Only the first search is waited for, and only briefly."""

        def search() -> FoundRepositories:
            self._discovered[cwd] = discover(Path(os.path.realpath(cwd)))
            return self._discovered[cwd]

        job = self._searches.get(cwd)
        if job is None or (job.is_done and job.age > _SEARCH_AGAIN):
            job = self._searches[cwd] = Job("discover", search)
        if cwd not in self._discovered:
            job.wait(PATIENCE / 3 - job.age)
        discovered = self._discovered.get(cwd, FoundRepositories([]))
        return [*discovered.outer, *discovered.inner]

    def repositories(self, effects: Effects, cwd: str, earlier: Iterable[str]) -> list[Path]:
        """Returns the repositories that a call can change, with those that it names first.

        `earlier` holds the repositories that the session has reached before.
        """
        places = [*effects.written, *effects.targets, *effects.commits]
        places += (path for place in effects.places for path in expanded(place))
        folders = [repository_around(Path(os.path.realpath(place))) for place in places]
        if effects.places:
            candidates = [*self._repositories_near(cwd), *map(Path, earlier)]
            folders += [folder for folder in candidates if is_repository(folder)]
        distinct = {canonical(folder): folder for folder in folders if folder}
        return list(distinct.values())[:_MAX_REPOSITORIES]

    def _take(self, folder: Path, only: Sequence[str]) -> Snapshot:
        began = time.monotonic()
        if len(self._known_ids.get(folder, ())) > 2 * MAX_FILES:
            del self._known_ids[folder]
        try:
            snapshot = Snapshot(folder, only, self._known_ids.setdefault(folder, {}))
        finally:
            self._took[folder] = time.monotonic() - began
        if not only and self._took[folder] < _SLOW:
            self._slow.pop(folder, None)
        return snapshot

    def snapshots(self, wanted: Mapping[Path, Sequence[str]], deadline: float) -> dict[Path, Snapshot]:
        """Returns the snapshots that could be taken before the deadline.

        `wanted` maps each repository to the files to look at, where no files means all. A repository that was too slow
        once is afterwards only tried in the background, until it is quick again.
        """
        for folder, last_try in list(self._slow.items()):
            if folder in wanted and last_try.is_done and last_try.age > _TRY_AGAIN * self._took.get(folder, PATIENCE):
                self._slow[folder] = Job("snapshot", partial(self._take, folder, ()))
        quick = (folder for folder in wanted if folder not in self._slow)
        jobs = {folder: Job("snapshot", partial(self._take, folder, wanted[folder])) for folder in quick}
        taken: dict[Path, Snapshot] = {}
        for folder, job in jobs.items():
            if job.wait(deadline - time.monotonic()):
                if not job.error:
                    taken[folder] = job.result()
            elif job.age > _SLOW:  # If the job is younger, something else used up the time.
                self._slow[folder] = job
        return taken
