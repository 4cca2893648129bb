"""Works out from a session's log where and when it wrote. A *place* is a canonical path."""

import functools
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

import psutil
from msgspec import Struct

from tray_app.dsh.activity import LONG_COMMAND_MS, Activity, Marks, Trace
from tray_app.dsh.moved_folders import MovedFolders
from tray_app.dsh.tools.effects import expanded
from tray_app.features.attribution.other_sessions import OtherSessions
from tray_app.features.attribution.spans import Spans, Timeline
from tray_app.features.recording import WorkRecord
from tray_app.git.discovery import repository_around
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical, fold_case, within


class Paths:
    """Follows paths on the disk, each only once. The sessions that are checked together name the same folders."""

    def __init__(self, moved: MovedFolders) -> None:
        self.real = functools.cache(lambda path: os.path.realpath(moved.new_place(path)))
        # This gives an empty string for a folder that is in no repository.
        self.repository_of = functools.cache(lambda folder: str(repository_around(Path(folder)) or ""))


class TimeWindow(Struct, frozen=True):
    """Every change from `start` on counts as the session's, for the given reason."""

    start: float
    reason: Message


class Actor(Struct, frozen=True):
    """A session, or one of its subagents."""

    activity: Activity
    is_subagent: bool = False
    record: WorkRecord = WorkRecord()

    @property
    def name(self) -> Message:
        return msg("a subagent of this session") if self.is_subagent else msg("this session")


class _How(Enum):
    FILE_TOOL = auto()
    COMMAND = auto()
    JOB = auto()
    UNENDED = auto()


_REASONS = {
    _How.FILE_TOOL: msg("written with a file tool by {who}"),
    _How.COMMAND: msg("changed while a shell command of {who} ran there"),
    _How.JOB: msg("changed while a background job of {who} ran there"),
    _How.UNENDED: msg("changed after {who} started a command there that has no recorded end"),
}


class _CallGroup(Struct, frozen=True, eq=False):
    """An actor's calls of one kind."""

    actor: Actor
    how: _How
    only_commits: bool = False

    @property
    def is_job(self) -> bool:
        return self.how in (_How.JOB, _How.UNENDED)

    def recorded(self, worktree: str | None) -> set[int]:
        """Returns the numbers of the actor's calls that the recorder covered."""
        return self.actor.record.covered(worktree, self.actor.activity.numbers, self.is_job)


class Calls(Struct, frozen=True):
    """When calls of one kind named a file, or ran in a folder."""

    spans: Spans
    reason: Message
    is_job: bool
    only_commits: bool


def _traces(activity: Activity) -> dict[_How, Trace]:
    unended = Trace()
    booted_at = psutil.boot_time() * 1000 if activity.open else 0
    for call in activity.open.values():
        # No command outlives a restart of the machine.
        unended.add(call, booted_at if call.started_at < booted_at - 2000 else math.inf)
    return {_How.COMMAND: activity.foreground, _How.JOB: activity.background, _How.UNENDED: unended}


class Ownership:
    """The files that a session and its subagents wrote by name, and the folders in which they ran commands.

    With a `window`, a change also counts because of its time alone. Without a readable session, nothing else is known.
    """

    def __init__(
        self,
        actors: Sequence[Actor] = (),
        other_sessions: OtherSessions | None = None,
        ids: Set[str] = frozenset(),
        window: TimeWindow | None = None,
        paths: Paths | None = None,
    ) -> None:
        self.actors = actors
        self.other_sessions = other_sessions
        self.ids = ids
        self.window = window
        paths = paths or Paths(MovedFolders())
        self._real = paths.real
        self.repository_of = paths.repository_of
        self.named = defaultdict[str, dict[_CallGroup, list[Marks]]](dict)  # by place
        self.runs = defaultdict[str, dict[_CallGroup, list[Marks]]](dict)
        self.spelled: dict[str, str] = {}  # each named place, in the letter case that the call gave it
        self.written_by_file_tools: set[str] = set()
        self._lost: list[Spans] = []
        for actor in actors:
            file_tools = _CallGroup(actor, _How.FILE_TOOL)
            for how, trace in _traces(actor.activity).items():
                commands = _CallGroup(actor, how)
                self._add_named(file_tools, trace.written)
                self._add_named(commands, trace.targets)
                self._add_runs(commands, trace.runs)
                self._add_runs(_CallGroup(actor, how, only_commits=True), trace.commits)
                if trace.lost:
                    self._lost.append(Spans([trace.lost], _CallGroup(actor, _How.COMMAND).recorded(None)))

    def _add_runs(self, group: _CallGroup, folders: dict[str, Marks]) -> None:
        for pattern, marks in folders.items():
            for folder in expanded(pattern):
                self.runs[fold_case(self._real(folder))].setdefault(group, []).append(marks)

    def _add_named(self, group: _CallGroup, files: dict[str, dict[str, Marks]]) -> None:
        """Adds the files, and also the target of each one that is a symbolic link."""
        for folder, names in files.items():
            for name, marks in names.items():
                file = os.path.join(self._real(folder), name)
                for path in (file, os.path.realpath(file)) if os.path.islink(file) else (file,):
                    self.named[fold_case(path)].setdefault(group, []).append(marks)
                    self.spelled[fold_case(path)] = path
                    if group.how is _How.FILE_TOOL:
                        self.written_by_file_tools.add(path)

    def was_created_again(self, place: str) -> bool:
        """Whether a file tool found the file missing, although the session had written it before."""
        folder, name = os.path.split(self.spelled[place])
        created = Spans(actor.activity.foreground.created.get(folder, {}).get(name, Marks()) for actor in self.actors)
        written = Spans(marks for packed in self.named[place].values() for marks in packed) if created else None
        return bool(written and created.starts[-1] > written.starts[0])

    @property
    def has_written(self) -> bool:
        return bool(self.named or self.runs or self.window)

    def repositories(self) -> set[str]:
        """Returns the repositories in which the session wrote, ran a command or was recorded."""
        folders = {*map(os.path.dirname, self.named), *self.runs}
        folders.update(*(actor.record.worktrees for actor in self.actors))
        return set(map(self.repository_of, folders)) - {""}

    @property
    def last_lost_command(self) -> float:
        """When an unrecorded command last began in a folder that cannot be told from the log."""
        return max((spans.starts[-1] for spans in self._lost if spans), default=-math.inf)


