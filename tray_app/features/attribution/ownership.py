"""Works out from a session's log where and when it wrote. All paths here are canonical."""

import functools
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from pathlib import Path

import psutil
from msgspec import Struct

from tray_app.dsh.activity import Activity, Marks, Trace
from tray_app.dsh.moved_folders import MovedFolders
from tray_app.dsh.tools.effects import expanded
from tray_app.features.attribution.other_sessions import OtherSessions
from tray_app.features.attribution.scratch import File
from tray_app.features.attribution.spans import Spans
from tray_app.features.recording import WorkRecord
from tray_app.git.discovery import repository_around
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical, entries, fold_case, within

_NOT_MOVED = MovedFolders()
_FEW = 16  # Up to this many files are handled one by one.


class TimeWindow(Struct, frozen=True):
    """Every change from `start` on counts as the session's, for the given reason."""

    start: float
    reason: Message


class Actor(Struct, frozen=True):
    """A session, or one of its subagents."""

    activity: Activity
    is_subagent: bool = False
    record: WorkRecord = WorkRecord()


@functools.cache
def _reason(is_subagent: bool, how: str) -> Message:
    """Returns the text that tells the user why a change counts. `how` is the kind of call that made it."""
    who = msg("a subagent of this session") if is_subagent else msg("this session")
    return {
        "tool": msg("written with a file tool by {who}", who=who),
        "open": msg("changed after {who} started a command there that has no recorded end", who=who),
        "job": msg("changed while a background job of {who} ran there", who=who),
        "command": msg("changed while a shell command of {who} ran there", who=who),
    }[how]


class _CallGroup(Struct, frozen=True, eq=False):
    """An actor's calls of one kind."""

    actor: Actor
    trace: Trace
    how: str  # "command", "job", or "open" for calls with no recorded end

    def recorded(self, worktree: str | None, as_job: bool) -> set[int]:
        """Returns the numbers of the actor's calls that the recorder covered."""
        return self.actor.record.covered(worktree, self.actor.activity.numbers, as_job)


class _Place(Struct, frozen=True):
    """A folder in which the calls of one group ran commands."""

    folder: str
    marks: Marks
    group: _CallGroup
    only_commits: bool  # The commands only made commits there.


def _call_groups(actor: Actor) -> Iterator[_CallGroup]:
    unended = Trace()
    booted_at = psutil.boot_time() * 1000
    for call in actor.activity.open.values():
        # No command outlives a restart of the machine.
        ended_at = booted_at if call.started_at < booted_at - 2000 else math.inf
        unended.add(call, ended_at)
    yield _CallGroup(actor, actor.activity.foreground, "command")
    yield _CallGroup(actor, actor.activity.background, "job")
    yield _CallGroup(actor, unended, "open")


def _links_among(folder: str, names: Set[str]) -> list[str]:
    """Returns the names that are symbolic links in `folder`.

    For many names, listing the folder once is quicker than asking about each.
    """
    if len(names) <= _FEW:
        return [name for name in names if os.path.islink(os.path.join(folder, name))]
    try:
        links = [fold_case(entry.name) for entry in entries(folder) if entry.is_symlink()]
    except OSError:
        return []
    return [name for name in links if name in names]


class NamedFiles(Struct, frozen=True):
    """The files of one folder that calls of one kind wrote by name."""

    names: dict[str, Marks]
    group: _CallGroup
    reason: Message


