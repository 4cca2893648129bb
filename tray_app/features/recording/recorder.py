"""Compares the repositories in reach before and after each tool call, and adds the difference to the record.

Whatever fails here leaves the call out of the record, and the check then infers what it did.
"""

import importlib
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import psutil
from msgspec import Struct
from msgspec.structs import replace

from tray_app.dsh.process_table import Origin, ProcessTable
from tray_app.dsh.tools import calls
from tray_app.dsh.tools.effects import Effects
from tray_app.engine.jobs import Job
from tray_app.features.recording import record_files
from tray_app.features.recording.affected_repositories import PATIENCE, AffectedRepositories
from tray_app.features.recording.records import Edit, RepositoryWork, WorkRecord
from tray_app.features.recording.snapshots import RepositorySnapshot, compare
from tray_app.features.recording.started_processes import started_since
from tray_app.git.folders import common_folder
from tray_app.system.files import canonical
from tray_app.system.processes import is_alive

_POLL = 0.25  # seconds between looks at what a call left running
_LATE = 0.5  # seconds past its deadline, after which a snapshot no longer shows what a call did
_IDLE = 60  # after which the files held in memory are let go


class ToolStart(Struct, rename="camel"):
    key: str
    session: str
    call_id: str
    tool: str
    cwd: str
    arguments: dict[str, Any]


class _Call(Struct, eq=False):
    start: ToolStart
    home: Path
    effects: Effects
    pids: set[int]
    snapshots: dict[Path, RepositorySnapshot] = {}
    only: dict[Path, list[str]] = {}
    is_job: bool = False  # it has had its result, and what it started runs on
    other_sessions: list[
        tuple[Path, Edit, bool]
    ] = []  # other sessions' edits meanwhile, and whether each is surely theirs


