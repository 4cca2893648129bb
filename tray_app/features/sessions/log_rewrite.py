"""The least change that makes DSH accept a log. Conversation text passes through unread."""

import contextlib
import io
import itertools
import json
import uuid
from typing import Any

from msgspec import Struct

from tray_app.dsh import frames
from tray_app.dsh.events import Digest, dig
from tray_app.dsh.profile.release import Release
from tray_app.dsh.reopening import is_converted, is_foreign
from tray_app.dsh.soundness import convertible, width
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg, plural

_MAX_GAP = 1_000_000


class LogRow(Struct, eq=False):
    event: dict[str, Any]
    line: bytes | None = None  # as it was written, for as long as the event is unchanged

    @property
    def seq(self) -> int:
        return int(self.event.get("seq", self.event.get("seq0", -1)))

    @property
    def end(self) -> int:
        return self.seq + (width(self.event.get("data")) if "seq0" in self.event else 1)

    @property
    def type(self) -> str:
        return str(self.event.get("type"))

    def changed(self) -> Any:
        self.line = None
        return self.event["data"]

    def written(self) -> bytes:
        return (self.line or json.dumps(self.event, separators=(",", ":")).encode()) + b"\n"


def _parsed(line: bytes) -> LogRow | None:
    with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
        row = LogRow(json.loads(line), line)
        if row.seq >= 0 and "data" in row.event:
            return row
    return None


def _one_writer(rows: list[LogRow], keeps_later: bool) -> list[LogRow]:
    kept: list[LogRow] = []
    for row in rows:
        while keeps_later and kept and kept[-1].end > row.seq:
            kept.pop()
        if not kept or kept[-1].end <= row.seq:
            kept.append(row)
    return kept


