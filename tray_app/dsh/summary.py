"""The digest of a log that every check needs: counts, times, the title, and what is still open."""

import io
import itertools
import re
import sys
import zlib
from collections.abc import Callable
from typing import Any, ClassVar

import msgspec
from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from tray_app.dsh import events as log
from tray_app.dsh import pictures
from tray_app.dsh.events import Digest, Event
from tray_app.dsh.relations import Relations
from tray_app.dsh.soundness import Soundness
from tray_app.model import secrets

_MAX_TITLE = 200
# These rows make up most of a log's bytes.
# A result only matters after a call that asks a question or starts a browser.
_BULK = (
    r'(?:step/(?:start|end)|job/(?:registered|settled)|session-log-deepseek/delivery-accepted|request/(?:header|context))"'
    r'|tool/result"[^{]*+{[^{]*+{[^{]*+{"kind":"tool","callId":"[^"]'
)
_IS_BULK = re.compile(f'{{"type":"(?:{_BULK})'.encode()).match
_SEQ = re.compile(rb'{"type":"[^"]*","seq":(\d+)').match
_IS_CALL = re.compile(b'{"type":"tool/call"').match
_IS_REPLY = re.compile(b'{"type":"assistant/message"').match
_IS_CALL_OR_REPLY = re.compile(b'{"type":"(?:tool/call|assistant/message)"').match
_MANAGER_NAMES = (b"tmux ", b"docker", b"podman", b"systemd-run")
_NEEDS_ORDER = (b"ask_user_question", b"browser_session", b"bsk_session", b"session/end-seed", *_MANAGER_NAMES)
_BROWSER_TOOLS = ("browser_session_start", "browser_session", "bsk_session")
_STARTS_IN_A_MANAGER = re.compile(
    r"\b(?:(tmux)\s[^\n;|&]*\b(?:new|neww|split|splitw|respawn)\b"
    r"|(docker|podman)(?:-compose|\.exe)?\s(?:(?!exec\s|desktop\s|machine\s)[^\n;|&])*\b(?:run|start|up)\b|(systemd-run)\s)"
)
_NAMES_WHAT_STARTED = re.compile(r"(?:^(?=\S+\s*$)|\bContainer |Running as unit: )([\w.-]+)", re.MULTILINE)
_WORD = re.compile(r"\w[\w.-]*")
_LINE_GOES_ON = re.compile(r"[\\`]\r?\n")
_STARTED = re.compile(r"started browser session ([a-z]{4})\b")
_ERROR_CODE = re.compile(r"[A-Z][A-Z_\d]{1,40}")  # An error's message may quote the conversation, but its code cannot.
_INTERRUPTED = ("ABORTED", "TOOL_TIMEOUT", log.OUTCOME_UNKNOWN)


class BrowserStart(Struct):
    """A call that may have opened an Agent Window. Without a window id, it was interrupted or still runs."""

    called_at: float
    answered: bool = False
    ended_at: float | None = None
    window_id: str | None = None


class ManagerCall(Struct):
    """A command that has another program start something, which then has neither DSH's marks nor DSH as a parent."""

    manager: str
    began: float
    ended: float | None = None
    runs_on: bool = False
    words: set[int] = set()  # short hashes of the words of the command and its output, which are never stored

    def hear(self, text: str) -> None:
        self.words |= set(map(_short_hash, _WORD.findall(text[:4000])))

    def names(self, name: str) -> bool:
        return _short_hash(name) in self.words


def _short_hash(word: str) -> int:
    """A container's id may be written in full, or cut to 12 characters."""
    return zlib.crc32((word[:12] if len(word) == 64 else word).encode(errors="replace")) & 0xFFFFF


class _Usage(Struct, rename="camel", gc=False):
    total_tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None

    def summed(self) -> int:
        return sum(
            filter(None, (self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens))
        )


class _Source(Struct, gc=False):
    provider: object = None


class _Message(Struct, gc=False):
    source: _Source | None = None


class _Reply(Struct, gc=False):
    message: _Message | None = None
    usage: _Usage | None = None


class _ReplyEvent(Struct, gc=False):
    data: _Reply


class _Part(Struct, gc=False):
    id: str = ""
    phase: str = ""


class _EventFields(Struct, rename="camel", gc=False):
    """The few fields that are read from the rarer events."""

    id: str = ""
    title: str | None = None
    agent_preset: str | None = None
    operation: str = ""
    goal: _Part | None = None
    schedule: _Part | None = None
    target: str = ""
    removed_count: int = 0
    inserted: list[Raw] = []


class _Reason(Struct, gc=False):
    kind: str = ""
    error: object = None


class _TurnEnd(Struct, gc=False):
    reason: _Reason | None = None


_decode = Decoder(_EventFields).decode
_decode_reply = Decoder(_Reply).decode
_decode_replies = Decoder(_ReplyEvent).decode_lines
_decode_turn_end = Decoder(_TurnEnd).decode


