"""How the events of a log must relate to each other for DSH 0.2 to reopen it.

Steps lie inside turns and are numbered from 1. A reply announces its tool calls, and each needs its result before the
step ends. Commands, nested calls and compactions come in pairs. A title refers to earlier prompts.
"""

import contextlib
import re
import zlib

import msgspec
from msgspec import Struct, field

from tray_app.dsh.events import dig, without_lone_surrogates
from tray_app.dsh.soundness import Flaw

_STARTED = -1
_IN_A_STEP = {"system/message", "developer/message", "assistant/attempt"}
_IN_A_TURN = {"request/header", "request/context", "tool/ptc-dispatch-start", "tool/ptc-dispatch"}
# Most rows say all that matters here in their first hundred bytes. Matching those is much faster than decoding a row.
_ROW_START = re.compile(
    rb'{"type":"(?:job/|session-log-deepseek/|agent/inbox/'
    rb'|(step/start|step/end|tool/result)","seq":\d+,"time":\d+,"data":{"turn":(\d+),"step":(\d+)'
    rb'(?:}|(?:,"message":{(?:"role":"tool",)?"source":{"kind":"tool")?,"callId":"([\w:.-]+)"))'
).match


class _Block(Struct, gc=False):
    type: str = ""
    id: object = None
    name: object = None
    arguments: object = None


class _Source(Struct, rename="camel", gc=False):
    kind: object = None
    call_id: object = None


class _Message(Struct, gc=False):
    content: list[_Block] = []
    source: _Source | None = None


class _Data(Struct, rename="camel", gc=False):
    turn: object = None
    step: object = None
    call_id: object = None
    sub_call_id: object = None
    command_id: object = None
    name: object = None
    arguments: object = None
    error: object = None
    message: _Message | None = None
    message_seqs: list[int] = []
    source: _Source | None = None


class _Row(Struct, rename="camel", gc=False):
    type: str
    seq: int = -1
    surface_op: object = "append"
    data: _Data = field(default_factory=_Data)


_decode_row = msgspec.json.Decoder(_Row).decode


def _decode(line: bytes) -> _Row | None:
    """Returns None for an event of another shape, such as a plugin's. Lines that are no JSON are reported elsewhere."""
    try:
        return _decode_row(line)
    except (ValueError, RecursionError):
        with contextlib.suppress(ValueError, RecursionError):
            return _decode_row(without_lone_surrogates(line))
    return None


def _checksum(call: _Block | _Data) -> int:
    """Stands for a call's name and arguments, which must not be stored."""
    return zlib.crc32(f"{call.name} {call.arguments}".encode(errors="replace"))


