"""The one owner of the current report. File events refresh what they touch; slow timers cover the rest."""

import contextlib
import functools
import itertools
import threading
import time

import psutil

from tray_app.background import Task
from tray_app.checks.app import check_app
from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt
from tray_app.dsh.hosts import Host
from tray_app.system import error_log, memory
from tray_app.watch import topics
from tray_app.watch.files import FileWatcher
from tray_app.watch.guards import Guards
from tray_app.watch.marks import Marks
from tray_app.watch.notices import Notices, archive_notice
from tray_app.watch.recent_workspaces import RecentWorkspaces
from tray_app.watch.state import Listener, State
from tray_app.watch.topics import BROWSER, EVERYTHING, LIVE, SESSIONS
from tray_app.watch.upkeep import Upkeep

# Seconds.
DEBOUNCE = 0.1
PACE = 0.85  # between refreshes while changes keep coming
PATIENCE = 0.2  # with a slow source, before its previous answer is used for now
PROCESS_TICK = 8.0
FULL_REFRESH = 180.0
FULL_PROCESS_SCAN = 1800.0
DAEMON_POLLS = (5.0, 15.0, 900.0)  # with windows, with only a browser, with neither: polling keeps a daemon alive


class Monitor:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.facts = AppFacts()
        self.facts.patience, self.facts.on_late = PATIENCE, self.request
        self.facts.readers.table.shares_ancestry = True
        self._upkeep = Upkeep(self.facts, lambda: self.request(topics.PROFILE))
        for digests in (self.facts.readers.store.summaries, self.facts.readers.store.activities):
            digests.leaves_heavy_work_to_helpers = True
        self.is_on_screen = False
        self.offered_now: set[str] = set()  # until the marks that say so have been saved and published
        self._guards = Guards(self.facts, listener, self.check_now)
        self._wake, self._refreshing = threading.Condition(), threading.RLock()
        self._pending: set[str] = {EVERYTHING}
        self._is_urgent, self._is_stopped = True, False
        self._done_at = dict.fromkeys((LIVE, EVERYTHING, BROWSER, "tick", "scan"), time.monotonic())
        self._cost, self._has_moved = 0.0, False
        self._awaited: set[tuple[int, float]] = set()
        self._browser_calls: set[tuple[str, bool]] = set()
        self._menu = RecentWorkspaces(self.facts, self.request)
        self._state: State | None = None
        self._thread = threading.Thread(target=self._run, name="monitor", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        with self._wake:
            self._is_stopped = True
            self._wake.notify()
        self._guards.release()
        self._upkeep.stop()
        self._thread.join(1)

    def request(self, topic: str = LIVE, path: str | None = None, urgent: bool = False) -> None:
        if topic == SESSIONS:
            self.facts.readers.store.touch(path)
        with self._wake:
            if urgent or not self._pending:
                self._wake.notify()
            self._pending.add(topic)
            self._is_urgent |= urgent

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
        self._files = FileWatcher(self.request)
        while (due := self._wait()) is not None:
            try:
                self._files.look_for_lost_folders()
                if due or self._menu.is_stale or self._processes_changed():
                    self._refresh(due)
                    self._files.needs_update |= EVERYTHING in due
                    if due != {SESSIONS} or self._files.needs_update or self._has_moved:
                        self._files.update(topics.interests(self.facts))
            except Exception as error:
                error_log.record(error)
        self._files.stop()
        self.facts.readers.store.save()

    def _saw_an_install(self) -> bool:
        return any(record.installs_in for record in (self.facts.latest("processes") or {}).values())

    def _periods(self) -> dict[str, float]:
        poll = self.facts.latest("daemon")
        periods = {EVERYTHING: FULL_REFRESH, "tick": PROCESS_TICK, "scan": FULL_PROCESS_SCAN}
        periods[BROWSER] = DAEMON_POLLS[0 if poll and poll.open else 1 if poll is None or poll.has_browser else 2]
        if self._files.unwatched or (self._state and topics.has_too_many_sessions(self.facts)):
            periods[EVERYTHING] = min(FULL_REFRESH, max(2.0, self._cost * 100))
        if self.is_on_screen or self._saw_an_install():
            periods[LIVE] = 2.0
        return periods

    def _wait(self) -> set[str] | None:
        """The topics to refresh; none for a look at the process table alone; None to stop."""
        periods = self._periods()
        with self._wake:
            next_due = min(self._done_at[name] + period for name, period in periods.items())
            self._wake.wait_for(lambda: self._pending or self._is_stopped, next_due - time.monotonic())
            if self._pending:
                pause = max(DEBOUNCE, self._done_at[LIVE] + PACE - time.monotonic())
                self._wake.wait_for(lambda: self._is_urgent or self._is_stopped, pause)
            now = time.monotonic()
            due = self._pending | {name for name, period in periods.items() if now >= self._done_at[name] + period}
            self._pending, self._is_urgent = set(), False
        self._done_at |= dict.fromkeys(due & set(self._done_at), now)
        if "tick" in due and due != {"tick"}:
            due.add(LIVE)
        if "scan" in due:
            self.facts.readers.table.distrust()
        return None if self._is_stopped else due - {"tick", "scan"}

    def _processes_changed(self) -> bool:
        before = set(self.facts.latest("processes") or ())
        self.facts.forget("processes")
        return set(attempt(lambda: self.facts.processes, {})) != before

    def _is_only_an_agent_at_work(self) -> bool:
        """Then the processes can wait for their own timer: a known host has written to a session that it holds."""
        logs, since = (
            attempt(lambda: self.facts.listing.logs, ()),
            (self._state.report.checked_at if self._state else 0) - 1000,
        )
        return bool(logs) and all(
            map(self.facts.holder_of, itertools.takewhile(lambda log: log.written_at >= since, logs))
        )

    def _forget(self, due: set[str]) -> None:
        facts = self.facts
        if EVERYTHING in due:
            facts.readers.store.touch()
            facts.forget("stored_settings")
        homes, hosts = facts.latest("homes"), [host.pid for host in facts.latest("hosts") or ()]
        was_installing = self._saw_an_install()
        facts.forget(*topics.ALWAYS)
        if due != {SESSIONS} or not self._is_only_an_agent_at_work():
            facts.forget(*topics.PROCESSES)
        moved = attempt(lambda: (facts.homes, [host.pid for host in facts.hosts]) != (homes, hosts), True)
        self._has_moved = moved
        if EVERYTHING in due or moved or was_installing:
            due |= set(topics.SOURCES) - {BROWSER}
        sessions = attempt(lambda: facts.sessions.sessions, ())
        calls = {(key, start.answered) for session in sessions for key, start in session.summary.browser_starts.items()}
        if calls - self._browser_calls:
            due.add(BROWSER)
        self._browser_calls = calls
        for topic in due & set(topics.SOURCES):
            facts.forget(*topics.SOURCES[topic])

    def _refresh(self, due: set[str]) -> State:
        with self._refreshing:
            began, facts = time.process_time(), self.facts
            self._done_at[LIVE] = time.monotonic()
            self._forget(set(due))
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
            self._cost = time.process_time() - began
            if self._cost > 0.1:
                memory.give_back()
            return state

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
