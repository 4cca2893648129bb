"""The tray's background work on profiles: it saves states that started, and rehearses new ones if allowed."""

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
from tray_app.features.startup.facts import installs, is_being_installed, profiles, rehearsals, targets
from tray_app.features.startup.history import UP_FOR
from tray_app.features.startup.real_starts import real_starts
from tray_app.model.actions import Progress
from tray_app.model.settings import Settings
from tray_app.model.state import Notice
from tray_app.model.text import msg

_AGAIN_AFTER = 600.0  # seconds before the same profile is rehearsed again
SETTLE = 3.0  # seconds without a change before a rehearsal


def save_started_states(dsh: DshFacts) -> None:
    from tray_app.features.startup import snapshots

    if any(is_being_installed(dsh, target) for target in targets(dsh)):
        return
    for examination in profiles(dsh):
        snapshots.save_if_started(examination, dsh.hosts)
        real_starts(examination, dsh.hosts)  # This notes that the host has stayed up.


class _Rehearsing(Struct):
    fingerprint: str
    progress: Progress
    job: Job[None]


class _Attempt(Struct, frozen=True):
    surroundings: str  # the state of the home's other files at that time
    at: float  # by the monotonic clock


class AutoRehearser:
    """Rehearses changed profiles in the background, or offers a rehearsal, as the settings say.

    It calls `changed` after each rehearsal, and `notify` with the offer.
    """

    def __init__(self, dsh: DshFacts, changed: Callable[[], None], notify: Callable[[Notice], None]) -> None:
        self._dsh = dsh
        self._changed = changed
        self._notify = notify
        self._plugin_files: dict[Path, frozenset[object]] = {}
        self._hosts: set[tuple[int, float]] = set()
        self._tried: dict[str, _Attempt] = {}  # by the profile's fingerprint
        self._rehearsing: _Rehearsing | None = None
        self._stopped = threading.Event()

    def after_look(self, hosts: Sequence[Host], chosen: Settings) -> None:
        """Reacts to the latest check. It uses only the facts that are already known, so it never waits."""
        self._save_state_of_new_hosts(hosts)
        known = self._dsh.peek(rehearsals)
        examined = self._examined_profiles()
        unrehearsed = {
            examination.fingerprint: examination for examination in examined if not (known and known.of(examination))
        }
        with_new_plugins = [examination for examination in examined if self._has_new_plugins(examination)]
        needs_rehearsal = any(examination.fingerprint in unrehearsed for examination in with_new_plugins)
        if needs_rehearsal and chosen.offer_rehearsals and not chosen.rehearse_automatically:
            from tray_app.features.startup.rehearsing import OfferRehearsal

            # A dialog would open over whatever the user is about to click.
            lines = (msg("Click to check that DSH still starts."),)
            self._notify(Notice(msg("A plugin was added or updated"), lines, offer=OfferRehearsal(self._dsh)))
        self._update_rehearsal(unrehearsed if chosen.rehearse_automatically else {})

    def _save_state_of_new_hosts(self, hosts: Sequence[Host]) -> None:
        """Saves the state of the profiles once the newest host has been up long enough to count as started."""
        running = {(host.pid, host.started_at) for host in hosts}
        new = running - self._hosts
        if new:
            age = max(0, time.time() - max(started_at for _, started_at in new) / 1000)
            Job("save-state", lambda: self._save_after(max(0, UP_FOR + 1 - age)))
        self._hosts = running

    def _examined_profiles(self) -> list[Examination]:
        """Returns the profiles as they were last examined, or none while packages are being installed."""
        if self._dsh.peek(installs):
            return []
        return self._dsh.peek(profiles) or []

    def _update_rehearsal(self, wanted: dict[str, Examination]) -> None:
        """Cancels the running rehearsal if it is no longer wanted. If none is running, starts the next that is due."""
        if self._rehearsing and not self._rehearsing.job.is_done:
            if self._rehearsing.fingerprint not in wanted:
                self._rehearsing.progress.cancel.set()
            return
        due = next((examination for examination in wanted.values() if self._is_due(examination)), None)
        if due:
            progress = Progress()
            job = Job("rehearsal", lambda: self._rehearse(due, progress), then=self._changed)
            self._rehearsing = _Rehearsing(due.fingerprint, progress, job)

    def _has_new_plugins(self, examination: Examination) -> bool:
        """Whether a plugin was added or updated since the last call, in a profile that is worth rehearsing."""
        before = self._plugin_files.get(examination.target.dir, examination.plugin_files)
        self._plugin_files[examination.target.dir] = examination.plugin_files
        return (
            bool(examination.plugin_files - before and examination.target.dsh)
            and examination.outcome < StartOutcome.FAILS
        )

    def _is_due(self, examination: Examination) -> bool:
        """Whether to rehearse this profile now.

        A plugin may write into the home all day, and each write makes the last rehearsal out of date. So the same
        profile is tried again only after a pause.
        """
        last = self._tried.get(examination.fingerprint)
        if last is None:
            return examination.surroundings.state != ""
        return last.surroundings != examination.surroundings.state and time.monotonic() - last.at > _AGAIN_AFTER

    def _save_after(self, delay: float) -> None:
        if not self._stopped.wait(delay):
            save_started_states(self._dsh.fresh())

    def _rehearse(self, examination: Examination, progress: Progress) -> None:
        """Rehearses after a short pause. If no rehearsal is possible, the report goes on saying that there was none."""
        from tray_app.features.startup.rehearsal import rehearse

        try:
            if not progress.cancel.wait(SETTLE):
                rehearse(examination.target, progress, reopens=True)
        finally:
            if not progress.cancel.is_set():
                self._tried[examination.fingerprint] = _Attempt(examination.surroundings.state, time.monotonic())

    def stop(self) -> None:
        self._stopped.set()
        if self._rehearsing:
            self._rehearsing.progress.cancel.set()
            self._rehearsing.job.wait(5)