class CommandRuns(Struct, frozen=True):
    """The times at which commands of one kind ran in a folder."""

    spans: Spans
    reason: Message
    is_job: bool = False
    only_commits: bool = False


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
        moved: MovedFolders = _NOT_MOVED,
    ) -> None:
        self.actors = actors
        self.other_sessions = other_sessions
        self.ids = ids
        self.window = window
        self._canonical = functools.cache(lambda path: canonical(moved.new_place(path)))
        # This gives an empty string for a folder that is in no repository.
        self.repository_of = functools.cache(lambda folder: str(repository_around(Path(folder)) or ""))
        self.groups = [group for actor in actors for group in _call_groups(actor)]
        self.named: dict[str, list[NamedFiles]] = {}  # by folder
        self.places: list[_Place] = []
        for group in self.groups:
            self._add_named_files(group, group.trace.written, "tool")
            self._add_named_files(group, group.trace.targets, group.how)
            self._add_places(group, group.trace.runs, only_commits=False)
            self._add_places(group, group.trace.commits, only_commits=True)

    def _add_places(self, group: _CallGroup, places: dict[str, Marks], only_commits: bool) -> None:
        for place, marks in places.items():
            for path in expanded(place):
                self.places.append(_Place(self._canonical(path), marks, group, only_commits))

    def _add_named_files(self, group: _CallGroup, files: dict[str, dict[str, Marks]], how: str) -> None:
        """Adds the files, and also the target of each one that is a symbolic link."""
        reason = _reason(group.actor.is_subagent, how)
        for folder, names in files.items():
            self.named.setdefault(self._canonical(folder), []).append(NamedFiles(names, group, reason))
            for name in _links_among(folder, names.keys()):
                target_folder, target_name = os.path.split(self._canonical(os.path.join(folder, name)))
                self.named.setdefault(target_folder, []).append(NamedFiles({target_name: names[name]}, group, reason))

    @property
    def has_written(self) -> bool:
        return bool(self.named or self.places or self.window)

    def paths(self) -> Iterator[str]:
        """Yields the path of every file that was written by name."""
        for folder, groups in self.named.items():
            for named in groups:
                for name in named.names:
                    yield os.path.join(folder, name)

    def repositories(self) -> set[str]:
        """Returns the repositories in which the session wrote, ran a command or was recorded."""
        folders = {*self.named, *(place.folder for place in self.places)}
        for actor in self.actors:
            folders |= actor.record.worktrees
        return {self.repository_of(folder) for folder in folders} - {""}

    def wrote_in(self, folder: str) -> bool:
        return any(within(named, folder) for named in self.named)

    @property
    def last_lost_command(self) -> float | None:
        """When an unrecorded command last began in a folder that cannot be told from the log, if one did."""
        starts = []
        for group in self.groups:
            if group.trace.lost:
                starts += Spans([group.trace.lost], without=group.recorded(worktree=None, as_job=False)).starts[-1:]
        return max(starts, default=None)


