"""The menu's workspaces, made beside the report, which must not wait for logs that only the menu needs."""

from collections.abc import Callable

from tray_app.background import Task
from tray_app.checks.app_facts import INDEXING_LIMIT, AppFacts
from tray_app.checks.sources import attempt
from tray_app.checks.workspaces import SessionEntry, WorkspaceEntry, known_workspaces, session_entries
from tray_app.system import memory

WORKSPACES, SESSIONS = 12, 5
Recent = tuple[tuple[WorkspaceEntry, list[SessionEntry]], ...]


class RecentWorkspaces:
    def __init__(self, facts: AppFacts, on_late: Callable[[], None]) -> None:
        self._facts, self._on_late = facts, on_late
        self._task: Task[Recent] | None = None
        self._shown: Recent = ()
        self._is_stale, self._is_late = True, False

    @property
    def is_stale(self) -> bool:
        return self._is_stale

    def _read(self) -> Recent:
        recent = known_workspaces(self._facts)[:WORKSPACES]
        return tuple((entry, session_entries(self._facts, entry.logs[:SESSIONS])) for entry in recent)

    def _arrived(self) -> None:
        if self._is_late:
            memory.give_back()
            self._on_late()

    def current(self, may_have_changed: bool, can_wait: bool) -> Recent:
        """While an agent keeps writing, the list waits for the next refresh that has another cause."""
        self._is_stale |= may_have_changed
        if self._task is None or (self._is_stale and not can_wait and self._task.done.is_set()):
            self._is_stale = self._is_late = False
            self._task = Task(self._read, INDEXING_LIMIT, self._arrived)
            self._is_late = not self._task.done.wait(0.05)
        if self._task.done.is_set():
            self._shown = attempt(self._task.result, self._shown)
        return self._shown
