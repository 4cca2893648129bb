"""What a session's log says of where and when it wrote. Paths are canonical."""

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
from tray_app.dsh.tools.effects import expanded
from tray_app.features.attribution.other_sessions import OtherSessions
from tray_app.features.attribution.scratch import File
from tray_app.features.attribution.spans import Spans
from tray_app.features.recording import WorkRecord
from tray_app.git.discovery import repository_around
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical, entries, fold_case, within

_FEW = 16


class Actor(Struct, frozen=True):
    """A session, or one of its subagents."""

    activity: Activity
    is_subagent: bool = False
    record: WorkRecord = WorkRecord()


@functools.cache
def _reason(is_subagent: bool, how: str) -> Message:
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
    how: str

    def recorded(self, worktree: str | None, as_job: bool) -> set[int]:
        return self.actor.record.covered(worktree, self.actor.activity.numbers, as_job)


def _parts(actor: Actor) -> Iterator[_CallGroup]:
    unended = Trace()
    booted = psutil.boot_time() * 1000
    for call in actor.activity.open.values():  # no command outlives the machine's restart
        unended.add(call, booted if call.started_at < booted - 2000 else math.inf)
    yield _CallGroup(actor, actor.activity.foreground, "command")
    yield _CallGroup(actor, actor.activity.background, "job")
    yield _CallGroup(actor, unended, "open")


def _links_among(folder: str, names: Set[str]) -> list[str]:
    """For many names, listing the folder once is quicker than asking about each."""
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
    part: _CallGroup
    reason: Message


class CommandRuns(Struct, frozen=True):
    spans: Spans
    reason: Message
    is_job: bool = False
    only_commits: bool = False


class Ownership:
    """With `since`, time alone decides too: that is all there is without a readable session."""

    def __init__(
        self,
        actors: Sequence[Actor] = (),
        other_sessions: OtherSessions | None = None,
        ids: Set[str] = frozenset(),
        since: tuple[float, Message] | None = None,
    ) -> None:
        self.actors = actors
        self.other_sessions = other_sessions
        self.ids = ids
        self.since = since
        self._real = functools.cache(canonical)
        self.around = functools.cache(lambda place: str(repository_around(Path(place)) or ""))
        self.parts = [part for actor in actors for part in _parts(actor)]
        self.named: dict[str, list[NamedFiles]] = {}
        self.places: list[tuple[str, Marks, _CallGroup, bool]] = []  # the last says that it only made commits there
        for part in self.parts:
            self._name(part, part.trace.written, "tool")
            self._name(part, part.trace.targets, part.how)
            for only_commits, places in ((False, part.trace.runs), (True, part.trace.commits)):
                for place, marks in places.items():
                    self.places += ((self._real(path), marks, part, only_commits) for path in expanded(place))

    def _name(self, part: _CallGroup, files: dict[str, dict[str, Marks]], how: str) -> None:
        reason = _reason(part.actor.is_subagent, how)
        for folder, names in files.items():
            self.named.setdefault(self._real(folder), []).append(NamedFiles(names, part, reason))
            for name in _links_among(folder, names.keys()):
                real, target = os.path.split(self._real(os.path.join(folder, name)))
                self.named.setdefault(real, []).append(NamedFiles({target: names[name]}, part, reason))

    @property
    def has_written(self) -> bool:
        return bool(self.named or self.places or self.since)

    def paths(self) -> Iterator[str]:
        return (os.path.join(folder, name) for folder, found in self.named.items() for it in found for name in it.names)

    def repositories(self) -> set[str]:
        folders = {*self.named, *(place for place, *_ in self.places)}
        recorded = (worktree for actor in self.actors for worktree in actor.record.worktrees)
        return {self.around(folder) for folder in (*folders, *recorded)} - {""}

    def wrote_in(self, folder: str) -> bool:
        return any(within(named, folder) for named in self.named)

    @property
    def is_lost(self) -> bool:
        return any(Spans([part.trace.lost], part.recorded(None, False)) for part in self.parts if part.trace.lost)


