"""What the tray does for a profile unasked: it saves states that started, and rehearses new ones if allowed."""

import threading
import time
from collections.abc import Callable, Sequence

from msgspec import Struct

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.profile.examination import Examination
from tray_app.engine.jobs import Job
from tray_app.features.startup.facts import installs, profiles, rehearsals
from tray_app.features.startup.history import UP_FOR
from tray_app.model.actions import Progress

SETTLE = 3.0  # seconds without a change before a rehearsal


def save_started_states(dsh: DshFacts) -> None:
    from tray_app.features.startup import snapshots

    for found in profiles(dsh):
        snapshots.save_if_started(found, dsh.hosts)


class _Rehearsing(Struct):
    fingerprint: str
    progress: Progress
    job: Job[None]


class Caretaker:
    def __init__(self, dsh: DshFacts, changed: Callable[[], None]) -> None:
        self._dsh, self._changed = dsh, changed
        self._hosts: set[tuple[int, float]] = set()
        self._tried: set[str] = set()
        self._rehearsing: _Rehearsing | None = None
        self._stopped = threading.Event()

    def after_look(self, hosts: Sequence[Host], may_rehearse: bool) -> None:
        running = {(host.pid, host.started_at) for host in hosts}
        if new := running - self._hosts:
            age = max(0, time.time() - max(started for _, started in new) / 1000)
            Job("save-state", lambda: self._save_after(max(0, UP_FOR + 1 - age)))
        self._hosts = running
        known, busy = self._dsh.peek(rehearsals), self._dsh.peek(installs) or set()
        examined = (self._dsh.peek(profiles) or []) if may_rehearse and not busy else []
        waiting = {found.fingerprint: found for found in examined if not (known and known.of(found))}
        if self._rehearsing and not self._rehearsing.job.is_done:
            if self._rehearsing.fingerprint not in waiting:
                self._rehearsing.progress.cancel.set()
        elif found := next((found for state, found in waiting.items() if state not in self._tried), None):
            progress = Progress()
            job = Job("rehearsal", lambda: self._rehearse(found, progress), then=self._changed)
            self._rehearsing = _Rehearsing(found.fingerprint, progress, job)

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
                self._tried.add(found.fingerprint)

    def stop(self) -> None:
        self._stopped.set()
        if self._rehearsing:
            self._rehearsing.progress.cancel.set()
            self._rehearsing.job.wait(5)
