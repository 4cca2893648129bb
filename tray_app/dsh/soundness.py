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
    """A message's source as the conversion of format 0 accepts it."""
    if not isinstance(source, dict) or not OLD_SOURCE_KINDS.fullmatch(kind := str(source.get("kind"))):
        return {"kind": "plugin", "plugin": str(dig(source, "kind") or "unknown")}
    if kind not in ("plugin", "user"):
        return source
    allowed = {"kind", "rpcId", "clientTimeZone"} if kind == "user" else {"kind", "plugin", "form"}
    allowed |= {"notice": {"summary"}, "snapshot": {"sections"}}.get(str(source.get("form")), set())
    allowed |= {"compactionId", "sourceCommandId"} if source.get("plugin") == "compact" else set()
    return {key: value for key, value in source.items() if key in allowed}


def width(data: Any) -> int:
    """How many events a packed row stands for."""
    return len(dig(data, "dt") or ()) + 1


class Soundness(Struct):
    next_seq: int = 0
    flaws: set[Flaw] = set()
    out_of_step: Flaw | None = None  # which DSH takes for a torn tail until a turn ends after it
    required_types: set[str] = set()  # those that occur without being marked ignorable
    turn: int = 0
    is_in_turn: bool = False

    def take(self, events: list[Event], types: list[str], version: int, skimmed: int = 0) -> None:
        """`skimmed` rows lay between these, and are known to be in step with them."""
        if not self.required_types.issuperset(types):
            self.required_types.update(sys.intern(event.type) for event in events if event.ignorable is not True)
        if skimmed:
            self.next_seq += len(events) + skimmed
        for event in itertools.compress(events, map(_WATCHED.__contains__, types)) if skimmed else events:
            if not skimmed:
                self._count(event)
            if event.type in _WATCHED:
                with contextlib.suppress(msgspec.ValidationError):
                    self._look_at(event, version)

    def _count(self, event: Event) -> None:
        seq = max(event.seq, event.seq0)
        if seq != self.next_seq:
            self.out_of_step = self.out_of_step or (Flaw.FORK if 0 <= seq < self.next_seq else Flaw.GAP)
        self.next_seq = seq + (width(msgspec.json.decode(event.data)) if event.seq0 >= 0 else 1)

    def _look_at(self, event: Event, version: int) -> None:
        data = _decode(event.data)
        if event.type == "user/message":
            self._note(Flaw.NO_MESSAGE_ID, version > 0 and not (data.id and isinstance(data.id, str)))
            source = dig(msgspec.json.decode(event.data), "source") if version == 0 else None
            self._note(Flaw.OLD_SOURCE, source is not None and convertible(source) != source)
        elif event.type == "tool/result":
            self._note(Flaw.NO_CALL_ID, data.message and not (data.message.source and data.message.source.call_id))
        else:
            starts = event.type == "turn/start"
            self.turn += starts
            is_in_order = starts != self.is_in_turn and data.turn in (self.turn, None)
            self._note(Flaw.TURN_ORDER, version > 3 and not is_in_order and not self.out_of_step)
            self.is_in_turn = starts
            if self.out_of_step and not starts:
                self.flaws.add(self.out_of_step)

    def _note(self, flaw: Flaw, is_there: object) -> None:
        if is_there:
            self.flaws.add(flaw)
