"""The digest of a log that attribution needs: which files were written, and where commands ran when."""

import re
from collections.abc import Callable
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from tray_app.dsh import events as log
from tray_app.dsh.events import Digest, Event
from tray_app.dsh.shell_commands import Effects, absolute, effects_of

_FILE_TOOLS = ("write", "edit", "str_replace_editor")
_SHELLS = ("bash", "pwsh", "terminal_send")
_OPAQUE = re.compile(r"run_code|subagent_(codex|claude\w*)")  # they can write without leaving a call in any log
_JOB_STARTED = re.compile(r"background job ([\w-]+)")
_JOB_FINISHED = re.compile(rb'"text":"background job ([\w-]+) ')


# A workspace has these by the hundred thousand. Tracked by the cycle collector, they would stall the tray.
class Write(Struct, array_like=True, gc=False):
    path: str
    started_at: float
    ended_at: float | None = None


class Run(Struct, array_like=True, gc=False):
    places: tuple[str, ...]
    targets: tuple[str, ...]
    started_at: float
    ended_at: float | None = None
    in_background: bool = False
    detaches: bool = False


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
    writes: dict[str, Write] = {}  # the last write to each path
    runs: list[Run] = []
    directory: str | None = None
    shell_directory: str | None = None  # a persistent shell keeps its `cd`
    open_writes: dict[str, Write] = {}
    unapproved: dict[str, tuple[str, Write]] = {}  # by approval, each with its call
    open_runs: dict[str, int] = {}
    jobs: dict[str, int | None] = {}  # those that have not settled, each with its run

    def _call(self, event: Event) -> None:
        call = log.decode_call(event.data)
        base = self.directory or (self.header and self.header.cwd) or ""
        if call.name in _FILE_TOOLS:
            arguments = call.parsed_arguments()
            path = arguments.get("file_path") or arguments.get("path")
            if isinstance(path, str) and "\0" not in path and arguments.get("command") != "view":
                self.open_writes[call.id] = Write(absolute(path, base), event.time)
        elif call.name in _SHELLS:
            self._shell(call, event.time, base)
        elif _OPAQUE.fullmatch(call.name):
            self._add_run(call.id, Effects([base]), event.time, False)

    def _shell(self, call: log.Call, time: float, base: str) -> None:
        arguments = call.parsed_arguments()
        command, workdir = str(arguments.get("command") or arguments.get("text") or ""), arguments.get("workdir")
        effects = effects_of(command, absolute(workdir, base) if isinstance(workdir, str) else base)
        if "description" not in arguments:  # only the one-shot shell asks for one
            carried = effects_of(command, self.shell_directory or base)
            self.shell_directory = carried.final_directory
            effects.places = list(dict.fromkeys(effects.places + carried.places))
            effects.targets = carried.targets
        background = bool(arguments.get("run_in_background")) or effects.detaches or call.name == "terminal_send"
        if background or not effects.only_reads:
            self._add_run(call.id, effects, time, background)

    def _add_run(self, call_id: str, effects: Effects, time: float, in_background: bool) -> None:
        self.open_runs[call_id] = len(self.runs)
        places, targets = tuple(effects.places), tuple(effects.targets)
        self.runs.append(Run(places, targets, time, None, in_background, effects.detaches))

    def _result(self, event: Event) -> None:
        if not (self.open_writes or self.open_runs):
            return
        result = log.decode_result(event)
        if write := self.open_writes.pop(result.call_id, None):
            if not result.failed or result.code == log.OUTCOME_UNKNOWN:
                path = absolute(result.path, write.path) if result.path else write.path
                self.writes[path] = Write(path, write.started_at, event.time)
        elif (position := self.open_runs.pop(result.call_id, None)) is not None:
            self._run_answered(position, result, event.time)

    def _run_answered(self, position: int, result: log.Result, time: float) -> None:
        run = self.runs[position]
        if result.code in log.NEVER_RAN:
            self.runs[position] = Run((), (), time, time)
        elif position in self.jobs.values():  # also a slow command that DSH moved to the background
            run.in_background = True
        elif run.in_background and not result.failed:
            if self.header and self.header.version < 4 and (job := _JOB_STARTED.search(result.text[:80])):
                self.jobs[job[1]] = position
        elif result.code != log.OUTCOME_UNKNOWN:
            run.ended_at = time

    def _approval(self, event: Event) -> None:
        """A write that waits for approval has written nothing yet."""
        approval = msgspec.json.decode(event.data, type=_Approval)
        if event.type == "approval/asked" and approval.call_id in self.open_writes:
            self.unapproved[approval.id] = approval.call_id, self.open_writes.pop(approval.call_id)
        elif approval.id in self.unapproved:
            self.open_writes.update([self.unapproved.pop(approval.id)])

    def _job_registered(self, event: Event) -> None:
        job = msgspec.json.decode(event.data, type=_Job)
        self.jobs[job.job_id] = self.open_runs.get(job.tool_call.call_id) if job.tool_call else None

    def _job_settled(self, event: Event) -> None:
        job = msgspec.json.decode(event.data, type=_Job)
        self._settle(job.job_id, job.finished_at or event.time)

    def _job_notice(self, event: Event) -> None:
        """Before format 4, the only sign that a job ended is the notice that its agent gets."""
        if self.jobs and b'"plugin":"tool-jobs"' in (data := bytes(event.data)):
            for job_id in _JOB_FINISHED.findall(data):
                self._settle(job_id.decode(), event.time)

    def _settle(self, job_id: str, time: float) -> None:
        if (position := self.jobs.pop(job_id, None)) is not None:
            run = self.runs[position]
            # The job of `server &` settles at once, and the server runs on.
            run.ended_at = None if run.detaches else time

    def _moved(self, event: Event) -> None:
        self.directory = msgspec.json.decode(event.data, type=dict[str, Any]).get("cwd") or None

    def _end_of_seed(self, event: Event) -> None:
        """Without `inherited`, it marks that another host opened the session, so the earlier one has gone."""
        if not self.forget_inherited(event, "directory"):
            for run in (run for run in self.runs if run.ended_at is None):
                run.ended_at = event.time
            self.jobs.clear()
            self.open_runs.clear()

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
