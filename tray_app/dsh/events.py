"""The events of a session log, and the fold that every digest of a log is built on."""

import itertools
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import msgspec
from msgspec import Raw, Struct

from tray_app.dsh.frames import Damage, Damaged

NEWEST_FORMAT = 4
NESTED_STARTS = ("tool/ptc-dispatch-start", "tool/code-dispatch-start")
NESTED_RESULTS = ("tool/ptc-dispatch", "tool/code-dispatch")
NEVER_RAN = ("ABORTED_BEFORE_DISPATCH", "TOOL_NOT_STARTED", "UNKNOWN_TOOL")
OUTCOME_UNKNOWN = "TOOL_OUTCOME_UNKNOWN"  # written after a crash, with the time of the event before


class Header(Struct, frozen=True, rename="camel"):
    type: str
    id: str = ""
    version: int = 0
    created_at: float = 0
    cwd: str | None = None
    delegation_depth: int = 0
    parent_session: str | None = None
    origin: str | None = None
    seed_length: int = 0
    is_seeded: bool = False
    agent_preset: str | None = None

    @property
    def is_child(self) -> bool:
        """Whether this is a subagent's session. A fork by the user has a parent too, but is no child."""
        forked = self.is_seeded or self.seed_length > 0
        return self.origin == "subagent" or self.delegation_depth > 0 or (bool(self.parent_session) and not forked)


class Event(Struct, gc=False):
    type: str
    time: float = 0
    seq: int = -1
    data: Raw = Raw(b"{}")
    ignorable: object = False
    seq0: int = -1  # format 0 packs a run of events into one row


class Call(Struct, rename="camel", gc=False):
    name: str = ""
    call_id: str = ""
    sub_call_id: str = ""
    arguments: Raw = Raw(b"{}")

    @property
    def id(self) -> str:
        return self.sub_call_id or self.call_id

    def parsed_arguments(self) -> dict[str, Any]:
        """Returns the arguments, or {} if they are no JSON object. A model may have written anything."""
        try:
            value = msgspec.json.decode(self.arguments)
            if isinstance(value, str):
                value = msgspec.json.decode(without_lone_surrogates(value.encode()))
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}


decode_call = msgspec.json.Decoder(Call).decode


class ToolResult(Struct):
    """A tool's result, whichever format or kind of call it came from."""

    call_id: str
    failed: bool
    code: str
    text: str  # only ever matched against, never kept
    path: str | None


def dig(value: Any, *keys: str | int) -> Any:
    """Follows keys and indexes into nested JSON. Returns None if one of them is missing."""
    for key in keys:
        try:
            value = value[key]
        except (LookupError, TypeError):
            return None
    return value


def decode_result(event: Event) -> ToolResult:
    data = msgspec.json.decode(event.data)
    body = dig(data, "message") or data
    call_id = dig(data, "subCallId") or dig(body, "source", "callId") or dig(body, "toolCallId")
    if dig(body, "content", 0, "type") == "tool-result":
        body = body["content"][0]
    code = dig(data, "error", "code")
    text = dig(body, "content", 0, "text")
    path = dig(data, "meta", "path")
    failed = bool(dig(body, "isError") or code)
    return ToolResult(
        call_id=str(call_id),
        failed=failed,
        code=str(code or ""),
        text=str(text or ""),
        path=path if isinstance(path, str) else None,
    )


def external_subagent(event: Event) -> str | None:
    """Returns the id of a subagent such as Codex or Claude Code. It works in the session's folder, and has no log."""
    data = msgspec.json.decode(event.data)
    return str(dig(data, "childId")) if dig(data, "mode") == "external" else None


def settled_subagents(event: Event) -> list[str]:
    """Returns the subagents whose end is announced by this change to a session's inbox."""
    sources = (dig(message, "source") for message in dig(msgspec.json.decode(event.data), "inserted") or ())
    return [str(dig(source, "senderSessionId")) for source in sources if dig(source, "kind") == "subagent-settled"]


_decode_events = msgspec.json.Decoder(Event).decode_lines
_TYPE = operator.attrgetter("type")
_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|\\)", re.IGNORECASE)


def without_lone_surrogates(lines: bytes) -> bytes:
    """Makes JSON acceptable to strict readers. JavaScript writes half an emoji when it cuts a string there."""
    return _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], lines)


class Digest(Struct):
    """What is kept of a log. A subclass maps event types to the methods that take them in."""

    handlers: ClassVar[dict[str, Callable[[Any, Event], None]]] = {}

    header: Header | None = None
    header_shares_frame: bool = False

    def feed(self, lines: bytes | memoryview) -> None:
        """Takes in whole lines of the log, of which the very first is the header. Raises Damaged."""
        try:
            if self.header is None:
                header, _, lines = bytes(lines).partition(b"\n")
                self._take_header(header)
            try:
                events = _decode_events(lines)
            except msgspec.DecodeError:
                events = _decode_events(without_lone_surrogates(bytes(lines)))
            self.take(events, list(map(_TYPE, events)))
        except RecursionError:
            raise Damaged(Damage.NESTING) from None
        except ValueError:
            raise Damaged(Damage.LINE if self.header else Damage.HEADER) from None

    def observe(self, lines: memoryview) -> None:
        """Lets a subclass see every line as it was written, before `skim` and `feed` get it."""

    def skim(self, lines: memoryview) -> bytes | memoryview:
        """Lets a subclass take in routine lines in bulk, and returns the lines that still need `feed`.

        It is only given lines whose checksum was verified.
        """
        return lines

    def _take_header(self, line: bytes) -> None:
        header = msgspec.json.decode(without_lone_surrogates(line), type=Header)
        if header.type != "session":
            raise Damaged(Damage.HEADER)
        self.header = header

    def take(self, events: list[Event], types: list[str]) -> None:
        """Passes each event to its handler. `types` holds the type of each event, in the same order."""
        assert self.header
        handlers = self.handlers
        # `compress` and `map` skip the events without a handler in C, which is much faster than a loop.
        wanted: Iterator[Event] = itertools.compress(events, map(handlers.__contains__, types))
        seed_length = self.header.seed_length
        if seed_length:
            wanted = (event for event in wanted if event.seq >= seed_length or event.type == "session/title")
        for event in wanted:
            try:
                handlers[event.type](self, event)
            except msgspec.ValidationError:
                if self.header.version <= NEWEST_FORMAT:
                    raise

    def forget_inherited(self, event: Event, *kept: str) -> bool:
        """Resets all fields but `kept` if this event ends inherited events, and says whether it did.

        A fork starts with a copy of its parent's events, which are not its own work.
        """
        if dig(msgspec.json.decode(event.data), "inherited") is not True:
            return False
        blank = type(self)()
        for name in set(self.__struct_fields__) - {"header", "header_shares_frame", *kept}:
            setattr(self, name, getattr(blank, name))
        return True