class LogRewrite:
    def __init__(self, content: bytes, is_packed: bool, release: Release) -> None:
        text = b"".join(map(bytes, frames.new_lines(io.BytesIO(content), frames.Cursor(), is_packed)))
        self.header, *lines = [line for line in text.split(b"\n") if line] or [b""]
        digest = Digest()
        digest.feed(self.header)
        self.version = digest.header.version if digest.header else 0
        self.release = release
        self.is_packed = is_packed
        self.rows = list(filter(None, map(_parsed, lines)))
        self.changes: list[Message] = []
        self._say(
            plural("{n} line that is no event is left out.", "{n} lines that are no events are left out."),
            len(lines) - len(self.rows),
        )
        self._end_fork()
        self._drop_half_turn()
        self._fill_gaps()
        self._quiet_foreign_events()
        self._identify()

    def _say(self, text: Message, count: int) -> None:
        if count:
            self.changes.append(text.filled(count))

    def _leave_out(self, kept: list[LogRow], text: Message) -> None:
        messages = [
            sum(row.type in ("user/message", "assistant/message") for row in rows) for rows in (self.rows, kept)
        ]
        self._say(text.filled(messages=messages[0] - messages[1]), len(self.rows) - len(kept))
        self.rows = kept

    def _end_fork(self) -> None:
        ways = [_one_writer(self.rows, keeps_later) for keeps_later in (True, False)]
        kept = max(ways, key=lambda rows: (sum(row.type.endswith("/message") for row in rows), len(rows)))
        text = plural(
            "{n} event of the other host is left out (messages among them: {messages}).",
            "{n} events of the other host are left out (messages among them: {messages}).",
        )
        self._leave_out(kept, text)

    def _drop_half_turn(self) -> None:
        first = next((at for at, row in enumerate(self.rows) if row.type in ("turn/start", "turn/end")), None)
        if first is not None and self.rows[first].type == "turn/end" and self.rows[0].seq:
            text = plural(
                "{n} event of a turn that has lost its start is left out (messages among them: {messages}).",
                "{n} events of a turn that has lost its start are left out (messages among them: {messages}).",
            )
            self._leave_out(self.rows[first + 1 :], text)

    def _placeholder(self) -> dict[str, Any]:
        if self.version < 3:
            return {"type": "feedback/record", "data": {"text": "An event was removed here."}}
        return {"type": "closeout/gap", "data": {}, "ignorable": True}

    def _fill_gaps(self) -> None:
        """With empty turns for those that are lost, since DSH counts them."""
        starts = [row for row in self.rows if row.type == "turn/start"]
        filled = list[LogRow]()
        turn = 0
        is_in_turn = False
        count = 0
        for row in self.rows:
            missing = range(filled[-1].end if filled else 0, row.seq)
            if missing:
                count = count + len(missing)
                if count > _MAX_GAP:
                    raise Refused(msg("more than {count} events are missing", count=_MAX_GAP))
                upcoming = next((dig(it.event, "data", "turn") for it in starts if it.seq >= row.seq), None)
                lost = range(turn + 1, upcoming) if isinstance(upcoming, int) and not is_in_turn else ()
                ends: tuple[tuple[str, dict[str, Any]], ...] = (
                    ("turn/start", {}),
                    ("turn/end", {"reason": {"kind": "completed"}}),
                )
                turns = ({"type": kind, "data": {"turn": number, **more}} for number in lost for kind, more in ends)
                events = zip(missing, itertools.chain(turns, itertools.repeat(self._placeholder())), strict=False)
                time = row.event.get("time", row.event.get("time0"))
                filled += (LogRow({"type": event["type"], "seq": seq, "time": time, **event}) for seq, event in events)
            if row.type in ("turn/start", "turn/end"):
                turn = dig(row.event, "data", "turn") or turn
                is_in_turn = row.type == "turn/start"
            filled.append(row)
        self._say(
            plural("{n} missing event is replaced by an empty one.", "{n} missing events are replaced by empty ones."),
            count,
        )
        self.rows = filled

    def _quiet_foreign_events(self) -> None:
        foreign = [row for row in self.rows if is_foreign(row.type, self.version, self.release)]
        if is_converted(self.version, self.release):
            for row in foreign:
                row.event = {"type": "", "seq": row.seq, "time": row.event.get("time"), **self._placeholder()}
                row.line = None
            self._say(
                plural("{n} event of a plugin is left out.", "{n} events of a plugin are left out."), len(foreign)
            )
        else:
            foreign = [row for row in foreign if row.event.get("ignorable") is not True]
            for row in foreign:
                row.event["ignorable"] = True
                row.line = None
            self._say(
                plural(
                    "{n} event of a plugin is marked as one to pass over.",
                    "{n} events of a plugin are marked as ones to pass over.",
                ),
                len(foreign),
            )

    def _identify(self) -> None:
        calls = _CallIds()
        ids = 0
        sources = 0
        for row in (row for row in self.rows if isinstance(row.event["data"], dict)):
            data = row.event["data"]
            if row.type == "user/message" and not (data.get("id") and isinstance(data["id"], str)):
                row.changed()["id"] = str(uuid.uuid4())
                ids = ids + 1
            is_old_message = row.type == "user/message" and is_converted(self.version, self.release)
            if is_old_message and (source := convertible(data.get("source"))) != data.get("source"):
                row.changed()["source"] = source
                sources = sources + 1
            ids += calls.mend(row)
        self._say(plural("{n} missing id is filled in.", "{n} missing ids are filled in."), ids)
        self._say(
            plural(
                "{n} message loses what a plugin noted about its source.",
                "{n} messages lose what a plugin noted about their source.",
            ),
            sources,
        )

    def content(self) -> bytes:
        """With the header in a frame of its own."""
        import zstandard

        runs = [
            self.header + b"\n",
            *(b"".join(map(LogRow.written, self.rows[at : at + 100])) for at in range(0, len(self.rows), 100)),
        ]
        return b"".join(map(zstandard.ZstdCompressor(write_checksum=True).compress, runs) if self.is_packed else runs)


class _CallIds:
    """A reply announces each call, the call follows, and then its result. All three need the same id."""

    def __init__(self) -> None:
        self._announced: list[str] = []
        self._open: list[str] = []

    def mend(self, row: LogRow) -> int:
        data = row.event["data"]
        if row.type == "assistant/message":
            blocks = [block for block in dig(data, "message", "content") or () if dig(block, "type") == "tool-call"]
            nameless = [block for block in blocks if not block.get("id")]
            for block in nameless:
                block["id"] = f"call_{uuid.uuid4().hex[:12]}"
                row.line = None
            self._announced = [block["id"] for block in nameless]
            self._open = []
            return len(nameless)
        if row.type == "tool/call":
            if not data.get("callId") and self._announced:
                row.changed()["callId"] = self._announced.pop(0)
            self._open.append(data.get("callId"))
        elif row.type == "tool/result" and isinstance(message := data.get("message"), dict):
            holder = message["content"][0] if dig(message, "content", 0, "type") == "tool-result" else message
            call_id = dig(message, "source", "callId") or holder.get("toolCallId") or next(iter(self._open), None)
            self._open = [other for other in self._open if other != call_id]
            if call_id and not dig(message, "source", "callId"):
                row.changed()["message"]["source"] = {"kind": "tool", "callId": call_id}
                holder["toolCallId"] = call_id
                return 1
        return 0