class Recorder:
    def __init__(self, table: ProcessTable) -> None:
        importlib.import_module("tray_app.git.command")  # The first call must not wait for GitPython's import.
        self._table = table
        self._affected = AffectedRepositories()
        self._calls: dict[str, _Call] = {}
        self._lock = threading.RLock()
        self._used_at = 0.0
        self._tidying: Job[None] | None = None

    def begin(self, event: dict[str, Any], home: Path, deadline: float) -> bool:
        """Whether `end` is wanted."""
        start = msgspec.convert(event, ToolStart)
        effects = calls.effects_of_call(start.tool, start.arguments, start.cwd)
        if not (effects.can_write or effects.detaches):
            return False
        call = _Call(start, home, effects, set() if effects.written else set(psutil.pids()))
        earlier = self._record(call).worktrees if effects.places else ()
        folders = self._affected.repositories(effects, start.cwd, earlier)
        followed = {folder for job in list(self._calls.values()) if job.is_job for folder in job.snapshots}
        for folder in folders:
            files = (os.path.relpath(os.path.realpath(path), folder) for path in effects.written)
            call.only[folder] = [] if folder in followed else [file.replace(os.sep, "/") for file in files]
        call.snapshots = self._affected.snapshots(call.only, deadline)
        self._calls[start.key] = call
        for job in self._jobs_beside(call):  # what has changed up to now was not this call
            self._note(job, {folder: now for folder, now in call.snapshots.items() if not call.only[folder]})
        self._tidy_later()
        return True

    def drop(self, key: str) -> None:
        self._calls.pop(key, None)

    def end(self, key: str, deadline: float, release: Callable[[], None]) -> None:
        """`release` lets the tool's result go, as soon as nothing that follows can be mistaken for this call."""
        call = self._calls.get(key)
        if call is None:
            return
        try:
            after = self._affected.snapshots({folder: call.only[folder] for folder in call.snapshots}, deadline)
            if time.monotonic() > deadline + _LATE:  # DSH has gone on, so these may show anyone's later changes.
                return
            if call.pids:
                self._suspect(call)
            call.snapshots = {folder: call.snapshots[folder] for folder in after}
            for job in self._jobs_beside(call):
                job.snapshots |= {f: now for f, now in after.items() if f in job.snapshots and not call.only[f]}
            noting = Job("record", lambda: self._note(call, after, covers=True))
            noting.wait(deadline - time.monotonic())
            release()
            noting.result()
            if call.snapshots and calls.runs_on(call.start.tool, call.start.arguments, call.effects):
                self._follow(call)
        finally:
            self.drop(key)

    def _suspect(self, call: _Call) -> None:
        guessed = started_since(call.pids, call.start.session, call.start.cwd).guessed
        if guessed:
            origin = Origin(str(call.home), call.start.session, is_guess=True)
            self._table.suspect({process.pid for process in guessed}, origin)

    def _follow(self, call: _Call) -> None:
        """Until all that it started has ended. A terminal's command cannot be told from the terminal."""
        if call.start.tool == "terminal_send" or not call.pids:
            return
        call.is_job = True
        time.sleep(_POLL)  # DSH may answer before the job's process is there
        started = started_since(call.pids, call.start.session, call.start.cwd)
        running = started.marked + started.guessed
        last_seen_at = time.time()
        while running := [process for process in running if is_alive(process)]:
            last_seen_at = time.time()
            time.sleep(_POLL)
        after = self._affected.snapshots(dict.fromkeys(call.snapshots, ()), time.monotonic() + PATIENCE)
        if time.time() - last_seen_at < _POLL + PATIENCE + _LATE:  # Otherwise the tray was suspended meanwhile.
            self._note(call, after, covers=True)

    def _jobs_beside(self, call: _Call) -> list[_Call]:
        return [other for other in list(self._calls.values()) if other.is_job and other is not call]

    def _record(self, call: _Call) -> WorkRecord:
        return WorkRecord.load(record_files.record_path(call.home, call.start.session))

    def _note(self, call: _Call, after: dict[Path, RepositorySnapshot], covers: bool = False) -> None:
        with self._lock:
            record = self._record(call)
            compared = [folder for folder in after if folder in call.snapshots]
            if record.is_full or not compared:
                return
            has_news = covers
            for folder in compared:
                done = compare(call.snapshots[folder], after[folder], call.effects.uses_git)
                call.snapshots[folder] = after[folder]
                edits = list(self._own(call, folder, done.edits))
                if edits or done.undone or done.commits:
                    work = record.work.setdefault(common_folder(folder), RepositoryWork())
                    has_news = True
                    work.add(edits, done.undone)
                    work.commits += done.commits
                for other in list(self._calls.values()):
                    if other.start.session != call.start.session:
                        other.other_sessions += ((folder, edit, bool(call.effects.written)) for edit in edits)
            if covers:
                record.cover(sorted(map(canonical, compared)), calls.call_number(call.start.call_id), call.is_job)
            if record.is_full:
                call.snapshots = {}  # This difference is lost, so the call must never count as recorded.
            elif has_news:
                record.save(record_files.record_path(call.home, call.start.session))

    def _own(self, call: _Call, folder: Path, edits: list[Edit]) -> Iterator[Edit]:
        """Of two calls that saw one change, the shorter has it for certain. A file tool has only its own file."""
        named = {canonical(path) for path in call.effects.written}
        other_sessions = defaultdict(list)
        for _, other_edit, is_sure in (found for found in call.other_sessions if found[0] == folder and not named):
            other_sessions[other_edit.file].append((other_edit.line_hashes, is_sure or call.is_job))
        for edit in (edit for edit in edits if not named or canonical(folder / edit.path) in named):
            line_hashes = edit.line_hashes.difference(
                *(theirs for theirs, is_sure in other_sessions[edit.file] if is_sure)
            )
            own = line_hashes.difference(*(theirs for theirs, _ in other_sessions[edit.file]))
            parts = edit.with_line_hashes(own), replace(edit, is_doubtful=True).with_line_hashes(line_hashes - own)
            yield from (part for part in parts if part.hashes)

    def _tidy_later(self) -> None:
        def tidy() -> None:
            while (left := self._used_at + _IDLE - time.monotonic()) > 0:
                time.sleep(left)
            self._affected.forget_files()

        self._used_at = time.monotonic()
        if self._tidying is None or self._tidying.is_done:
            self._tidying = Job("recorder-idle", tidy)
