"""The digest of a log that attribution needs: which files were written, and where commands ran when."""

import math
import os
import re
import struct
from collections.abc import Callable
from typing import Any, ClassVar

import msgspec
from msgspec import Struct, field

from tray_app.dsh import events as log
from tray_app.dsh.events import Digest, Event
from tray_app.dsh.tools import calls
from tray_app.dsh.tools.effects import Effects, absolute

_CREATED = "Created file\n</content>"
_STASH_DROPPED = re.compile(r"stash@\{\d+\}\W+([0-9a-f]{40,64})\b")
_JOB_STARTED = re.compile(r"background job ([\w-]+)")
_JOB_FINISHED = re.compile(rb'"text":"background job ([\w-]+) ')


# A mark is a call's start time, end time and number. They are packed, since a session can have 100,000 or more.
Marks = bytearray
MARK = struct.Struct("3d")
LONG_COMMAND_MS = 5000  # During a longer one, the user may well have saved a file by hand.


class OpenCall(Struct, array_like=True, gc=False):
    """A call that may still be writing."""

    effects: Effects
    number: int
    started_at: float
    in_background: bool = False
    ran_long: bool = False  # DSH moved it to the background, although the agent did not ask for that.
    has_created: bool = False


class Trace(Struct):
    """The calls that have ended, grouped by the paths that they concern. Files are keyed by folder, then by name."""

    written: dict[str, dict[str, Marks]] = {}
    created: dict[str, dict[str, Marks]] = {}  # those among them that were not there before
    targets: dict[str, dict[str, Marks]] = {}
    runs: dict[str, Marks] = {}
    commits: dict[str, Marks] = {}
    lost: Marks = Marks()

    def add(self, call: OpenCall, ended_at: float) -> None:
        effects = call.effects
        mark = MARK.pack(call.started_at, ended_at, call.number)
        created = effects.written if call.has_created else []
        for paths, files in ((effects.written, self.written), (created, self.created), (effects.targets, self.targets)):
            for folder, name in map(os.path.split, paths):
                files.setdefault(folder, {}).setdefault(name, Marks()).extend(mark)
        for places, marks in ((effects.places, self.runs), (effects.commits, self.commits)):
            for place in places:
                marks.setdefault(place, Marks()).extend(mark)
        if effects.is_lost:
            self.lost.extend(mark)


class _Approval(Struct, rename="camel"):
    id: str = ""
    call_id: str | None = None


class _JobCall(Struct, rename="camel"):
    call_id: str = ""


class _Job(Struct, rename="camel"):
    job_id: str = ""
    finished_at: float | None = None
    tool_call: _JobCall | None = None


