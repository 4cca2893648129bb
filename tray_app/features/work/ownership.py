"""Whose change is it? A session's file tools prove it; its shell commands do by place and time span."""

import functools
import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from tray_app.dsh.activity import Activity, Run, Write
from tray_app.engine.jobs import Job
from tray_app.features.work.scratch import File
from tray_app.model.text import Message, msg
from tray_app.system.files import canonical, fold_case, within

# File times come from a coarser clock than the log's.
SLACK_MS = 50
_FEW = 16
RIVALS_LIMIT = 120  # seconds; another session may have written on a mount that hangs


class Actor(Struct, frozen=True):
    activity: Activity
    is_subagent: bool
    open_until: Callable[[Run], float]  # when a command with no recorded end must have ended


@functools.cache
def _reason(is_subagent: bool, how: str) -> Message:
    who = msg("a subagent of this session") if is_subagent else msg("this session")
    return {
        "tool": msg("written with a file tool by {who}", who=who),
        "open": msg("changed after {who} started a command there that has no recorded end", who=who),
        "job": msg("changed while a background job of {who} ran there", who=who),
        "command": msg("changed while a shell command of {who} ran there", who=who),
    }[how]


class Spans:
    """Time spans, merged, each with the reason that it stands for."""

    def __init__(self, spans: Iterable[tuple[float, float, Message]]) -> None:
        self.starts: list[float] = []
        self.ends: list[float] = []
        self.reasons: list[Message] = []
        for start, end, reason in sorted(spans, key=lambda span: span[0]):
            if not self.ends or end > self.ends[-1]:
                self.starts.append(start)
                self.ends.append(end)
                self.reasons.append(reason)

    def at(self, time: float, precision: float = 0) -> Message | None:
        position = bisect_right(self.starts, time + precision) - 1
        return self.reasons[position] if position >= 0 and time <= self.ends[position] else None

    def touch(self, start: float, end: float) -> bool:
        return self.at(start, end - start) is not None

    def cover(self, start: float, end: float) -> Message | None:
        return self.at(end, start - end)


class Ownership:
    """With `since`, time alone decides: that is all there is without a readable session."""

    def __init__(
        self,
        actors: Iterable[Actor] = (),
        rivals: Callable[[], Iterable[Write]] = list,
        since: tuple[float, Message] | None = None,
    ) -> None:
        self.since = since
        self._real = functools.cache(canonical)
        self._rivals = rivals
        self.written: dict[str, tuple[float, Message]] = {}  # each path, and from when a change to it counts
        self.runs: list[tuple[list[str], tuple[float, float, Message]]] = []
        for actor in actors:
            for run in actor.activity.runs:
                how = "open" if run.ended_at is None else "job" if run.in_background else "command"
                start, reason = run.started_at - SLACK_MS, _reason(actor.is_subagent, how)
                span = start, (run.ended_at or actor.open_until(run)) + SLACK_MS, reason
                self.runs.append(([self._real(place) for place in run.places], span))
                for target in run.targets:
                    self.written.setdefault(self.place(target), (start, reason))
            by_tool = (0, _reason(actor.is_subagent, "tool"))
            for write in (*actor.activity.writes.values(), *actor.activity.open_writes.values()):
                self.written[self.place(write.path)] = self.written[self._real(write.path)] = by_tool

    @functools.cached_property
    def folders_written(self) -> set[str]:
        return set(map(os.path.dirname, self.written))

    def rival_wrote_in(self, folder: str) -> bool:
        return folder in self._rival_folders

    @functools.cached_property
    def _tracing_rivals(self) -> Job[dict[str, Write]]:
        return Job("rivals", lambda: {self.place(write.path): write for write in self._rivals()}, RIVALS_LIMIT)

    def _rival_writes(self) -> dict[str, Write]:
        return self._tracing_rivals.result()

    @functools.cached_property
    def _rival_folders(self) -> set[str]:
        return set(map(os.path.dirname, self._rival_writes()))

    def place(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self._real(folder), fold_case(name))

    def places(self) -> set[str]:
        return {place for places, _ in self.runs for place in places}

    def wrote_in(self, folder: str) -> bool:
        return any(within(path, folder) for path in self.written)

    def view(self, folder: os.PathLike[str]) -> "FolderView":
        return FolderView(self, canonical(os.fspath(folder)))

    def was_a_rivals(self, path: str, time: float) -> bool:
        write = self._rival_writes().get(path)
        return bool(write and write.started_at - SLACK_MS <= time <= (write.ended_at or 0) + SLACK_MS)


class FolderView:
    """Ownership within one repository or scratch folder. Paths are canonical."""

    def __init__(self, ownership: Ownership, folder: str) -> None:
        self.ownership, self.folder = ownership, folder
        window = [(ownership.since[0], float("inf"), ownership.since[1])] if ownership.since else []
        inside = [span for places, span in ownership.runs if any(within(place, folder) for place in places)]
        self._inside = Spans(inside + window)
        # A command in a folder above may have reached down, as `npm run format` does.
        self._above = Spans(span for places, span in ownership.runs if any(within(folder, place) for place in places))
        self._moves = Spans(inside)

    def why_file(self, path: str, modified: float, changed: float) -> Message | None:
        """`changed` also moves when a file is renamed or copied with its old date."""
        if (written := self.ownership.written.get(path)) and max(modified, changed) >= written[0]:
            return written[1]
        if reason := self._inside.at(modified) or self._moves.at(changed):
            return reason
        reason = self._above.at(modified) or self._above.at(changed)
        return None if reason is None or self.ownership.was_a_rivals(path, modified) else reason

    def owned(self, parent: str, files: list[File]) -> Iterator[tuple[list[File], Message | None]]:
        """Runs of files, each with its reason, or None if they are others'. Those from one span are decided at once."""
        times = [time * 1000 for column in list(zip(*files, strict=True))[:2] for time in (min(column), max(column))]
        if len(files) > 1 and parent not in self.ownership.folders_written:
            if not any(spans.touch(min(times), max(times)) for spans in (self._inside, self._above)):
                yield files, None
                return
            reason = self._inside.cover(*times[:2])
            if not reason and not self.ownership.rival_wrote_in(parent):
                reason = self._above.cover(*times[:2])
            if reason:
                yield files, reason
                return
            if len(files) > _FEW:
                files = sorted(files)
                yield from self.owned(parent, files[: len(files) // 2])
                yield from self.owned(parent, files[len(files) // 2 :])
                return
        for file in files:
            yield [file], self.why_file(os.path.join(parent, fold_case(file[3])), file[0] * 1000, file[1] * 1000)

    def why_event(self, time: float, precision: float = 0) -> Message | None:
        return self._inside.at(time, precision) or self._above.at(time, precision)


def hours_window(now: float, hours: float, was_asked_for: bool) -> tuple[float, Message]:
    shown = f"{hours:g}"
    if was_asked_for:
        reason = msg("changed in the last {hours} h", hours=shown)
    else:
        reason = msg("changed in the last {hours} h, and no session could be read to tell whose it is", hours=shown)
    return now - hours * 3_600_000, reason