class Summary(Digest):
    title: str | None = None
    calls: int = 0
    turns: int = 0
    turn_open: bool = False
    last_turn_end: str | None = None
    last_error: str | None = None  # the code of the error with which the last turn ended
    provider: str | None = None  # of the model that gave the last reply
    selected_preset: str | None = None  # It takes the place of the preset in the header.
    worktrees: list[str] = []  # those that DSH made for this session, and removes when it is archived
    first_turn_at: float | None = None
    last_turn_at: float | None = None
    last_event_at: float = 0
    goal: str | None = None
    max_tokens: int = 0
    open_approvals: set[str] = set()
    open_questions: set[str] = set()
    reminders: set[str] = set()
    queued: dict[str, int] = {}
    browser_starts: dict[str, BrowserStart] = {}
    starts_in_flight: int = 0
    manager_calls: dict[str, ManagerCall] = {}
    manager_calls_in_flight: dict[str, list[str]] = {}  # by the id of a call, its keys among those
    external_subagents: dict[str, float] = {}  # those that have not ended, each with when it began
    event_types: set[str] = set()  # all but the bulk, for knowing which plugins wrote here
    soundness: Soundness = field(default_factory=Soundness)
    relations: Relations = field(default_factory=Relations)
    sent_pictures: pictures.Pictures = field(default_factory=pictures.Pictures)
    skimmed: int = 0  # rows that `skim` has taken out of the run that `take` gets next

    def __post_init__(self) -> None:
        self.event_types = set(map(sys.intern, self.event_types))  # Every log has the same few dozen types.

    @property
    def _awaits_a_result(self) -> bool:
        return bool(self.open_questions or self.starts_in_flight or self.manager_calls_in_flight)

    def observe(self, lines: memoryview) -> None:
        text = bytes(lines)
        rows = io.BytesIO(text).readlines()
        if self.header and self.header.version >= 3:
            self.relations.take(rows)
        if self.sent_pictures.by_message or pictures.MARKS[0] in text:
            for row in rows:
                if any(mark in row for mark in pictures.MARKS):
                    self.sent_pictures.take(row)

    def skim(self, lines: memoryview) -> bytes | memoryview:
        """Counts the routine rows in bulk, and returns the rows that must be handled one by one.

        Nine rows in ten are bulk, plain calls or replies. They are sorted with `filter` and compiled patterns, which
        run in C. If anything is unusual, all lines are returned.
        """
        if not self.header or self.header.version < 3 or self._awaits_a_result:
            return lines
        rows = io.BytesIO(lines).readlines()
        count = len(rows)
        first_seq = _SEQ(rows[0])
        last_row = rows.pop()  # The last row is always handled in full, because its time is needed.
        expected = self.soundness.next_seq
        last_seq = _SEQ(last_row)
        if not (first_seq and last_seq and (int(first_seq[1]), int(last_seq[1])) == (expected, expected + count - 1)):
            return lines
        rows = list(itertools.filterfalse(_IS_BULK, rows))
        calls = list(filter(_IS_CALL, rows))
        rest = b"".join([*itertools.filterfalse(_IS_CALL_OR_REPLY, rows), last_row])
        searched = b"".join([*calls, rest])
        if any(word in searched for word in _NEEDS_ORDER):
            return lines
        try:
            replies = _decode_replies(b"".join(filter(_IS_REPLY, rows)))
        except (ValueError, RecursionError):
            return lines
        self.skimmed = count - rest.count(b"\n")
        self.calls += len(calls)
        self._note_replies([reply.data for reply in replies])
        return rest

    def take(self, events: list[Event], types: list[str]) -> None:
        assert self.header
        self.soundness.take(events, types, self.header.version, self.skimmed)
        self.skimmed = 0
        Digest.take(self, events, types)
        self.event_types.update(types)
        self.last_event_at = next((event.time for event in reversed(events) if event.time), self.last_event_at)

    def _turn_start(self, event: Event) -> None:
        self.turns += 1
        self.turn_open = True
        self.last_turn_at = event.time
        self.first_turn_at = min(self.first_turn_at or event.time, event.time)

    def _turn_end(self, event: Event) -> None:
        reason = _decode_turn_end(event.data).reason
        self.turn_open = False
        self.last_turn_end = reason.kind if reason and reason.kind else "unknown"
        code = log.dig(reason.error, "code") if reason else None
        self.last_error = code if isinstance(code, str) and _ERROR_CODE.fullmatch(code) else None
        self.open_questions.clear()
        self.manager_calls_in_flight.clear()

    def _note_replies(self, replies: list[_Reply]) -> None:
        message = replies[-1].message if replies else None
        if message and message.source and isinstance(message.source.provider, str):
            self.provider = message.source.provider[:_MAX_TITLE]
        tokens = [reply.usage.total_tokens or reply.usage.summed() for reply in replies if reply.usage]
        self.max_tokens = max([self.max_tokens, *tokens])

    def _reply(self, event: Event) -> None:
        self._note_replies([_decode_reply(event.data)])

    def _call(self, event: Event) -> None:
        call = log.decode_call(event.data)
        if event.type == "tool/call":
            self.calls += 1
        if call.name == "ask_user_question":
            self.open_questions.add(call.id)
        elif _starts_a_browser(call):
            earlier = self.browser_starts.get(call.id)
            if earlier is not None:  # Some models reuse call ids.
                self.browser_starts[f"{call.id}@{earlier.called_at}"] = earlier
            self.browser_starts[call.id] = BrowserStart(event.time)
            self.starts_in_flight += 1
        for manager in _managers_used_by(call):
            key = f"{manager} {event.seq}"
            self.manager_calls[key] = ManagerCall(manager, event.time)
            self.manager_calls[key].hear(_command_of(call))
            self.manager_calls_in_flight.setdefault(call.id, []).append(key)

    def _result(self, event: Event) -> None:
        if not self._awaits_a_result:
            return  # Results are the bulk of a log, and most need not be decoded.
        result = log.decode_result(event)
        self.open_questions.discard(result.call_id)
        for key in self.manager_calls_in_flight.pop(result.call_id, ()):
            self.manager_calls[key].ended = event.time
            self.manager_calls[key].hear(" ".join(_NAMES_WHAT_STARTED.findall(result.text[-4000:])))
            self.manager_calls[key].runs_on = "background job" in result.text
        start = self.browser_starts.get(result.call_id)
        if start is None or start.answered:
            return
        self.starts_in_flight -= 1
        start.answered = True
        start.ended_at = None if result.code == log.OUTCOME_UNKNOWN else event.time
        match = None if result.failed else _STARTED.match(result.text)
        if match:
            start.window_id = match[1]
        elif not _was_interrupted(result):
            del self.browser_starts[result.call_id]

    def _title(self, event: Event) -> None:
        self.title = secrets.mask_prose((_decode(event.data).title or "")[:_MAX_TITLE]) or None

    def _goal(self, event: Event) -> None:
        goal = _decode(event.data).goal
        self.goal = goal.phase if goal else None

    def _approval_asked(self, event: Event) -> None:
        self.open_approvals.add(_decode(event.data).id)

    def _approval_decided(self, event: Event) -> None:
        self.open_approvals.discard(_decode(event.data).id)

    def _inbox(self, event: Event) -> None:
        splice = _decode(event.data)
        length = self.queued.get(splice.target, 0)
        self.queued[splice.target] = max(0, length - splice.removed_count) + len(splice.inserted)
        for child in log.settled_subagents(event) if self.external_subagents else ():
            self.external_subagents.pop(child, None)

    def _subagent(self, event: Event) -> None:
        child = log.external_subagent(event)
        if child:
            self.external_subagents[child] = event.time

    def _schedule(self, event: Event) -> None:
        change = _decode(event.data)
        if change.operation == "create" and change.schedule:
            self.reminders.add(change.schedule.id)
        elif change.operation == "delete" or b'"acceptedAt"' not in bytes(event.data):  # Repeating ones have it.
            self.reminders.discard(change.id)

    def _preset_selected(self, event: Event) -> None:
        self.selected_preset = _decode(event.data).agent_preset

    def _worktree_created(self, event: Event) -> None:
        path = log.dig(msgspec.json.decode(event.data), "path")
        if isinstance(path, str):
            self.worktrees.append(path)

    def _end_of_seed(self, event: Event) -> None:
        kept = ("title", "event_types", "soundness", "relations", "sent_pictures", "selected_preset")
        self.forget_inherited(event, *kept)

    handlers: ClassVar[dict[str, Callable[[Any, Event], None]]] = {
        "turn/start": _turn_start,
        "turn/end": _turn_end,
        "assistant/message": _reply,
        **dict.fromkeys(("tool/call", *log.NESTED_STARTS), _call),
        **dict.fromkeys(("tool/result", *log.NESTED_RESULTS), _result),
        "session/title": _title,
        "goal/change": _goal,
        "approval/asked": _approval_asked,
        "approval/decided": _approval_decided,
        "agent/inbox/spliced": _inbox,
        "schedule/change": _schedule,
        "subagent/catalog": _subagent,
        "agent-preset/selected": _preset_selected,
        "plugin:worktree/created": _worktree_created,
        "session/end-seed": _end_of_seed,
    }


def _starts_a_browser(call: log.Call) -> bool:
    if call.name not in _BROWSER_TOOLS:
        return False
    return call.name == "browser_session_start" or call.parsed_arguments().get("action") == "start"


def _command_of(call: log.Call) -> str:
    return _LINE_GOES_ON.sub(" ", str(call.parsed_arguments().get("command")))


def _managers_used_by(call: log.Call) -> set[str]:
    if not any(name in bytes(call.arguments) for name in _MANAGER_NAMES):  # This saves parsing nearly every call.
        return set()
    return set(map("".join, _STARTS_IN_A_MANAGER.findall(_command_of(call))))


def _was_interrupted(result: log.ToolResult) -> bool:
    """Whether a failed start may still have left a window. A call made from code has no error code, only text."""
    if not result.failed or result.code in log.NEVER_RAN:
        return False
    text = result.text.lower()
    aborted = not result.code and "tool call aborted" in text and "before dispatch" not in text
    return result.code in _INTERRUPTED or "timed out" in text or aborted
