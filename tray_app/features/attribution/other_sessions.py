"""Other sessions: which are whose subagents, and which of their calls explain a change.

Logs are read from the newest back, only as far as a question needs, and once for all the sessions of a look.
"""

import os
import threading
from collections.abc import Iterator, Set

from tray_app.dsh.activity import Activity, Marks
from tray_app.dsh.digests import Digests
from tray_app.dsh.events import Header
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_facts import same_tree
from tray_app.features.attribution.spans import Spans
from tray_app.model.problems import Unreadable

_LOG_LAG_MS = 2000


class _NewestFirst:
    def __init__(self, dsh: DshFacts) -> None:
        self._dsh = dsh
        self._logs = list(reversed(dsh.listing.logs))
        self.lock = threading.Lock()

    def back_to(self, time: float) -> Iterator[tuple[LogFile, Header | None]]:
        while self._logs and self._logs[-1].written_at >= time - _LOG_LAG_MS:
            log = self._logs.pop()
            yield (log), self._dsh.readers.store.header(log)


class Families(_NewestFirst):
    def __init__(self, dsh: DshFacts) -> None:
        super().__init__(dsh)
        self._children: dict[str | None, list[LogFile]] = {}
        self._unreadable: list[LogFile] = []

    def of(self, own: LogFile) -> tuple[list[LogFile], list[LogFile]]:
        """Its log with its subagents', and those that may be a subagent's but cannot be read."""
        header = self._dsh.readers.store.header(own)
        began = min(header.created_at if header else 0, own.written_at)
        with self.lock:
            for log, header in self.back_to(began):
                if header and header.is_child:
                    self._children.setdefault(header.parent_session, []).append(log)
                elif header is None and not log.id.startswith("session-"):  # which is how DSH names top-level ones
                    self._unreadable.append(log)
        logs = [own]
        for log in logs:
            logs += (child for child in self._children.get(log.id, ()) if child.id != own.id)
        return logs, [log for log in self._unreadable if log.written_at >= began - _LOG_LAG_MS]


class OtherSessions(_NewestFirst):
    """The calls of all sessions in one workspace."""

    def __init__(self, dsh: DshFacts, cwd: str, activities: Digests[Activity]) -> None:
        super().__init__(dsh)
        self._cwd = cwd
        self._activities = activities
        self._files: dict[str, dict[str, list[tuple[str, Marks]]]] = {}
        self._runs: list[Marks] = []
        self._spans: Spans | None = None

    def _read_back_to(self, time: float) -> None:
        with self.lock:
            logs = [log for log, it in self.back_to(time) if it and it.cwd and same_tree(it.cwd, self._cwd)]
            for log, found in zip(logs, self._activities.read(logs) if logs else (), strict=True):
                if not isinstance(found, Unreadable):
                    for folder, names in (*found.foreground.written.items(), *found.foreground.targets.items()):
                        known = self._files.setdefault(self._dsh.readers.resolve(folder), {})
                        for name, marks in names.items():
                            known.setdefault(name, []).append((log.id, marks))
                    self._runs += found.foreground.runs.values()
                    self._spans = None

    def wrote_in(self, folder: str, since: float) -> bool:
        self._read_back_to(since)
        return folder in self._files

    def wrote(self, path: str, time: float, own: Set[str]) -> bool:
        self._read_back_to(time)
        folder, name = os.path.split(path)
        return Spans(marks for who, marks in self._files.get(folder, {}).get(name, ()) if who not in own).hold(time)

    def ran(self, start: float, end: float) -> bool:
        """Whether anyone's command ran in the foreground then."""
        self._read_back_to(start)
        self._spans = self._spans or Spans(self._runs)
        return self._spans.touch(start, end)
