"""Takes snapshots of the repositories that a call can reach, and never waits long for one."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from tray_app.dsh.tools.effects import Effects, expanded
from tray_app.engine.jobs import Job
from tray_app.features.recording.snapshots import RepositorySnapshot
from tray_app.git.discovery import FoundRepositories, discover, is_repository, repository_around
from tray_app.system.files import canonical

PATIENCE = 0.8  # seconds; the companion gives up a little later
_MAX_REPOSITORIES = 16
_SEARCH_AGAIN = 60
_TRY_AGAIN = 600


class AffectedRepositories:
    def __init__(self) -> None:
        self._searches: dict[str, Job[FoundRepositories]] = {}
        self._found: dict[str, FoundRepositories] = {}
        self._slow: dict[Path, Job[RepositorySnapshot]] = {}  # each with its last try
        self._latest: dict[Path, RepositorySnapshot] = {}

    def forget_files(self) -> None:
        self._latest = {}

    def _below(self, cwd: str) -> list[Path]:
        def search() -> FoundRepositories:
            self._found[cwd] = discover(Path(os.path.realpath(cwd)))
            return self._found[cwd]

        job = self._searches.get(cwd)
        if job is None or (job.is_done and job.age > _SEARCH_AGAIN):
            job = self._searches[cwd] = Job("discover", search)
        if cwd not in self._found:
            job.wait(PATIENCE / 3 - job.age)
        found = self._found.get(cwd, FoundRepositories([]))
        return [*found.outer, *found.inner]

    def repositories(self, effects: Effects, cwd: str, earlier: Iterable[str]) -> list[Path]:
        """Those that the call names come first. `earlier` are those that the session has reached before."""
        places = [*effects.written, *effects.targets, *effects.commits]
        places += (path for place in effects.places for path in expanded(place))
        named = [repository_around(Path(os.path.realpath(place))) for place in places]
        others = filter(is_repository, [*self._below(cwd), *map(Path, earlier)]) if effects.places else ()
        return list({canonical(folder): folder for folder in (*named, *others) if folder}.values())[:_MAX_REPOSITORIES]

    def _take(self, folder: Path, only: Sequence[str]) -> RepositorySnapshot:
        began = time.monotonic()
        snapshot = RepositorySnapshot(folder, only, self._latest.get(folder))
        if not only:
            self._latest[folder] = snapshot
            if time.monotonic() - began < PATIENCE / 2:
                self._slow.pop(folder, None)
        return snapshot

    def snapshots(self, wanted: Mapping[Path, Sequence[str]], deadline: float) -> dict[Path, RepositorySnapshot]:
        """Each of only these files, if any are given. One that is late is from then on only tried without waiting."""
        for folder, last_try in list(self._slow.items()):
            if folder in wanted and last_try.is_done and last_try.age > _TRY_AGAIN:
                self._slow[folder] = Job("snapshot", partial(self._take, folder, ()))
        quick = (folder for folder in wanted if folder not in self._slow)
        jobs = {folder: Job("snapshot", partial(self._take, folder, wanted[folder])) for folder in quick}
        taken: dict[Path, RepositorySnapshot] = {}
        for folder, job in jobs.items():
            if job.wait(deadline - time.monotonic()):
                taken |= {} if job.error else {folder: job.result()}
            elif job.age > PATIENCE * 0.7:  # or it was something else that took the time
                self._slow[folder] = job
        return taken
