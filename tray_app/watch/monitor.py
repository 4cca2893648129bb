"""The one owner of the current report. File events refresh what they touch; slow timers cover the rest."""

import contextlib
import functools
import threading
import time

import psutil
from msgspec.structs import replace

from tray_app.background import Task
from tray_app.checks.app import check_app, outdated
from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt
from tray_app.dsh.hosts import Host
from tray_app.system import error_log, memory
from tray_app.text import Message
from tray_app.watch import topics
from tray_app.watch.doubts import Doubts
from tray_app.watch.files import FileWatcher
from tray_app.watch.guards import Guards
from tray_app.watch.marks import Marks
from tray_app.watch.notices import Notices, archive_notice
from tray_app.watch.recent_workspaces import RecentWorkspaces
from tray_app.watch.schedule import Schedule
from tray_app.watch.state import Listener, State
from tray_app.watch.topics import BROWSER, EVERYTHING, LIVE, SESSIONS
from tray_app.watch.upkeep import Upkeep

# Seconds.
PATIENCE = 0.2  # with a slow source, before its previous answer is used for now
REFRESH_LIMIT = 30.0  # before the last report stops passing for current
POLL = 2.0
PROCESS_TICK = 8.0
FULL_REFRESH = 180.0
FULL_PROCESS_SCAN = 1800.0
DAEMON_POLLS = (5.0, 15.0, 900.0)  # with windows, with only a browser, with neither: polling keeps a daemon alive

_TICK, _SCAN = "tick", "scan"


class Monitor:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.facts = AppFacts()
        self.facts.patience, self.facts.on_late = PATIENCE, self.request
        self.facts.readers.table.shares_ancestry = True
        self.is_on_screen = False
        self.offered_now: set[str] = set()  # until the marks that say so have been saved and published
        self._schedule, self._doubts, self._files = Schedule(), Doubts(self.facts), FileWatcher(self.request)
        self._upkeep = Upkeep(self.facts, lambda: self.request(topics.PROFILE))
        self._guards = Guards(self.facts, listener, self.check_now)
        self._menu = RecentWorkspaces(self.facts, self.request)
        self._refreshing = threading.RLock()
        self._cost, self._has_failed = 0.0, False
        self._awaited: set[tuple[int, float]] = set()
        self._state: State | None = None
        self._thread = threading.Thread(target=self._run, name="monitor", daemon=True)

    def start(self) -> None:
        self.request(EVERYTHING, urgent=True)
        self._thread.start()

    def stop(self) -> None:
        self._schedule.stop()
        self._guards.release()
        self._upkeep.stop()
        self._thread.join(1)

    def request(self, topic: str = LIVE, path: str | None = None, urgent: bool = False) -> None:
        if topic == SESSIONS:
            self.facts.readers.store.touch(path)
        self._schedule.request(topic, urgent)

    def refresh_for_user(self) -> None:
        self.request(BROWSER)
        self.request(EVERYTHING, urgent=True)

    def mark(self, kind: str, mark: str, is_set: bool = True) -> None:
        def change() -> None:
            with self._refreshing:
                self.marks.change(kind, add=[mark] * is_set, remove=[mark] * (not is_set))
            self.request(urgent=True)

        Task(change, limit=10)

    @functools.cached_property
    def marks(self) -> Marks:
        return Marks()

    @functools.cached_property
    def notices(self) -> Notices:
        return Notices(self.marks)

    def fresh_facts(self) -> AppFacts:
        """For an action, which must not go by what was true a moment ago."""
        self.facts.readers.store.touch()
        return AppFacts(readers=self.facts.readers)

    def check_now(self) -> State:
        return self._refresh({EVERYTHING, BROWSER})

    def _run(self) -> None:
        while not self._schedule.is_stopped:
            turn = Task(functools.partial(self._attend_to, self._schedule.wait(self._periods())), REFRESH_LIMIT)
            try:
                turn.result()
            except Exception as error:
                self._publish_failure(error_log.explain(error))
                turn.done.wait()
                self._has_failed = True
        self._files.stop()
        self.facts.readers.store.save()

    def _periods(self) -> dict[str, float]:
        poll = self.facts.latest("daemon")
        periods = {EVERYTHING: FULL_REFRESH, _TICK: PROCESS_TICK, _SCAN: FULL_PROCESS_SCAN}
        periods[BROWSER] = DAEMON_POLLS[0 if poll and poll.open else 1 if poll is None or poll.has_browser else 2]
        if self._has_failed:
            periods[EVERYTHING] = PROCESS_TICK
        elif self._files.misses_changes or topics.has_too_many_sessions(self.facts):
            periods[EVERYTHING] = min(FULL_REFRESH, max(POLL, self._cost * 100))
        if self.is_on_screen or self._doubts.saw_an_install or self.facts.leans_on_old_answers:
            periods[LIVE] = POLL
        return periods

    def _attend_to(self, due: set[str]) -> None:
        if self._schedule.is_stopped:
            return
        if _SCAN in due:
            self.facts.readers.table.distrust()
        if _TICK in due and due != {_TICK}:
            due.add(LIVE)
        due -= {_TICK, _SCAN}
        if due or self._doubts.processes_have_changed() or self._menu.is_stale:
            self._refresh(due)
            self._files.needs_update |= EVERYTHING in due
            if due != {SESSIONS} or self._files.needs_update or self._doubts.hosts_have_changed:
                self._files.interests = list(topics.interests(self.facts))
        self._files.keep_up()

    def _refresh(self, due: set[str]) -> State:
        with self._refreshing:
            began, facts = time.process_time(), self.facts
            self._schedule.note_done(LIVE)
            self._doubts.cast(due)
            report = check_app(facts)
            hosts = tuple(attempt(lambda: facts.hosts, []))
            menu = self._menu.current(
                may_have_changed=bool(due - {LIVE, BROWSER}), can_wait=due == {SESSIONS} and bool(hosts)
            )
            state = self._state = State(report, facts.settings, self.marks["seen"], self.marks["offered"], hosts, menu)
            self._listener.publish(state)
            self._guards.update(state)
            self._announce(state)
            for host in hosts:
                self._await_exit(host)
            self._upkeep.after_refresh(state)
            self._cost, self._has_failed = time.process_time() - began, False
            if self._cost > 0.1:
                memory.give_back()
            return state

    def _publish_failure(self, cause: Message) -> None:
        last = self._state
        report = outdated(last.report if last else None, cause)
        self._listener.publish(replace(last, report=report) if last else State(report))

    def _announce(self, state: State) -> None:
        def check_archived(session_ids: set[str]) -> None:
            for notice in filter(None, (archive_notice(session, self.facts.readers, True) for session in session_ids)):
                self._listener.notify(notice)

        if self.facts.is_current("processes", "hosts", "leftovers", "sessions"):
            for notice in self.notices.due(state, self.facts):
                self._listener.notify(notice)
        if archived := self.notices.newly_archived(self.facts):
            Task(lambda: check_archived(archived), limit=600)

    def _await_exit(self, host: Host) -> None:
        def wait() -> None:
            with contextlib.suppress(psutil.Error):
                psutil.Process(host.pid).wait()
            self._awaited.discard(key)
            self.request(BROWSER, urgent=True)

        if (key := (host.pid, host.started_at)) not in self._awaited:
            self._awaited.add(key)
            threading.Thread(target=wait, daemon=True).start()
