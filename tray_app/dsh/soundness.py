"""What DSH checks when it reopens a log, noted in the pass that reads it anyway."""

import contextlib
import itertools
import re
import sys
from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct, field

from tray_app.dsh.events import Event, dig

OLD_SOURCE_KINDS = re.compile(
    r"user|plugin|model|tool|agent-(instructions|message)|session-reference|team-message|goal|skill-(invocation|catalog)"
    r"|coordinator|subagent-(report|settled)|webhook"
)
_WATCHED = {"user/message", "tool/result", "turn/start", "turn/end"}


class Flaw(StrEnum):
    NEWER_FORMAT = "newer-format"
    SHARED_FRAME = "shared-frame"
    FORK = "fork"
    GAP = "gap"
    FOREIGN_EVENT = "foreign-event"
    NO_MESSAGE_ID = "no-message-id"
    NO_CALL_ID = "no-call-id"
    TURN_ORDER = "turn-order"
    OLD_SOURCE = "old-source"
    REPEATED_ID = "repeated-id"
    CALL_WITHOUT_RESULT = "call-without-result"
    RESULT_WITHOUT_CALL = "result-without-call"
    OPEN_STEP = "open-step"
    EVENT_ORDER = "event-order"


class _Source(Struct, gc=False):
    call_id: object = field(default=None, name="callId")


class _Message(Struct, gc=False):
    source: _Source | None = None


class _CheckedFields(Struct, gc=False):
    id: object = None
    turn: object = None
    message: _Message | None = None


_decode = msgspec.json.Decoder(_CheckedFields).decode


def convertible(source: Any) -> Any:
    """Returns a message's source in the form that DSH accepts when it converts a log from format 0."""
    if not isinstance(source, dict) or not OLD_SOURCE_KINDS.fullmatch(str(source.get("kind"))):
        return {"kind": "plugin", "plugin": str(dig(source, "kind") or "unknown")}
    kind = source["kind"]
    if kind not in ("plugin", "user"):
        return source
    allowed = {"kind", "rpcId", "clientTimeZone"} if kind == "user" else {"kind", "plugin", "form"}
    if source.get("form") == "notice":
        allowed.add("summary")
    elif source.get("form") == "snapshot":
        allowed.add("sections")
    if source.get("plugin") == "compact":
        allowed |= {"compactionId", "sourceCommandId"}
    return {key: value for key, value in source.items() if key in allowed}


def width(data: Any) -> int:
    """How many events a packed row stands for."""
    return len(dig(data, "dt") or ()) + 1


class Soundness(Struct):
    """The flaws that were found in a log so far, and the state that is needed to find more."""

    next_seq: int = 0
    flaws: set[Flaw] = set()
    out_of_step: Flaw | None = None  # a break in the numbering; DSH takes it for a cut-off end until a turn ends
    required_types: set[str] = set()  # the event types that occur without being marked ignorable
    turn: int = 0
    is_in_turn: bool = False
    message_ids: set[str] = set()  # Only the releases that write format 0 need them to be unique.

    def take(self, events: list[Event], types: list[str], version: int, skimmed: int = 0) -> None:
        """Checks these events. `skimmed` counts the rows between them that were left out and are numbered correctly."""
        if not self.required_types.issuperset(types):
            self.required_types.update(sys.intern(event.type) for event in events if event.ignorable is not True)
        if skimmed:
            self.next_seq += len(events) + skimmed
            # `compress` and `map` pick the watched events in C, which is much faster than a loop.
            for event in itertools.compress(events, map(_WATCHED.__contains__, types)):
                self._check_content(event, version)
            return
        for event in events:
            self._check_sequence(event)
            if event.type in _WATCHED:
                self._check_content(event, version)

    def _check_sequence(self, event: Event) -> None:
        seq = max(event.seq, event.seq0)
        if seq != self.next_seq and not self.out_of_step:
            self.out_of_step = Flaw.FORK if 0 <= seq < self.next_seq else Flaw.GAP
        self.next_seq = seq + (width(msgspec.json.decode(event.data)) if event.seq0 >= 0 else 1)

    def _check_content(self, event: Event, version: int) -> None:
        with contextlib.suppress(msgspec.ValidationError):
            data = _decode(event.data)
            if event.type == "user/message":
                self._check_user_message(event, data, version)
            elif event.type == "tool/result":
                if data.message and not (data.message.source and data.message.source.call_id):
                    self.flaws.add(Flaw.NO_CALL_ID)
            else:
                self._check_turn(data, version, is_start=event.type == "turn/start")

    def _check_user_message(self, event: Event, data: _CheckedFields, version: int) -> None:
        if version > 0 and not (data.id and isinstance(data.id, str)):
            self.flaws.add(Flaw.NO_MESSAGE_ID)
        if version == 0 and isinstance(data.id, str):
            if data.id in self.message_ids:
                self.flaws.add(Flaw.REPEATED_ID)
            self.message_ids.add(data.id)
        if version == 0:
            source = dig(msgspec.json.decode(event.data), "source")
            if source is not None and convertible(source) != source:
                self.flaws.add(Flaw.OLD_SOURCE)

    def _check_turn(self, data: _CheckedFields, version: int, is_start: bool) -> None:
        if is_start:
            self.turn += 1
        is_in_order = is_start != self.is_in_turn and data.turn in (self.turn, None)
        if version > 3 and not is_in_order and not self.out_of_step:
            self.flaws.add(Flaw.TURN_ORDER)
        self.is_in_turn = is_start
        if self.out_of_step and not is_start:
            self.flaws.add(self.out_of_step)