class Activity(Digest):
    """When and where a session's tool calls may have written."""

    foreground: Trace = field(default_factory=Trace)
    background: Trace = field(default_factory=Trace)
    numbers: list[int] = []  # the number of every call that can write
    dropped_stashes: list[str] = []
    directory: str | None = None
    shell_directory: str | None = None  # a persistent shell keeps its `cd`
    open: dict[str, OpenCall] = {}
    unanswered: set[str] = set()
    unapproved: dict[str, tuple[str, OpenCall]] = {}  # calls that wait for approval, with their ids, by approval id
    jobs: dict[str, str | None] = {}  # the jobs that have not ended, each with its call's id

    @property
    def runs_a_long_command(self) -> bool:
        return any(call.ran_long for call in self.open.values())

    def ran_a_command_at(self, moment: float, longest_ms: float) -> bool:
        """Only the first `longest_ms` of a command count, since a server runs all day."""
        marks = b"".join([*self.foreground.runs.values(), *self.background.runs.values()])
        spans = [(began, ended) for began, ended, _ in MARK.iter_unpack(marks)]
        spans += [(call.started_at, math.inf) for call in self.open.values() if call.effects.places]
        return any(began <= moment <= min(ended, began + longest_ms) for began, ended in spans)

    def _call(self, event: Event) -> None:
        call = log.decode_call(event.data)
        if not calls.may_write(call.name):
            return
        arguments = call.parsed_arguments()
        initial_directory = self.header.cwd if self.header else None
        base = self.directory or initial_directory or ""
        effects = calls.effects_of_call(call.name, arguments, base, self.shell_directory)
        if call.name in calls.SHELLS and "description" not in arguments:  # Only the persistent shell has none.
            self.shell_directory = effects.final_directory
        if effects.kills:
            self._close_detached_calls(event.time)
        if effects.can_write or arguments.get("run_in_background"):
            if call.id in self.open:
                self._keep_under_new_id(call.id, f"{call.id}@{event.seq}")
            number = calls.call_number(call.id)
            self.numbers.append(number)
            in_background = calls.outlives_result(call.name, arguments, effects)
            self.open[call.id] = OpenCall(effects, number, started_at=event.time, in_background=in_background)
            self.unanswered.add(call.id)

    def _close_detached_calls(self, time: float) -> None:
        detached = [call_id for call_id, call in self.open.items() if call.effects.detaches]
        for call_id in detached:
            self._close(call_id, time)

    def _keep_under_new_id(self, call_id: str, new_id: str) -> None:
        """Some models reuse call ids, so the earlier call and its jobs need another one."""
        self.open[new_id] = self.open[call_id]
        self.jobs = {job: new_id if owner == call_id else owner for job, owner in self.jobs.items()}

    def _close(self, call_id: str, time: float) -> None:
        call = self.open.pop(call_id, None)
        if call:
            trace = self.background if call.in_background else self.foreground
            trace.add(call, time)

    def _result(self, event: Event) -> None:
        if not self.unanswered:
            return
        result = log.decode_result(event)
        call = self.open.get(result.call_id) if result.call_id in self.unanswered else None
        self.unanswered.discard(result.call_id)
        if call is None or result.code == log.OUTCOME_UNKNOWN:
            return
        if result.code in log.NEVER_RAN or (call.effects.writes_one_file and result.failed):
            del self.open[result.call_id]
        elif result.call_id in self.jobs.values():  # DSH also moves slow commands to the background.
            call.ran_long = not call.in_background
            call.in_background = True
        elif call.in_background and not result.failed:
            self._note_job_in_result(result)
        else:
            if call.effects.writes_one_file and result.path:
                call.effects = calls.file_effects(absolute(result.path, call.effects.written[0]))
            call.has_created = result.text.endswith(_CREATED)
            if call.effects.drops_stash:
                self.dropped_stashes += _STASH_DROPPED.findall(result.text)
            self._close(result.call_id, event.time)

    def _note_job_in_result(self, result: log.ToolResult) -> None:
        """Before format 4, only the text of a call's result says which job it started."""
        if self.header and self.header.version < 4:
            job = _JOB_STARTED.search(result.text[:80])
            if job:
                self.jobs[job[1]] = result.call_id

    def _approval(self, event: Event) -> None:
        """Sets a call aside while it waits for approval, since it has written nothing yet."""
        approval = msgspec.json.decode(event.data, type=_Approval)
        if event.type == "approval/asked" and approval.call_id in self.open:
            self.unapproved[approval.id] = approval.call_id, self.open.pop(approval.call_id)
        elif approval.id in self.unapproved:
            call_id, call = self.unapproved.pop(approval.id)
            self.open[call_id] = call

    def _job_registered(self, event: Event) -> None:
        job = msgspec.json.decode(event.data, type=_Job)
        self.jobs[job.job_id] = job.tool_call.call_id if job.tool_call else None

    def _job_settled(self, event: Event) -> None:
        job = msgspec.json.decode(event.data, type=_Job)
        self._end_job(job.job_id, job.finished_at or event.time)

    def _subagent(self, event: Event) -> None:
        """An external subagent counts as a job that may write anywhere in the session's folder."""
        child = log.external_subagent(event)
        if child and self.header:
            effects = Effects(places=[self.directory or self.header.cwd or ""])
            self.open[child] = OpenCall(effects, calls.call_number(child), event.time, in_background=True)
            self.jobs[child] = child

    def _job_notice(self, event: Event) -> None:
        """The only sign of a subagent's end is the notice that its agent gets. Before format 4, so it is for a job."""
        if not self.jobs:
            return
        for child in log.settled_subagents(event):
            self._end_job(child, event.time)
        data = bytes(event.data)
        if b'"plugin":"tool-jobs"' in data:
            for job_id in _JOB_FINISHED.findall(data):
                self._end_job(job_id.decode(), event.time)

    def _end_job(self, job_id: str, time: float) -> None:
        call_id = self.jobs.pop(job_id, None) or ""
        # The job of `server &` settles at once, and the server runs on.
        call = self.open.get(call_id)
        if call and call.in_background and not call.effects.detaches:
            self._close(call_id, time)

    def _directory_changed(self, event: Event) -> None:
        self.directory = msgspec.json.decode(event.data, type=dict[str, Any]).get("cwd") or None

    def _end_of_seed(self, event: Event) -> None:
        """Handles the end of the events that a session was opened with.

        If they were not inherited, another host has opened the session. The earlier host has then gone, and its calls
        have ended.
        """
        if not self.forget_inherited(event, "directory"):
            for call_id in list(self.open):
                self._close(call_id, event.time)
            self.jobs.clear()
            self.unanswered.clear()

    handlers: ClassVar[dict[str, Callable[[Any, Event], None]]] = {
        **dict.fromkeys(("tool/call", *log.NESTED_STARTS), _call),
        **dict.fromkeys(("tool/result", *log.NESTED_RESULTS), _result),
        **dict.fromkeys(("approval/asked", "approval/decided"), _approval),
        "job/registered": _job_registered,
        "job/settled": _job_settled,
        "subagent/catalog": _subagent,
        "agent/inbox/spliced": _job_notice,
        **dict.fromkeys(("working-directory/change", "workspace-root/change"), _directory_changed),
        "session/end-seed": _end_of_seed,
    }
