"""Compares repositories before and after each tool call, and adds the difference to the session's record.

If anything fails here, the call is left out of the record, and the check then infers what it did.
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
_IDLE = 60  # seconds without a call, after which the files held in memory are dropped


class ToolStart(Struct, rename="camel"):
    """The event that the companion sends before a tool call."""

    key: str
    session: str
    call_id: str
    tool: str
    cwd: str
    arguments: dict[str, Any]


class _ConcurrentEdit(Struct, frozen=True):
    """An edit that was recorded for another session while a call was running."""

    folder: Path
    edit: Edit
    is_certain: bool  # A file tool made it, so it surely belongs to that other session.


class _Call(Struct, eq=False):
    """A tool call that is being recorded."""

    start: ToolStart
    home: Path
    effects: Effects
    pids: set[int]  # the processes that existed before the call; empty for a file tool
    snapshots: dict[Path, RepositorySnapshot] = {}
    only: dict[Path, list[str]] = {}  # the files to compare in each repository; empty means all
    is_job: bool = False  # The call has returned, and what it started is still running.
    concurrent_edits: list[_ConcurrentEdit] = []

    def complete_snapshots(self, snapshots: dict[Path, RepositorySnapshot]) -> dict[Path, RepositorySnapshot]:
        """Returns those of this call's snapshots that show a whole repository."""
        return {folder: snapshot for folder, snapshot in snapshots.items() if not self.only[folder]}


def _path_in_repository(path: str, folder: Path) -> str:
    return os.path.relpath(os.path.realpath(path), folder).replace(os.sep, "/")


def _edits_of_call(call: _Call, folder: Path, edits: list[Edit]) -> Iterator[Edit]:
    """Yields the part of `edits` that belongs to this call rather than to another session.

    A file tool gets only the edits of its own file. If two calls saw the same change, the shorter call gets it for
    certain. The longer call gets it as doubtful, unless it is a job or the shorter call was a file tool.
    """
    if call.effects.written:
        named = {canonical(path) for path in call.effects.written}
        edits = [edit for edit in edits if canonical(folder / edit.path) in named]
    concurrent_by_file = defaultdict(list)
    for concurrent in call.concurrent_edits:
        if concurrent.folder == folder and not call.effects.written:
            concurrent_by_file[concurrent.edit.file].append(concurrent)
    for edit in edits:
        possible_lines = certain_lines = edit.line_hashes
        for concurrent in concurrent_by_file[edit.file]:
            their_lines = concurrent.edit.line_hashes
            certain_lines -= their_lines
            if concurrent.is_certain or call.is_job:
                possible_lines -= their_lines
        if certain_lines:
            yield edit.with_line_hashes(certain_lines)
        doubtful_lines = possible_lines - certain_lines
        if doubtful_lines:
            yield replace(edit, is_doubtful=True).with_line_hashes(doubtful_lines)