class FolderView:
    """Answers whether, and why, a change in one repository or other folder counts as the session's.

    With `unrecorded`, only the calls that were not recorded are considered.
    """

    def __init__(self, ownership: Ownership, folder: Path | str, unrecorded: bool = False) -> None:
        self.ownership = ownership
        self.folder = canonical(folder)
        self._left_out: Callable[[_CallGroup], set[int]] = functools.cache(
            lambda group: group.recorded(self.folder) if unrecorded else set()
        )

    def _calls(self, marks: dict[_CallGroup, list[Marks]], longest: float = math.inf) -> list[Calls]:
        """Returns the calls with those in the foreground first."""
        found = []
        for group, packed in marks.items():
            spans = Spans(packed, self._left_out(group), longest)
            if spans:
                reason = _REASONS[group.how].filled(who=group.actor.name)
                found.append(Calls(spans, reason, group.is_job, group.only_commits))
        return sorted(found, key=lambda calls: calls.is_job)

    @cached_property
    def _run_marks(self) -> dict[_CallGroup, list[Marks]]:
        """The commands that can have changed this folder. One above it may have reached down, as a formatter does."""
        repository_of = self.ownership.repository_of
        marks = defaultdict[_CallGroup, list[Marks]](list)
        for place, groups in self.ownership.runs.items():
            is_inside = within(place, self.folder) and repository_of(place) in ("", repository_of(self.folder))
            for group, packed in groups.items():
                if is_inside or (within(self.folder, place) and not group.only_commits):
                    marks[group] += packed
        return marks

    @cached_property
    def runs(self) -> list[Calls]:
        return self._calls(self._run_marks)

    @cached_property
    def writing_runs(self) -> list[Calls]:
        return [calls for calls in self.runs if not calls.only_commits]

    @cached_property
    def _short_runs(self) -> list[Calls]:
        return [calls for calls in self._calls(self._run_marks, LONG_COMMAND_MS) if not calls.only_commits]

    @cached_property
    def named(self) -> dict[str, list[Calls]]:
        """The files and folders here that calls wrote by name, by their place."""
        places = (place for place in self.ownership.named if within(place, self.folder))
        return {place: calls for place in places if (calls := self._calls(self.ownership.named[place]))}

    @cached_property
    def first_write(self) -> float:
        """The earliest time at which a call can have written here, or infinity."""
        starts = [calls.spans.first for group in (self.runs, *self.named.values()) for calls in group]
        window = self.ownership.window
        return min([*starts, window.start if window else math.inf])

    def _is_another_sessions(self, path: str, time: float, is_job: bool) -> bool:
        """Whether another session wrote the file by name at that time. Beside a job, any command of it is enough."""
        others = self.ownership.other_sessions
        return bool(others and (others.wrote(path, time, self.ownership.ids) or (is_job and others.ran(time))))

    def changed_during_calls(self, files: Timeline[str]) -> Iterator[tuple[str, Calls]]:
        """Yields the files that changed while a command ran here, or while a call named them or a folder above."""
        for place, named in self.named.items():
            for calls in named if os.path.isdir(place) else ():
                yield from ((path, calls) for _, path in files.during(calls.spans) if within(fold_case(path), place))
        for calls in self.writing_runs:
            for time, path in files.during(calls.spans):
                if not self._is_another_sessions(path, time, calls.is_job):
                    yield path, calls

    def wrote_last(self, place: str, modified_at: float) -> bool:
        """Whether the file's present content is from a call that named it, or from a short command."""
        candidates = (*self.named.get(place, ()), *self._short_runs)
        return any(calls.spans.contains(modified_at) and not calls.is_job for calls in candidates)

    def reason_for_event(self, time: float) -> Message | None:
        """Returns why something that happened at that time, such as the start of a merge, is the session's."""
        window = self.ownership.window
        if window and time >= window.start:
            return window.reason
        return next((calls.reason for calls in self.runs if calls.spans.contains(time)), None)


def hours_window(now: float, hours: float, was_asked_for: bool) -> TimeWindow:
    shown = f"{hours:g}"
    if was_asked_for:
        reason = msg("changed in the last {hours} h", hours=shown)
    else:
        reason = msg("changed in the last {hours} h, and no session could be read to tell whose it is", hours=shown)
    return TimeWindow(now - hours * 3_600_000, reason)
