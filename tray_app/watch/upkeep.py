"""What the tray does for a profile unasked: it notes states that started, and rehearses new ones if allowed."""

import threading
import time
from collections.abc import Callable

from tray_app.background import Task
from tray_app.checks.app_facts import AppFacts
from tray_app.checks.profile import is_being_installed, rehearsal_of
from tray_app.checks.sources import attempt
from tray_app.dsh.profile.faults import Examination
from tray_app.dsh.profile.history import UP_FOR
from tray_app.system import error_log
from tray_app.watch.state import State

SETTLE = 3.0  # seconds without a change before a rehearsal


class Upkeep:
    def __init__(self, facts: AppFacts, refresh: Callable[[], None]) -> None:
        self._facts, self._refresh = facts, refresh
        self._hosts: set[tuple[int, float]] = set()
        self._tried: set[str] = set()
        self._rehearsing: tuple[str, threading.Event, Task[None]] | None = None

    def after_refresh(self, state: State) -> None:
        hosts = {(host.pid, host.started_at) for host in state.hosts}
        if new := hosts - self._hosts:
            age = max(0, time.time() - max(started for _, started in new) / 1000)
            delay = max(0, UP_FOR + 1 - age)
            Task(lambda: self._note_started(delay), limit=60)
        self._hosts = hosts
        profiles = attempt(lambda: self._facts.profiles, []) if state.settings.rehearse_automatically else []
        waiting = {
            found.fingerprint: found
            for found in profiles
            if not (rehearsal_of(self._facts, found) or is_being_installed(self._facts, found.target))
        }
        if self._rehearsing and not self._rehearsing[2].done.is_set():
            if self._rehearsing[0] not in waiting:
                self._rehearsing[1].set()
        elif found := next((found for state_id, found in waiting.items() if state_id not in self._tried), None):
            cancel = threading.Event()
            self._rehearsing = (
                found.fingerprint,
                cancel,
                Task(lambda: self._rehearse(found, cancel), 600, self._refresh),
            )

    def _note_started(self, delay: float) -> None:
        time.sleep(delay)
        from tray_app.actions import snapshots

        facts = AppFacts(readers=self._facts.readers)
        for found in facts.profiles:
            snapshots.save_if_started(found, facts.hosts)

    def _rehearse(self, found: Examination, cancel: threading.Event) -> None:
        if cancel.wait(SETTLE):
            return
        from tray_app.actions import rehearsal

        try:
            rehearsal.rehearse(found.target, cancel)
        except Exception as error:  # the report goes on saying "not rehearsed"
            error_log.explain(error)
        if not cancel.is_set():
            self._tried.add(found.fingerprint)

    def stop(self) -> None:
        if self._rehearsing:
            self._rehearsing[1].set()
            self._rehearsing[2].done.wait(5)