class Recorder:
    """Records what tool calls change. `begin` is called before each call, and `end` or `drop` after it."""

    def __init__(self, table: ProcessTable) -> None:
        importlib.import_module("tray_app.git.command")  # The first call must not wait for GitPython's import.
        self._table = table
        self._affected = AffectedRepositories()
        self._calls: dict[str, _Call] = {}
        self._lock = threading.RLock()
        self._used_at = 0.0
        self._idle_job: Job[None] | None = None

    def begin(self, event: dict[str, Any], home: Path, deadline: float) -> bool:
        """Takes the snapshots from before a call. Returns whether `end` should be called for it."""
        start = msgspec.convert(event, ToolStart)
        effects = calls.effects_of_call(start.tool, start.arguments, start.cwd)
        if not (effects.can_write or effects.detaches):
            return False
        pids = set() if effects.written else set(psutil.pids())
        call = _Call(start=start, home=home, effects=effects, pids=pids)
        earlier = self._load_record(call).worktrees if effects.places else ()
        folders = self._affected.repositories(effects, start.cwd, earlier)
        followed = {folder for job in self._other_jobs(call) for folder in job.snapshots}
        for folder in folders:
            if folder in followed:  # The job needs a snapshot of the whole repository.
                call.only[folder] = []
            else:
                call.only[folder] = [_path_in_repository(path, folder) for path in effects.written]
        call.snapshots = self._affected.snapshots(call.only, deadline)
        self._calls[start.key] = call
        for job in self._other_jobs(call):  # What has changed up to now is the job's work, and not this call's.
            self._record_changes(job, call.complete_snapshots(call.snapshots))
        self._free_memory_when_idle()
        return True

    def drop(self, key: str) -> None:
        self._calls.pop(key, None)

    def end(self, key: str, deadline: float, release: Callable[[], None]) -> None:
        """Records what a call changed, and keeps following the call if it left a job running.

        `release` hands the tool's result on to DSH. It is called as soon as no later change can be mistaken for this
        call's.
        """
        call = self._calls.get(key)
        if call is None:
            return
        try:
            after = self._affected.snapshots({folder: call.only[folder] for folder in call.snapshots}, deadline)
            if time.monotonic() > deadline + _LATE:  # DSH has gone on, so these may show anyone's later changes.
                return
            if call.pids:
                self._report_suspects(call)
            call.snapshots = {folder: call.snapshots[folder] for folder in after}
            self._exclude_from_jobs(call, after)
            recording = Job("record", lambda: self._record_changes(call, after, covers=True))
            recording.wait(deadline - time.monotonic())
            release()
            recording.result()
            if call.snapshots and calls.outlives_result(call.start.tool, call.start.arguments, call.effects):
                self._follow(call)
        finally:
            self.drop(key)

    def _exclude_from_jobs(self, call: _Call, after: dict[Path, RepositorySnapshot]) -> None:
        """Moves the snapshots of running jobs forward, so that this call's changes do not count as theirs."""
        complete = call.complete_snapshots(after)
        for job in self._other_jobs(call):
            job.snapshots |= {folder: snapshot for folder, snapshot in complete.items() if folder in job.snapshots}

    def _report_suspects(self, call: _Call) -> None:
        """Tells the process table about unmarked daemons that this call has probably started."""
        guessed = started_since(call.pids, call.start.session, call.start.cwd).guessed
        if guessed:
            origin = Origin(str(call.home), call.start.session, is_guess=True)
            self._table.assign_origin({process.pid for process in guessed}, origin)

    def _follow(self, call: _Call) -> None:
        """Waits until all the processes that the call started have ended, and then records what they changed.

        A command sent to a terminal is not followed, since it cannot be told apart from the terminal.
        """
        if call.start.tool == "terminal_send" or not call.pids:
            return
        call.is_job = True
        time.sleep(_POLL)  # DSH may answer before the job's process exists.
        started = started_since(call.pids, call.start.session, call.start.cwd)
        running = started.marked + started.guessed
        last_seen_at = time.time()
        while True:
            running = [process for process in running if is_alive(process)]
            if not running:
                break
            last_seen_at = time.time()
            time.sleep(_POLL)
        after = self._affected.snapshots(dict.fromkeys(call.snapshots, ()), time.monotonic() + PATIENCE)
        if time.time() - last_seen_at < _POLL + PATIENCE + _LATE:  # Otherwise the tray was suspended meanwhile.
            self._record_changes(call, after, covers=True)

    def _other_jobs(self, call: _Call) -> list[_Call]:
        return [other for other in list(self._calls.values()) if other.is_job and other is not call]

    def _load_record(self, call: _Call) -> WorkRecord:
        return WorkRecord.load(record_files.record_path(call.home, call.start.session))

    def _record_changes(self, call: _Call, after: dict[Path, RepositorySnapshot], covers: bool = False) -> None:
        """Adds what changed since the call's snapshots to the record. With `covers`, the call is marked as recorded."""
        with self._lock:
            record = self._load_record(call)
            compared = [folder for folder in after if folder in call.snapshots]
            if record.is_full or not compared:
                return
            needs_saving = covers
            for folder in compared:
                changes = compare(call.snapshots[folder], after[folder], call.effects.uses_git)
                call.snapshots[folder] = after[folder]
                edits = list(_edits_of_call(call, folder, changes.edits))
                if edits or changes.undone or changes.commits:
                    work = record.work.setdefault(common_folder(folder), RepositoryWork())
                    work.add(edits, changes.undone)
                    work.commits += changes.commits
                    needs_saving = True
                self._tell_other_sessions(call, folder, edits)
            if covers:
                record.cover(sorted(map(canonical, compared)), calls.call_number(call.start.call_id), call.is_job)
            if record.is_full:
                call.snapshots = {}  # This difference is lost, so the call must never count as recorded.
            elif needs_saving:
                record.save(record_files.record_path(call.home, call.start.session))

    def _tell_other_sessions(self, call: _Call, folder: Path, edits: list[Edit]) -> None:
        """Passes the edits to the running calls of other sessions, whose snapshots will show them too."""
        is_certain = bool(call.effects.written)
        for other in list(self._calls.values()):
            if other.start.session != call.start.session:
                other.concurrent_edits += [_ConcurrentEdit(folder, edit, is_certain) for edit in edits]

    def _free_memory_when_idle(self) -> None:
        def wait_and_free() -> None:
            while True:
                seconds_left = self._used_at + _IDLE - time.monotonic()
                if seconds_left <= 0:
                    break
                time.sleep(seconds_left)
            self._affected.forget_files()

        self._used_at = time.monotonic()
        if self._idle_job is None or self._idle_job.is_done:
            self._idle_job = Job("recorder-idle", wait_and_free)
