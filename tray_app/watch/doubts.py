"""Which facts a refresh must read again."""

import itertools
import time
from collections.abc import Set

from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt
from tray_app.watch.topics import BROWSER, EVERYTHING, HOME, PROFILE, SESSIONS

# These read only what changed, so every refresh has them read again.
_ALWAYS = ("listing", "sessions", "host_memory", "windows")
_FROM_PROCESSES = ("all_hosts", "hosts", "homes", "leftovers")
_SOURCES = {
    PROFILE: ("targets", "profiles", "rehearsals"),
    BROWSER: ("daemon",),
    HOME: ("has_a_home", "workspace_stores", "pending_restart", "last_restart", "trials"),
}


class Doubts:
    def __init__(self, facts: AppFacts) -> None:
        self._facts = facts
        self._browser_calls: set[tuple[str, bool]] = set()
        self._cast_at = 0.0
        self._was_installing = False
        self.hosts_have_changed = False

    @property
    def saw_an_install(self) -> bool:
        return any(record.installs_in for record in (self._facts.latest("processes") or {}).values())

    def processes_have_changed(self) -> bool:
        before = set(self._facts.latest("processes") or ())
        self._facts.forget("processes")
        return set(attempt(lambda: self._facts.processes, {})) != before

    def _is_only_an_agent_at_work(self) -> bool:
        """Then the processes can wait for their own timer: a known host has written to a session that it holds."""
        logs = attempt(lambda: self._facts.listing.logs, ())
        written = itertools.takewhile(lambda log: log.written_at >= self._cast_at - 1000, logs)
        return bool(logs) and all(map(self._facts.holder_of, written))

    def _has_new_browser_calls(self) -> bool:
        sessions = attempt(lambda: self._facts.sessions.sessions, ())
        calls = {(key, start.answered) for session in sessions for key, start in session.summary.browser_starts.items()}
        before, self._browser_calls = self._browser_calls, calls
        return bool(calls - before)

    def cast(self, topics: Set[str]) -> None:
        """With no topic, the process table has just been read."""
        facts, due = self._facts, set(topics)
        if EVERYTHING in due:
            facts.readers.store.touch()
            facts.forget("stored_settings")
        before = facts.latest("homes"), [host.pid for host in facts.latest("hosts") or ()]
        facts.forget(*_ALWAYS)
        if due != {SESSIONS} or not self._is_only_an_agent_at_work():
            if due:
                facts.forget("processes")
            facts.forget(*_FROM_PROCESSES)
        self.hosts_have_changed = attempt(lambda: (facts.homes, [host.pid for host in facts.hosts]) != before, True)
        if EVERYTHING in due or self.hosts_have_changed or self._was_installing:
            due |= {PROFILE, HOME}
        if self._has_new_browser_calls():
            due.add(BROWSER)
        for topic in due & set(_SOURCES):
            facts.forget(*_SOURCES[topic])
        self._cast_at, self._was_installing = time.time() * 1000, self.saw_an_install
