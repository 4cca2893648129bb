"""Compares repositories before and after each tool call, and adds the difference to the session's record.

If anything fails here, the call is left out of the record, and the check then infers what it did.
"""

import os
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import psutil
from msgspec import Struct

from tray_app.dsh.activity import LONG_COMMAND_MS
from tray_app.dsh.process_table import Origin, ProcessTable
from tray_app.dsh.tools import calls
from tray_app.dsh.tools.effects import Effects
from tray_app.engine.jobs import Job, attempt
from tray_app.features.recording import record_files
from tray_app.features.recording.affected_repositories import PATIENCE, AffectedRepositories
from tray_app.features.recording.records import Author, Edit, WorkRecord
from tray_app.features.recording.snapshots import Snapshot, compare
from tray_app.features.recording.started_processes import started_since
from tray_app.git.folders import common_folder
from tray_app.system.files import canonical, within
from tray_app.system.processes import is_alive

_POLL = 0.25  # seconds between looks at what a call left running
_LATE = 0.15  # seconds past its deadline, after which DSH has gone on and a snapshot may show anything


class ToolStart(Struct, rename="camel"):
    """The event that the companion sends before a tool call."""

    key: str
    session: str
    call_id: str
    tool: str
    cwd: str
    arguments: dict[str, Any]


class _Call(Struct, eq=False):
    """A tool call that is being recorded."""

    start: ToolStart
    home: Path
    effects: Effects
    pids: set[int]  # the processes that existed before the call; empty for a file tool
    snapshots: dict[Path, Snapshot] = {}
    only: dict[Path, list[str]] = {}  # the files to compare in each repository; empty means all
    is_job: bool = False  # The call has returned, and what it started is still running.
    others_edits: list[Edit] = []  # what the file tools of other sessions wrote meanwhile

    @property
    def record_path(self) -> Path:
        return record_files.record_path(self.home, self.start.session)

    def author_of(self, before: Snapshot, after: Snapshot, path: str) -> Author:
        if self.is_job:
            return Author.DOUBT
        if self.effects.written or after.taken_at - before.taken_at < LONG_COMMAND_MS:
            return Author.AGENT
        file = canonical(after.status.dir / path)
        is_named = any(within(file, canonical(target)) for target in self.effects.targets)
        return Author.AGENT if is_named else Author.LONG_COMMAND


def _paths_in(folder: Path, files: list[str]) -> list[str]:
    return [os.path.relpath(os.path.realpath(file), folder).replace(os.sep, "/") for file in files]


class Recorder:
    """Records what tool calls change. `begin` is called before each call, and `end` or `drop` after it."""

    def __init__(self, table: ProcessTable) -> None:
        from tray_app.git.command import GitCommand

        # The first call must not wait for GitPython's import, or for git's version.
        attempt(lambda: GitCommand(Path.home(), PATIENCE * 5).require_supported_version(), None)
        self._table = table
        self._affected = AffectedRepositories()
        self._calls: dict[str, _Call] = {}
        self._lock = threading.Lock()

    def begin(self, event: dict[str, Any], home: Path, deadline: float) -> bool:
        """Takes the snapshots from before a call. Returns whether `end` should be called for it."""
        start = msgspec.convert(event, ToolStart)
        effects = calls.effects_of_call(start.tool, start.arguments, start.cwd)
        if not (effects.can_write or effects.detaches):
            return False
        call = _Call(start, home, effects, pids=set() if effects.written else set(psutil.pids()))
        earlier = WorkRecord.load(call.record_path).worktrees if effects.places else ()
        folders = self._affected.repositories(effects, start.cwd, earlier)
        call.only = {folder: _paths_in(folder, effects.written) for folder in folders}
        call.snapshots = self._affected.snapshots(call.only, deadline)
        if time.monotonic() > deadline + _LATE:
            return False
        self._calls[start.key] = call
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
            if time.monotonic() > deadline + _LATE:
                return
            if call.pids:
                self._report_suspects(call)
            recording = Job("record", lambda: self._record(call, after))
            recording.wait(deadline - time.monotonic())
            release()
            recording.result()
            call.snapshots = after
            if after and calls.outlives_result(call.start.tool, call.start.arguments, call.effects):
                self._follow(call)
        finally:
            self.drop(key)

    def _report_suspects(self, call: _Call) -> None:
        """Tells the process table about unmarked daemons that this call has probably started."""
        guessed = started_since(call.pids, call.start.session, call.start.cwd).guessed
        if guessed:
            origin = Origin(str(call.home), call.start.session, is_guess=True)
            self._table.assign_origin({process.pid for process in guessed}, origin)

    def _follow(self, call: _Call) -> None:
        """Waits until all the processes that the call started have ended, and then records what changed meanwhile.

        A command sent to a terminal is not followed, since it cannot be told apart from the terminal.
        """
        if call.start.tool == "terminal_send" or not call.pids:
            return
        call.is_job = True
        time.sleep(_POLL)  # DSH may answer before the job's process exists.
        started = started_since(call.pids, call.start.session, call.start.cwd)
        while any(map(is_alive, started.marked + started.guessed)):
            time.sleep(_POLL)
        self._record(call, self._affected.snapshots(dict.fromkeys(call.snapshots, ()), time.monotonic() + PATIENCE))

    def _record(self, call: _Call, after: dict[Path, Snapshot]) -> None:
        """Adds what changed since the call's snapshots to the record, and marks the call as recorded there."""
        with self._lock:
            record = WorkRecord.load(call.record_path)
            if record.is_full or not after:
                after.clear()  # A job whose start was not recorded must not count as recorded either.
                return
            for folder, snapshot in after.items():
                before = call.snapshots[folder]
                work = compare(before, snapshot, call.effects.uses_git, partial(call.author_of, before, snapshot))
                others = {(edit.worktree, edit.file, edit.after) for edit in call.others_edits}
                work.edits = [edit for edit in work.edits if (edit.worktree, edit.file, edit.after) not in others]
                record.add(common_folder(folder), work)
                if call.effects.written and not work.edits:
                    return  # Git does not show the file, now or under that name. So the log must speak for this call.
                if call.effects.written:
                    self._tell_other_sessions(call, work.edits, before)
            record.cover(sorted(map(canonical, after)), calls.call_number(call.start.call_id), call.is_job)
            record.save(call.record_path)

    def _tell_other_sessions(self, call: _Call, edits: list[Edit], before: Snapshot) -> None:
        """The running calls of other sessions will see these edits too, and have no part in a file that they left."""
        for other in list(self._calls.values()):
            theirs = other.snapshots.get(before.status.dir)
            if theirs and other.start.session != call.start.session:
                other.others_edits += [
                    edit
                    for edit in edits
                    if before.blobs.get(edit.path) == theirs.blobs.get(edit.path)
                    or any(earlier.after in edit.before for earlier in other.others_edits)
                ]