class FolderView:
    """Ownership within one repository or other folder. With `unrecorded`, only by calls that were not recorded."""

    def __init__(self, ownership: Ownership, folder: Path | str, unrecorded: bool = False) -> None:
        self.ownership = ownership
        self.folder = canonical(folder)
        self._left_out = {
            part: part.recorded(self.folder, part.how != "command") if unrecorded else set() for part in ownership.parts
        }

    @cached_property
    def ran(self) -> list[CommandRuns]:
        """A command in a folder above may have reached down, as `npm run format` does."""
        ownership = self.ownership
        grouped = defaultdict(list)
        for place, marks, part, only_commits in ownership.places:
            is_inside = within(place, self.folder) and ownership.around(place) in ("", ownership.around(self.folder))
            if is_inside or (within(self.folder, place) and not only_commits):
                grouped[part, only_commits].append(marks)
        found = [
            CommandRuns(
                Spans(marks, self._left_out[part]),
                _reason(part.actor.is_subagent, part.how),
                part.how != "command",
                commits,
            )
            for (part, commits), marks in grouped.items()
        ]
        return sorted((ran for ran in found if ran.spans), key=lambda ran: ran.is_job)

    def spans(self, named: NamedFiles, name: str) -> Spans:
        return Spans([named.names[name]], self._left_out[named.part])

    def is_another_sessions(self, path: str, time: float, is_job: bool) -> bool:
        other_sessions = self.ownership.other_sessions
        return bool(
            other_sessions
            and (other_sessions.wrote(path, time, self.ownership.ids) or (is_job and other_sessions.ran(time, time)))
        )

    def why_then(self, path: str, *times: float) -> Message | None:
        """Going by when the file changed."""
        window = self.ownership.since
        if window and times[0] >= window[0]:
            return window[1]
        for ran in (ran for ran in self.ran if not ran.only_commits):
            if any(ran.spans.hold(time) and not self.is_another_sessions(path, time, ran.is_job) for time in times):
                return ran.reason
        return None

    def why_event(self, time: float, precision: float = 0) -> Message | None:
        window = self.ownership.since
        if window and time + precision >= window[0]:
            return window[1]
        return next((ran.reason for ran in self.ran if ran.spans.touch(time, time + precision)), None)

    def _why_named(self, path: str, time: float, is_itself: bool = True) -> Message | None:
        """It was written by name and has changed since, or a folder above it was, at that time."""
        folder, name = os.path.split(path)
        for named in (named for named in self.ownership.named.get(folder, ()) if name in named.names):
            spans = self.spans(named, name)
            if spans and (time >= spans.first if is_itself else spans.hold(time)):
                return named.reason
        return self._why_named(folder, time, False) if name and within(folder, self.folder) else None

    def why_file(self, path: str, modified: float, changed: float) -> Message | None:
        """`changed` also moves when a file is renamed or copied with its old date."""
        return self._why_named(path, max(modified, changed)) or self.why_then(path, modified, changed)

    def _has_names_for(self, folder: str) -> bool:
        above = (os.path.split(path) for path in map(str, (Path(folder), *Path(folder).parents)))
        named = self.ownership.named
        return folder in named or any(name in it.names for parent, name in above for it in named.get(parent, ()))

    def owned(self, parent: str, files: list[File]) -> Iterator[tuple[list[File], Message | None]]:
        """Runs of files, each with its reason, or None if they are others'. Those from one span are decided at once."""
        times = [time * 1000 for column in list(zip(*files, strict=True))[:2] for time in (min(column), max(column))]
        if len(files) > 1 and not self._has_names_for(parent):
            other_sessions = self.ownership.other_sessions
            runs = [ran for ran in self.ran if not ran.only_commits]
            if not self.ownership.since and not any(ran.spans.touch(min(times), max(times)) for ran in runs):
                yield files, None
                return
            whole = next((ran for ran in runs if ran.spans.cover(*times[:2])), None)
            if whole and not (
                other_sessions
                and (other_sessions.wrote_in(parent, times[0]) or (whole.is_job and other_sessions.ran(*times[:2])))
            ):
                yield files, whole.reason
                return
            if len(files) > _FEW:
                files = sorted(files)
                yield from self.owned(parent, files[: len(files) // 2])
                yield from self.owned(parent, files[len(files) // 2 :])
                return
        for file in files:
            yield [file], self.why_file(os.path.join(parent, fold_case(file[3])), file[0] * 1000, file[1] * 1000)


def hours_window(now: float, hours: float, was_asked_for: bool) -> tuple[float, Message]:
    shown = f"{hours:g}"
    if was_asked_for:
        reason = msg("changed in the last {hours} h", hours=shown)
    else:
        reason = msg("changed in the last {hours} h, and no session could be read to tell whose it is", hours=shown)
    return now - hours * 3_600_000, reason