class FolderView:
    """Answers whether, and why, a change in one repository or other folder counts as the session's.

    With `unrecorded`, only the calls that were not recorded are considered.
    """

    def __init__(self, ownership: Ownership, folder: Path | str, unrecorded: bool = False) -> None:
        self.ownership = ownership
        self.folder = canonical(folder)
        self._ignored_calls = {
            group: group.recorded(self.folder, as_job=group.how != "command") if unrecorded else set()
            for group in ownership.groups
        }

    def _is_reached_from(self, place: _Place) -> bool:
        """Whether commands in that place can have changed this folder.

        A command in a folder above may have reached down, as `npm run format` does.
        """
        repository_of = self.ownership.repository_of
        if within(place.folder, self.folder) and repository_of(place.folder) in ("", repository_of(self.folder)):
            return True
        return within(self.folder, place.folder) and not place.only_commits

    @cached_property
    def runs(self) -> list[CommandRuns]:
        """The commands that can have changed this folder, with those in the foreground first."""
        marks_by_kind = defaultdict(list)
        for place in self.ownership.places:
            if self._is_reached_from(place):
                marks_by_kind[place.group, place.only_commits].append(place.marks)
        all_runs = []
        for (group, only_commits), marks in marks_by_kind.items():
            spans = Spans(marks, without=self._ignored_calls[group])
            if spans:
                reason = _reason(group.actor.is_subagent, group.how)
                all_runs.append(CommandRuns(spans, reason, is_job=group.how != "command", only_commits=only_commits))
        return sorted(all_runs, key=lambda runs: runs.is_job)

    @cached_property
    def writing_runs(self) -> list[CommandRuns]:
        """The commands that can have changed files here, rather than only made commits."""
        return [runs for runs in self.runs if not runs.only_commits]

    @cached_property
    def named(self) -> dict[str, list[NamedFiles]]:
        """The files here that calls wrote by name, by their folder."""
        return {folder: groups for folder, groups in self.ownership.named.items() if within(folder, self.folder)}

    @cached_property
    def first_write(self) -> float:
        """The earliest time at which a call can have written here, or infinity."""
        all_named = (named for groups in self.named.values() for named in groups)
        all_spans = [Spans(named.names.values(), without=self._ignored_calls[named.group]) for named in all_named]
        all_spans += [runs.spans for runs in self.runs]
        starts = [spans.first for spans in all_spans if spans]
        if self.ownership.window:
            starts.append(self.ownership.window.start)
        return min(starts, default=math.inf)

    @property
    def period(self) -> tuple[float, float]:
        """The first and the last time at which the session can have changed a file here that it did not name."""
        if self.ownership.window:
            return -math.inf, math.inf
        spans = [runs.spans for runs in self.writing_runs]
        for groups in self.ownership.named.values():
            spans += filter(None, (Spans(named.names.values()) for named in groups))
        return min((span.first for span in spans), default=0), max((span.last for span in spans), default=0)

    def spans(self, named: NamedFiles, name: str) -> Spans:
        return Spans([named.names[name]], without=self._ignored_calls[named.group])

    def is_another_sessions(self, path: str, time: float, is_job: bool) -> bool:
        """Whether a change at that time belongs to another session.

        It does if that session wrote the file by name. If this session had only a background job running, any
        foreground command at that time is enough.
        """
        other_sessions = self.ownership.other_sessions
        if other_sessions is None:
            return False
        if other_sessions.wrote(path, time, self.ownership.ids):
            return True
        return is_job and other_sessions.ran(time, time)

    def reason_by_time(self, path: str, *times: float) -> Message | None:
        """Returns why a file counts, judging only by when it changed. The first of `times` is its mtime."""
        window = self.ownership.window
        if window and times[0] >= window.start:
            return window.reason
        for runs in self.writing_runs:
            for time in times:
                if runs.spans.contains(time) and not self.is_another_sessions(path, time, runs.is_job):
                    return runs.reason
        return None

    def has_written(self, path: str, *times: float) -> bool:
        """Whether a file changed while a call named it, or while a command ran. The first of `times` is its mtime."""
        folder, name = os.path.split(path)
        all_spans = [self.spans(named, name) for named in self.named.get(folder, ()) if name in named.names]
        is_named = any(spans.contains(time) for spans in all_spans for time in times)
        return is_named or bool(self.reason_by_time(path, *times))

    def reason_for_event(self, time: float, precision: float = 0) -> Message | None:
        """Returns why an event such as a commit counts. It happened at most `precision` ms after `time`."""
        window = self.ownership.window
        if window and time + precision >= window.start:
            return window.reason
        for runs in self.runs:
            if runs.spans.overlaps(time, time + precision):
                return runs.reason
        return None

    def _reason_by_name(self, path: str, time: float, is_parent: bool = False) -> Message | None:
        """Returns why a file that changed at `time` counts, judging by the names that calls gave.

        It counts if a call named it then or earlier, or if a call that named a folder above it was running then.
        """
        folder, name = os.path.split(path)
        for named in self.ownership.named.get(folder, ()):
            if name not in named.names:
                continue
            spans = self.spans(named, name)
            if not spans:
                continue
            is_match = spans.contains(time) if is_parent else time >= spans.first
            if is_match:
                return named.reason
        if name and within(folder, self.folder):
            return self._reason_by_name(folder, time, is_parent=True)
        return None

    def _reason_for_file(self, parent: str, file: File) -> Message | None:
        mtime, ctime, _, name = file
        path = os.path.join(parent, fold_case(name))
        modified = mtime * 1000
        changed = ctime * 1000  # This also moves when a file is renamed, or is copied with its old date.
        return self._reason_by_name(path, max(modified, changed)) or self.reason_by_time(path, modified, changed)

    def _has_names_for(self, folder: str) -> bool:
        """Whether a call named a file in this folder, the folder itself or a folder above it."""
        if folder in self.ownership.named:
            return True
        for path in (Path(folder), *Path(folder).parents):
            parent, name = os.path.split(path)
            if any(name in named.names for named in self.ownership.named.get(parent, ())):
                return True
        return False

    def _reason_for_period(self, parent: str, start: float, end: float) -> Message | None:
        """Returns a reason if one command ran for the whole period, and no other session can have written there."""
        covering = next((runs for runs in self.writing_runs if runs.spans.covers(start, end)), None)
        if covering is None:
            return None
        others = self.ownership.other_sessions
        if others and (others.wrote_in(parent, start) or (covering.is_job and others.ran(start, end))):
            return None
        return covering.reason

    def owned(self, parent: str, files: list[File]) -> Iterator[tuple[list[File], Message | None]]:
        """Yields the files of one folder in batches, each with the reason why it counts, or None if it does not.

        A folder can hold very many files, so those that changed during one command are decided together.
        """
        if len(files) > 1 and not self._has_names_for(parent):
            mtimes, ctimes, _, _ = zip(*files, strict=True)
            first_modified = min(mtimes) * 1000
            last_modified = max(mtimes) * 1000
            earliest = min(first_modified, min(ctimes) * 1000)
            latest = max(last_modified, max(ctimes) * 1000)
            did_command_run = any(runs.spans.overlaps(earliest, latest) for runs in self.writing_runs)
            if not self.ownership.window and not did_command_run:
                yield files, None
                return
            reason = self._reason_for_period(parent, first_modified, last_modified)
            if reason:
                yield files, reason
                return
            if len(files) > _FEW:
                files = sorted(files)
                middle = len(files) // 2
                yield from self.owned(parent, files[:middle])
                yield from self.owned(parent, files[middle:])
                return
        for file in files:
            yield [file], self._reason_for_file(parent, file)


def hours_window(now: float, hours: float, was_asked_for: bool) -> TimeWindow:
    shown = f"{hours:g}"
    if was_asked_for:
        reason = msg("changed in the last {hours} h", hours=shown)
    else:
        reason = msg("changed in the last {hours} h, and no session could be read to tell whose it is", hours=shown)
    return TimeWindow(now - hours * 3_600_000, reason)
