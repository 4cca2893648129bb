"""Makes the smallest change to a log that lets DSH accept it. The text of the conversation passes through unread."""

import bisect
import contextlib
import io
import itertools
import json
import uuid
from collections.abc import Iterator, Set
from typing import Any

from tray_app.dsh import frames
from tray_app.dsh.events import Digest, dig
from tray_app.dsh.pictures import Picture, Pictures, picture_blocks
from tray_app.dsh.profile.release import Release
from tray_app.dsh.reopening import is_converted, is_foreign
from tray_app.dsh.soundness import convertible
from tray_app.features.sessions.log_rows import LogRow
from tray_app.features.sessions.step_repair import StepRepair
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg, plural

_MAX_GAP = 1_000_000  # the most missing events that are filled in
_ROWS_PER_FRAME = 100
_TURN_BOUNDARIES = ("turn/start", "turn/end")


def _parse_row(line: bytes) -> LogRow | None:
    """Returns the row for a line, or None if the line is not an event."""
    with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
        row = LogRow(json.loads(line), line)
        if row.seq >= 0 and "data" in row.event:
            return row
    return None


def _without_overlaps(rows: list[LogRow], keeps_later: bool) -> list[LogRow]:
    """Where rows have the same sequence numbers, keeps either those written later or those written first."""
    kept: list[LogRow] = []
    for row in rows:
        while keeps_later and kept and kept[-1].end > row.seq:
            kept.pop()
        if not kept or kept[-1].end <= row.seq:
            kept.append(row)
    return kept


def _count_messages(rows: list[LogRow]) -> int:
    return sum(row.type in ("user/message", "assistant/message") for row in rows)


def _completeness(rows: list[LogRow]) -> tuple[int, int]:
    """Ranks a version of a log, first by its number of messages and then by its number of rows."""
    return sum(row.type.endswith("/message") for row in rows), len(rows)


def _lost_turns(turn_starts: list[LogRow], last_turn: int, next_seq: int) -> range:
    """Returns the numbers of the turns between `last_turn` and the first turn that starts at `next_seq` or later."""
    for start in turn_starts:
        if start.seq >= next_seq:
            next_turn = dig(start.event, "data", "turn")
            return range(last_turn + 1, next_turn) if isinstance(next_turn, int) else range(0)
    return range(0)


def _empty_turns(numbers: range) -> Iterator[dict[str, Any]]:
    for number in numbers:
        yield {"type": "turn/start", "data": {"turn": number}}
        yield {"type": "turn/end", "data": {"turn": number, "reason": {"kind": "completed"}}}


