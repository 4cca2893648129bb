"""What the tray does for a profile unasked: it saves states that started, and rehearses new ones if allowed."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.faults import StartOutcome
from tray_app.engine.jobs import Job
from tray_app.features.startup.facts import installs, profiles, rehearsals
from tray_app.features.startup.history import UP_FOR
from tray_app.model.actions import AnyAction, Progress
from tray_app.model.settings import Settings

_AGAIN_AFTER = 600.0
SETTLE = 3.0  # seconds without a change before a rehearsal


def save_started_states(dsh: DshFacts) -> None:
    from tray_app.features.startup import snapshots

    for found in profiles(dsh):
        snapshots.save_if_started(found, dsh.hosts)


class _Rehearsing(Struct):
    fingerprint: str
    progress: Progress
    job: Job[None]


class AutoRehearser:
    def __init__(self, dsh: DshFacts, changed: Callable[[], None], suggest: Callable[[AnyAction], None]) -> None:
        self._dsh = dsh
        self._changed = changed
        self._suggest = suggest
        self._plugin_files: dict[Path, frozenset[object]] = {}
        self._hosts: set[tuple[int, float]] = set()
        self._tried: dict[str, tuple[str, float]] = {}
        self._rehearsing: _Rehearsing | None = None
        self._stopped = threading.Event()

    def after_look(self, hosts: Sequence[Host], chosen: Settings) -> None:
        running = {(host.pid, host.started_at) for host in hosts}
        new = running - self._hosts
        if new:
            age = max(0, time.time() - max(started for _, started in new) / 1000)
            Job("save-state", lambda: self._save_after(max(0, UP_FOR + 1 - age)))
        self._hosts = running
        known = self._dsh.peek(rehearsals)
        busy = self._dsh.peek(installs) or set()
        examined = [] if busy else self._dsh.peek(profiles) or []
        waiting = {found.fingerprint: found for found in examined if not (known and known.of(found))}
        has_news = [found.fingerprint in waiting for found in examined if self._has_new_plugins(found)]
        if any(has_news) and chosen.offer_rehearsals and not chosen.rehearse_automatically:
            from tray_app.features.startup.actions import OfferRehearsal

            self._suggest(OfferRehearsal(self._dsh))
        waiting = waiting if chosen.rehearse_automatically else {}
        if self._rehearsing and not self._rehearsing.job.is_done:
            if self._rehearsing.fingerprint not in waiting:
                self._rehearsing.progress.cancel.set()
        elif found := next((found for found in waiting.values() if self._is_due(found)), None):
            progress = Progress()
            job = Job("rehearsal", lambda: self._rehearse(found, progress), then=self._changed)
            self._rehearsing = _Rehearsing(found.fingerprint, progress, job)

    def _has_new_plugins(self, found: Examination) -> bool:
        before = self._plugin_files.get(found.target.dir, found.plugin_files)
        self._plugin_files[found.target.dir] = found.plugin_files
        return bool(found.plugin_files - before and found.target.dsh) and found.outcome < StartOutcome.FAILS

    def _is_due(self, found: Examination) -> bool:
        """A plugin may write into the home all day, and each time the last rehearsal lapses."""
        state, at = self._tried.get(found.fingerprint, ("", -math.inf))
        return state != found.surroundings.state and time.monotonic() - at > _AGAIN_AFTER

    def _save_after(self, delay: float) -> None:
        if not self._stopped.wait(delay):
            save_started_states(self._dsh.fresh())

    def _rehearse(self, found: Examination, progress: Progress) -> None:
        """If it fails, the report goes on saying "not rehearsed"."""
        from tray_app.features.startup.rehearsal import rehearse

        try:
            if not progress.cancel.wait(SETTLE):
                rehearse(found.target, progress)
        finally:
            if not progress.cancel.is_set():
                self._tried[found.fingerprint] = found.surroundings.state, time.monotonic()

    def stop(self) -> None:
        self._stopped.set()
        if self._rehearsing:
            self._rehearsing.progress.cancel.set()
            self._rehearsing.job.wait(5)