class Relations(Struct):
    """The broken relations that were found in a log so far, and what is open at its end."""

    flaws: set[Flaw] = set()
    has_steps: bool = False
    turn: int | None = None  # the open turn
    step: int | None = None  # the open step
    next_step: int = 1
    calls: dict[str, int] = {}  # the announced calls without a result, each with its checksum or with _STARTED
    nested_calls: set[str] = set()
    commands: set[str] = set()
    prompts: set[int] = set()  # the sequence numbers of the user's own messages
    is_compacting: bool = False
    # A turn began or ended inside the open compaction. DSH only accepts that if it abandons the compaction later.
    is_compaction_crossed: bool = False

    @property
    def all_flaws(self) -> set[Flaw]:
        return self.flaws | {Flaw.EVENT_ORDER} if self.is_compaction_crossed else self.flaws

    def take(self, lines: list[bytes]) -> None:
        for line in lines:
            start = _ROW_START(line)
            if start and (start.lastindex is None or self._take_usual(*start.groups())):
                continue
            row = _decode(line)
            if row is None:
                continue
            if row.type == "assistant/message":  # These two come in every step, so they are tested first.
                self._take_reply(row.data)
            elif row.type == "tool/call":
                self._take_call(row.data)
            else:
                self._take_row(row)

    def _take_usual(self, kind: bytes, turn: bytes, step: bytes, call_id: bytes | None) -> bool:
        """Takes a row that is just what was expected. It returns False for any other, and then changes nothing."""
        if int(turn) != self.turn:
            return False
        if kind == b"step/start":
            if self.step is not None or int(step) != self.next_step:
                return False
            self._start_step()
            return True
        if int(step) != self.step:
            return False
        if kind == b"step/end":
            self._end_step()
            return True
        name = (call_id or b"").decode()
        if self.calls.get(name) == _STARTED:
            del self.calls[name]
            return True
        return False

    def _require(self, is_met: bool, flaw: Flaw = Flaw.EVENT_ORDER) -> None:
        if not is_met:
            self.flaws.add(flaw)

    def _start_step(self) -> None:
        self.has_steps = True
        self.step = self.next_step

    def _end_step(self) -> None:
        if self.calls:
            self.flaws.add(Flaw.CALL_WITHOUT_RESULT)
            self.calls = {}
        self.step = None
        self.next_step += 1

    def _is_in_open_step(self, data: _Data) -> bool:
        return self.step is not None and data.step == self.step and data.turn == self.turn

    def _take_row(self, row: _Row) -> None:
        if row.type in _IN_A_STEP:
            self._require(self._is_in_open_step(row.data))
        elif row.type in _IN_A_TURN:
            self._require(self.turn is not None)
        family = row.type.partition("/")[0]
        if family in ("turn", "step"):
            self._take_boundary(row)
        elif family == "tool":
            self._take_tool_event(row)
        else:
            self._take_other(row)

    def _take_boundary(self, row: _Row) -> None:
        data = row.data
        if row.type.startswith("turn/") and self.is_compacting:
            self.is_compaction_crossed = True
        if row.type == "turn/start":
            self.turn = data.turn if isinstance(data.turn, int) else 0
            self.next_step = 1
            self.calls = {}
        elif row.type == "turn/end":
            if self.step is not None:
                self.flaws.add(Flaw.OPEN_STEP)
                self._end_step()
            self.turn = None
        elif row.type == "step/start":
            self._require(self.step is None, Flaw.OPEN_STEP)
            if self.step is not None:
                self._end_step()
            self._require((data.turn, data.step) == (self.turn, self.next_step))
            self._start_step()
        elif row.type == "step/end":
            self._require(self._is_in_open_step(data))
            self._end_step()

    def _take_reply(self, data: _Data) -> None:
        self._require(self._is_in_open_step(data))
        for block in data.message.content if data.message else ():
            if block.type == "tool-call":
                call_id = str(block.id)
                self._require(call_id not in self.calls)
                self.calls[call_id] = _checksum(block)

    def _take_call(self, data: _Data) -> None:
        call_id = str(data.call_id)
        self._require(self._is_in_open_step(data) and self.calls.get(call_id) == _checksum(data))
        self.calls[call_id] = _STARTED

    def _take_tool_event(self, row: _Row) -> None:
        data = row.data
        message = data.message or _Message()
        if row.type == "tool/result" and row.surface_op == "append":  # Any other one replaces an earlier result.
            call_id = str(message.source.call_id if message.source else None)
            state = self.calls.pop(call_id, None)
            self._require(state is not None, Flaw.RESULT_WITHOUT_CALL)
            self._require(state in (None, _STARTED) or dig(data.error, "code") == "TOOL_NOT_STARTED")
        elif row.type == "tool/ptc-dispatch-start":
            self.nested_calls.add(str(data.sub_call_id))
        elif row.type == "tool/ptc-dispatch":
            self._require(str(data.sub_call_id) in self.nested_calls)
            self.nested_calls.discard(str(data.sub_call_id))

    def _take_other(self, row: _Row) -> None:
        data = row.data
        if row.type == "user/message" and data.source and data.source.kind == "user":
            self.prompts.add(row.seq)
        elif row.type == "session/title":
            self._require(self.prompts.issuperset(data.message_seqs))
        elif row.type == "command/run":
            self._require(str(data.command_id) not in self.commands)
            self.commands.add(str(data.command_id))
        elif row.type == "command/done":
            self._require(str(data.command_id) in self.commands)
        elif row.type == "compaction/start":
            self._require(not self.is_compacting)
            self.is_compacting = True
        elif row.type in ("compaction/summary", "compaction/end"):
            self._require(self.is_compacting and not self.is_compaction_crossed)
            self.is_compacting = row.type == "compaction/summary"
        elif row.type == "session/end-seed":
            self.is_compacting = False
            self.is_compaction_crossed = False