class LogRewrite:
    """Repairs a log in memory. `changes` describes what was changed, and `content()` returns the repaired log."""

    def __init__(self, original: bytes, is_compressed: bool, release: Release, keeps_lesser: bool = False) -> None:
        """Of a log with two writers it keeps the version with more messages, or with `keeps_lesser` the other."""
        text = b"".join(map(bytes, frames.new_lines(io.BytesIO(original), frames.Cursor(), is_compressed)))
        all_lines = [line for line in text.split(b"\n") if line]
        self.header = all_lines[0] if all_lines else b""
        lines = all_lines[1:]
        digest = Digest()
        digest.feed(self.header)
        self.version = digest.header.version if digest.header else 0
        self.release = release
        self.is_compressed = is_compressed
        self.rows = [row for row in map(_parse_row, lines) if row]
        self.changes: list[Message] = []
        self._report_change(
            plural("{n} line that is not an event is left out.", "{n} lines that are not events are left out."),
            len(lines) - len(self.rows),
        )
        self.is_forked = False
        self._resolve_fork(keeps_lesser)
        self._drop_half_turn()
        self._fill_gaps()
        self._neutralise_plugin_events()
        self._repair_ids_and_sources()
        if release.log_format == 0:
            self._renew_repeated_ids()
        if self.version == 4 and not release.is_newer:
            self._complete_steps()

    def _report_change(self, text: Message, count: int) -> None:
        """Adds a line to `changes`, unless the count is zero."""
        if count:
            self.changes.append(text.filled(count))

    def _leave_out(self, kept: list[LogRow], text: Message) -> None:
        """Replaces the rows with `kept`, and reports how many events and messages are left out."""
        lost_messages = _count_messages(self.rows) - _count_messages(kept)
        self._report_change(text.filled(messages=lost_messages), len(self.rows) - len(kept))
        self.rows = kept

    def _resolve_fork(self, keeps_lesser: bool) -> None:
        """Where two hosts wrote to the log at once, keeps the events of one."""
        later = _without_overlaps(self.rows, keeps_later=True)
        earlier = _without_overlaps(self.rows, keeps_later=False)
        self.is_forked = later != earlier
        fuller, lesser = sorted((later, earlier), key=_completeness, reverse=True)
        kept = lesser if keeps_lesser else fuller
        text = plural(
            "{n} event of the other DSH is left out (messages among them: {messages}).",
            "{n} events of the other DSH are left out (messages among them: {messages}).",
        )
        self._leave_out(kept, text)

    def _drop_half_turn(self) -> None:
        """If the log has lost its beginning in the middle of a turn, leaves out the rest of that turn."""
        first = next((index for index, row in enumerate(self.rows) if row.type in _TURN_BOUNDARIES), None)
        if first is not None and self.rows[first].type == "turn/end" and self.rows[0].seq:
            text = plural(
                "{n} event of a turn that has lost its start is left out (messages among them: {messages}).",
                "{n} events of a turn that has lost its start are left out (messages among them: {messages}).",
            )
            self._leave_out(self.rows[first + 1 :], text)

    def _placeholder(self) -> dict[str, Any]:
        """Returns an event that has no effect, and that DSH accepts in a log of this version."""
        if self.version < 3:
            return {"type": "feedback/record", "data": {"text": "An event was removed here."}}
        return {"type": "closeout/gap", "data": {}, "ignorable": True}

    def _filler_rows(self, missing: range, lost_turns: range, next_row: LogRow) -> Iterator[LogRow]:
        """Yields a row for each missing sequence number: first the lost turns, and then placeholders."""
        events = itertools.chain(_empty_turns(lost_turns), itertools.repeat(self._placeholder()))
        time = next_row.event.get("time", next_row.event.get("time0"))
        for seq, event in zip(missing, events, strict=False):
            yield LogRow({"type": event["type"], "seq": seq, "time": time, **event})

    def _fill_gaps(self) -> None:
        """Fills the gaps in the sequence numbers. Each lost turn becomes an empty one, since DSH counts turns."""
        turn_starts = [row for row in self.rows if row.type == "turn/start"]
        filled = list[LogRow]()
        turn = 0
        is_in_turn = False
        count = 0
        for row in self.rows:
            expected_seq = filled[-1].end if filled else 0
            missing = range(expected_seq, row.seq)
            if missing:
                count += len(missing)
                if count > _MAX_GAP:
                    raise Refused(msg("more than {count} events are missing", count=_MAX_GAP))
                lost_turns = range(0) if is_in_turn else _lost_turns(turn_starts, turn, row.seq)
                filled += self._filler_rows(missing, lost_turns, row)
            if row.type in _TURN_BOUNDARIES:
                turn = dig(row.event, "data", "turn") or turn
                is_in_turn = row.type == "turn/start"
            filled.append(row)
        text = plural(
            "{n} missing event is replaced by an empty one.", "{n} missing events are replaced by empty ones."
        )
        self._report_change(text, count)
        self.rows = filled

    def _neutralise_plugin_events(self) -> None:
        """Marks the events of plugins as ignorable. In a log that DSH will convert, it replaces them instead."""
        foreign = [row for row in self.rows if is_foreign(row.type, self.version, self.release)]
        if is_converted(self.version, self.release):
            for row in foreign:
                row.event = {"type": "", "seq": row.seq, "time": row.event.get("time"), **self._placeholder()}
                row.line = None
            self._report_change(
                plural("{n} event of a plugin is left out.", "{n} events of a plugin are left out."), len(foreign)
            )
        else:
            foreign = [row for row in foreign if row.event.get("ignorable") is not True]
            for row in foreign:
                row.event["ignorable"] = True
                row.line = None
            self._report_change(
                plural(
                    "{n} event of a plugin is marked so that DSH skips it.",
                    "{n} events of a plugin are marked so that DSH skips them.",
                ),
                len(foreign),
            )

    def _repair_ids_and_sources(self) -> None:
        """Fills in the missing ids of messages and tool calls, and removes what DSH cannot convert from sources."""
        call_ids = _CallIds()
        filled_ids = 0
        changed_sources = 0
        for row in self.rows:
            if not isinstance(row.event["data"], dict):
                continue
            if row.type == "user/message":
                filled_ids += _fill_message_id(row)
                if is_converted(self.version, self.release):
                    changed_sources += _make_source_convertible(row)
            filled_ids += call_ids.fill_in(row)
        self._report_change(plural("{n} missing id is filled in.", "{n} missing ids are filled in."), filled_ids)
        text = plural(
            "{n} message loses what a plugin noted about its source.",
            "{n} messages lose what a plugin noted about their source.",
        )
        self._report_change(text, changed_sources)

    def _renew_repeated_ids(self) -> None:
        seen = set()
        count = 0
        for row in self.rows:
            message_id = dig(row.event, "data", "id") if row.type == "user/message" else None
            if isinstance(message_id, str):
                if message_id in seen:
                    row.edit_data()["id"] = str(uuid.uuid4())
                    count += 1
                seen.add(message_id)
        self._report_change(plural("{n} message gets a new id.", "{n} messages get new ids."), count)

    def _complete_steps(self) -> None:
        repair = StepRepair(self.rows, self._placeholder())
        self.rows = repair.rows
        text = plural(
            "{n} tool call gets a result that says that its outcome is unknown.",
            "{n} tool calls get a result that says that their outcome is unknown.",
        )
        self._report_change(text, repair.added_results)
        text = plural("{n} result without a tool call is left out.", "{n} results without a tool call are left out.")
        self._report_change(text, repair.dropped_results)
        self._report_change(plural("{n} open step is ended.", "{n} open steps are ended."), repair.ended_steps)

    def select_preset(self, preset: str) -> None:
        """Appends the event with which DSH itself changes a session's preset."""
        last = self.rows[-1] if self.rows else LogRow({"time": 0})
        event = {"type": "agent-preset/selected", "seq": last.end, "time": last.event.get("time", 0)}
        self.rows.append(LogRow({**event, "data": {"agentPreset": preset}}))
        self.changes.append(msg("The session continues with the preset {name}.", name=preset))

    def _shift_offloads(self, removed: dict[int, list[int]]) -> None:
        """An offload names a picture by its position among those of its message, so it must follow a removal."""
        for row in self.rows:
            for target in row.event["data"]["targets"] if row.type == "image/offload" else ():
                positions = removed.get(target["seq"])
                if positions:
                    target["imageIndexes"] = [
                        index - bisect.bisect(positions, index) for index in target["imageIndexes"]
                    ]
                    row.line = None

    def leave_out_pictures(self, lost: Set[Picture]) -> None:
        """Replaces each lost picture by a note, wherever DSH would still send it."""
        sent = Pictures()
        for row in self.rows if lost else ():
            sent.take(row.to_bytes())
        removed = {
            seq: [index for index, picture in enumerate(pictures) if picture in lost]
            for seq, pictures in sent.by_message.items()
        }
        for row in self.rows:
            for index, block in enumerate(list(picture_blocks(row.event["data"]))):
                if index in removed.get(row.seq, ()):
                    block.clear()
                    block.update(type="text", text="[A picture was here. It is no longer available.]")
                    row.line = None
        self._shift_offloads(removed)
        count = sum(map(len, removed.values()))
        text = plural("{n} picture is replaced by a short note.", "{n} pictures are replaced by a short note.")
        self._report_change(text, count)

    def content(self) -> bytes:
        """Returns the repaired log. If it is compressed, the header has a frame of its own."""
        import zstandard

        chunks = [self.header + b"\n"]
        for start in range(0, len(self.rows), _ROWS_PER_FRAME):
            chunks.append(b"".join(row.to_bytes() for row in self.rows[start : start + _ROWS_PER_FRAME]))
        if not self.is_compressed:
            return b"".join(chunks)
        compressor = zstandard.ZstdCompressor(write_checksum=True)
        return b"".join(compressor.compress(chunk) for chunk in chunks)


