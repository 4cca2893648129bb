"""The digest of a log that attribution needs: which files were written, and where commands ran when."""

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
from tray_app.system.files import fold_case

_JOB_STARTED = re.compile(r"background job ([\w-]+)")
_JOB_FINISHED = re.compile(rb'"text":"background job ([\w-]+) ')


# The start, end and number of each call, as packed doubles: a session has them by the hundred thousand.
Marks = bytearray
MARK = struct.Struct("3d")


class OpenCall(Struct, array_like=True, gc=False):
    effects: Effects
    number: int
    started_at: float
    in_background: bool = False


class Trace(Struct):
    """Calls that have ended, by what they concern. Files are kept by folder and name."""

    written: dict[str, dict[str, Marks]] = {}
    targets: dict[str, dict[str, Marks]] = {}
    runs: dict[str, Marks] = {}
    commits: dict[str, Marks] = {}
    lost: Marks = Marks()

    def add(self, call: OpenCall, ended_at: float) -> None:
        effects = call.effects
        mark = MARK.pack(call.started_at, ended_at, call.number)
        for paths, files in ((effects.written, self.written), (effects.targets, self.targets)):
            for folder, name in map(os.path.split, paths):
                files.setdefault(folder, {}).setdefault(fold_case(name), Marks()).extend(mark)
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
    foreground: Trace = field(default_factory=Trace)
    background: Trace = field(default_factory=Trace)
    numbers: list[int] = []  # of every call that can write
    directory: str | None = None
    shell_directory: str | None = None  # a persistent shell keeps its `cd`
    open: dict[str, OpenCall] = {}
    unanswered: set[str] = set()
    unapproved: dict[str, tuple[str, OpenCall]] = {}  # by approval
    jobs: dict[str, str | None] = {}  # those that have not settled, each with its call

    def _call(self, event: Event) -> None:
        call = log.decode_call(event.data)
        if not calls.may_write(call.name):
            return
        arguments = call.parsed_arguments()
        base = self.directory or (self.header and self.header.cwd) or ""
        effects = calls.effects_of_call(call.name, arguments, base, self.shell_directory)
        if call.name in calls.SHELLS and "description" not in arguments:
            self.shell_directory = effects.final_directory
        for detached in [key for key, other in self.open.items() if other.effects.detaches] if effects.kills else ():
            self._close(detached, event.time)
        if effects.can_write or arguments.get("run_in_background"):
            if call.id in self.open:  # some models reuse call ids
                key = f"{call.id}@{event.seq}"
                self.open[key] = self.open[call.id]
                self.jobs = {job: key if owner == call.id else owner for job, owner in self.jobs.items()}
            number = calls.call_number(call.id)
            self.numbers.append(number)
            self.open[call.id] = OpenCall(effects, number, event.time, calls.runs_on(call.name, arguments, effects))
            self.unanswered.add(call.id)

    def _close(self, call_id: str, time: float) -> None:
        call = self.open.pop(call_id, None)
        if call:
            (self.background if call.in_background else self.foreground).add(call, time)

    def _result(self, event: Event) -> None:
        if not self.unanswered:
            return
        result = log.decode_result(event)
        call = self.open.get(result.call_id) if result.call_id in self.unanswered else None
        self.unanswered.discard(result.call_id)
        if call is None or result.code == log.OUTCOME_UNKNOWN:
            return
        if result.code in log.NEVER_RAN or (call.effects.written and result.failed):
            del self.open[result.call_id]
        elif result.call_id in self.jobs.values():  # also a slow command that DSH moved to the background
            call.in_background = True
        elif call.in_background and not result.failed:
            if self.header and self.header.version < 4 and (job := _JOB_STARTED.search(result.text[:80])):
                self.jobs[job[1]] = result.call_id
        else:
            if call.effects.written and result.path:
                call.effects = calls.file_effects(absolute(result.path, call.effects.written[0]))
            self._close(result.call_id, event.time)

    def _approval(self, event: Event) -> None:
        """A call that waits for approval has written nothing yet."""
        approval = msgspec.json.decode(event.data, type=_Approval)
        if event.type == "approval/asked" and approval.call_id in self.open:
            self.unapproved[approval.id] = approval.call_id, self.open.pop(approval.call_id)
        elif approval.id in self.unapproved:
            self.open.update([self.unapproved.pop(approval.id)])

    def _job_registered(self, event: Event) -> None:
        job = msgspec.json.decode(event.data, type=_Job)
        self.jobs[job.job_id] = job.tool_call.call_id if job.tool_call else None

    def _job_settled(self, event: Event) -> None:
        job = msgspec.json.decode(event.data, type=_Job)
        self._settle(job.job_id, job.finished_at or event.time)

    def _job_notice(self, event: Event) -> None:
        """Before format 4, the only sign that a job ended is the notice that its agent gets."""
        if self.jobs and b'"plugin":"tool-jobs"' in (data := bytes(event.data)):
            for job_id in _JOB_FINISHED.findall(data):
                self._settle(job_id.decode(), event.time)

    def _settle(self, job_id: str, time: float) -> None:
        call_id = self.jobs.pop(job_id, None) or ""
        # The job of `server &` settles at once, and the server runs on.
        call = self.open.get(call_id)
        if call and call.in_background and not call.effects.detaches:
            self._close(call_id, time)

    def _moved(self, event: Event) -> None:
        self.directory = msgspec.json.decode(event.data, type=dict[str, Any]).get("cwd") or None

    def _end_of_seed(self, event: Event) -> None:
        """Without `inherited`, it marks that another host opened the session, so the earlier one has gone."""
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
        "agent/inbox/spliced": _job_notice,
        "working-directory/change": _moved,
        "session/end-seed": _end_of_seed,
    }
