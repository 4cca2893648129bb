"""Finds a session's subagents, and the calls of other sessions that explain a change.

Logs are read from the newest back, and only as far as a question needs. Sessions that are checked together share what
was read.
"""

import functools
import math
import os
import threading
from collections.abc import Iterator, Set

from tray_app.dsh.activity import Activity, Marks, Trace
from tray_app.dsh.digests import Digests
from tray_app.dsh.events import Header
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.logs import LogFile
from tray_app.dsh.session_facts import same_tree
from tray_app.features.attribution.spans import Spans
from tray_app.model.problems import Unreadable
from tray_app.system.files import fold_case

_LOG_LAG_MS = 2000
_MarksByPlace = dict[str, list[tuple[str, Marks]]]  # each with the id of its session


@functools.lru_cache(maxsize=4096)
def _spans_of(marks: bytes) -> Spans:
    """Each session of a workspace asks about the same new files."""
    return Spans([Marks(marks)])


class _NewestFirst:
    """Goes through the logs from the newest to the oldest, and visits each only once."""

    def __init__(self, dsh: DshFacts) -> None:
        self._dsh = dsh
        self._logs = list(reversed(dsh.listing.logs))
        self.lock = threading.Lock()

    def back_to(self, time: float) -> Iterator[tuple[LogFile, Header | None]]:
        """Yields each log not visited yet that was written at `time` or later, with its header."""
        while self._logs and self._logs[-1].written_at >= time - _LOG_LAG_MS:
            log = self._logs.pop()
            yield log, self._dsh.readers.store.header(log)


class Families(_NewestFirst):
    """Finds the subagents of sessions."""

    def __init__(self, dsh: DshFacts) -> None:
        super().__init__(dsh)
        self._children: dict[str | None, list[LogFile]] = {}
        self._unreadable: list[LogFile] = []

    def of(self, session_log: LogFile) -> tuple[list[LogFile], list[LogFile]]:
        """Returns two lists of logs.

        The first has the session's log followed by those of its subagents. The second has the logs that may belong to a
        subagent but cannot be read.
        """
        header = self._dsh.readers.store.header(session_log)
        began = min(header.created_at if header else 0, session_log.written_at)
        with self.lock:
            for log, header in self.back_to(began):
                if header and header.is_child:
                    self._children.setdefault(header.parent_session, []).append(log)
                elif header is None and not log.id.startswith("session-"):  # Top-level ids have that prefix.
                    self._unreadable.append(log)
        logs = [session_log]
        for log in logs:
            logs += (child for child in self._children.get(log.id, ()) if child.id != session_log.id)
        return logs, [log for log in self._unreadable if log.written_at >= began - _LOG_LAG_MS]


class OtherSessions(_NewestFirst):
    """The calls of all sessions in one workspace."""

    def __init__(self, dsh: DshFacts, cwd: str, activities: Digests[Activity]) -> None:
        super().__init__(dsh)
        self._cwd = cwd
        self._activities = activities
        self._written: _MarksByPlace = {}
        self._created: _MarksByPlace = {}
        self._runs: list[Marks] = []
        self._spans: Spans | None = None
        self._read_since = math.inf

    def _add(self, log: LogFile, trace: Trace) -> None:
        for files, index in (
            (trace.written, self._written),
            (trace.targets, self._written),
            (trace.created, self._created),
        ):
            for folder, names in files.items():
                for name, marks in names.items():
                    place = os.path.join(self._dsh.readers.resolve(folder), fold_case(name))
                    index.setdefault(place, []).append((log.id, marks))
        self._runs += trace.runs.values()
        self._spans = None

    def _read_back_to(self, time: float) -> None:
        if time >= self._read_since:
            return
        with self.lock:
            logs = [log for log, header in self.back_to(time) if header and same_tree(header.cwd or "", self._cwd)]
            for log, activity in zip(logs, self._activities.read(logs), strict=True):
                if not isinstance(activity, Unreadable):
                    self._add(log, activity.foreground)
            self._read_since = min(time, self._read_since)

    def wrote(self, path: str, time: float, except_ids: Set[str]) -> bool:
        """Whether a session other than those in `except_ids` was writing that file by name at that time."""
        self._read_back_to(time)
        writers = self._written.get(fold_case(path))
        return bool(writers and Spans(marks for writer, marks in writers if writer not in except_ids).contains(time))

    def created(self, place: str, since: float, except_ids: Set[str]) -> Spans:
        """Returns when the file tool of such a session made that file anew. Logs are read back to `since`."""
        self._read_back_to(since)
        calls = [marks for creator, marks in self._created.get(place, ()) if creator not in except_ids]
        return _spans_of(b"".join(calls))

    def ran(self, time: float) -> bool:
        """Whether a command of any session ran in the foreground at that time."""
        self._read_back_to(time)
        self._spans = self._spans or Spans(self._runs)
        return self._spans.contains(time)