def _fill_message_id(row: LogRow) -> bool:
    """Gives a message an id if it has no valid one. Returns whether it did."""
    message_id = row.event["data"].get("id")
    if message_id and isinstance(message_id, str):
        return False
    row.edit_data()["id"] = str(uuid.uuid4())
    return True


def _make_source_convertible(row: LogRow) -> bool:
    """Reduces a message's source to what DSH can convert. Returns whether that changed it."""
    source = row.event["data"].get("source")
    reduced = convertible(source)
    if reduced == source:
        return False
    row.edit_data()["source"] = reduced
    return True


class _CallIds:
    """Fills in the missing ids of tool calls.

    A reply announces each call, the call follows, and then its result. All three need the same id.
    """

    def __init__(self) -> None:
        self._announced: list[str] = []  # new ids from the last reply, whose calls have not come yet
        self._open: list[str] = []  # the ids of calls whose results have not come yet

    def fill_in(self, row: LogRow) -> int:
        """Takes the next row of the log, and returns how many ids to report as filled in."""
        if row.type == "assistant/message":
            return self._fill_in_reply(row)
        if row.type == "tool/result":
            return self._fill_in_result(row)
        if row.type == "tool/call":
            self._fill_in_call(row)
        return 0

    def _fill_in_reply(self, row: LogRow) -> int:
        blocks = dig(row.event["data"], "message", "content") or ()
        without_id = [block for block in blocks if dig(block, "type") == "tool-call" and not block.get("id")]
        for block in without_id:
            block["id"] = f"call_{uuid.uuid4().hex[:12]}"
            row.line = None
        self._announced = [block["id"] for block in without_id]
        self._open = []
        return len(without_id)

    def _fill_in_call(self, row: LogRow) -> None:
        data = row.event["data"]
        if not data.get("callId") and self._announced:
            row.edit_data()["callId"] = self._announced.pop(0)
        self._open.append(data.get("callId"))

    def _fill_in_result(self, row: LogRow) -> int:
        message = row.event["data"].get("message")
        if not isinstance(message, dict):
            return 0
        result = message["content"][0] if dig(message, "content", 0, "type") == "tool-result" else message
        source_id = dig(message, "source", "callId")
        call_id = source_id or result.get("toolCallId")
        if not call_id:
            call_id = self._open[0] if self._open else None
        self._open = [other for other in self._open if other != call_id]
        if source_id or not call_id:
            return 0
        row.edit_data()["message"]["source"] = {"kind": "tool", "callId": call_id}
        result["toolCallId"] = call_id
        return 1
