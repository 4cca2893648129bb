"""Whose Agent Window is whose. No I/O: evidence in, a state for each window out."""

from enum import StrEnum

from msgspec import Struct

from tray_app.dsh.summary import BrowserStart
from tray_app.features.agent_windows.daemon import Identity
from tray_app.model.text import Message

SLACK_MS = 2_000
LONGEST_START_MS = 45_000  # the daemon waits 35 s for a browser
CALL_TIMEOUT_MS = 120_000


class WindowState(StrEnum):
    STARTING = "starting"
    ORPHAN = "orphan"
    OWNER_GONE = "owner-gone"
    IN_USE = "in-use"
    IDLE = "idle"
    LIKELY_ORPHAN = "likely-orphan"
    UNKNOWN = "unknown"

    @property
    def is_proven_orphan(self) -> bool:
        return self in (WindowState.ORPHAN, WindowState.OWNER_GONE)

    @property
    def is_stoppable(self) -> bool:
        return self.is_proven_orphan or self in (WindowState.IDLE, WindowState.LIKELY_ORPHAN)


class Conversation(Struct, frozen=True):
    name: Message
    turn_open: bool


class JournalProof(Struct, frozen=True):
    """The daemon itself tied this token to the window."""

    token: str
    state: str
    given_up: bool
    owner_gone: bool
    conversation: Conversation | None  # None where its log cannot be read


class StartCall(Struct, frozen=True):
    key: str
    start: BrowserStart
    conversation: Conversation
    dsh_runs: bool  # a DSH that began before the call still runs, or that cannot be told
    dsh_keeps_journal: bool

    def spans(self, window: Identity) -> bool:
        call = self.start
        end = (call.ended_at or float("inf")) + SLACK_MS
        if call.window_id is None:
            end = min(end, call.called_at + LONGEST_START_MS)
        return call.called_at - SLACK_MS <= window.created_at_ms <= end


class Evidence(Struct, frozen=True):
    now: float
    journal: dict[Identity, JournalProof] = {}
    calls: list[StartCall] = []
    is_complete: bool = True  # a guess from timing needs every log and journal that could contradict it


class Memory(Struct):
    """Kept between looks, so that a neighbour is not promoted when the first window closes."""

    candidates: dict[str, set[int]] = {}  # for each interrupted call, when its unproven windows were created
    busy: set[int] = set()  # likely orphans that turned out to be in someone's use


class Attribution(Struct, frozen=True):
    state: WindowState
    conversation: Message | None = None
    token: str | None = None
    called_at: float | None = None


def _live(conversation: Conversation | None) -> WindowState:
    if conversation is None:
        return WindowState.UNKNOWN
    return WindowState.IN_USE if conversation.turn_open else WindowState.IDLE


def _by_journal(proof: JournalProof) -> Attribution:
    if proof.given_up or proof.state in ("cancelling", "cleanup_failed"):
        state = WindowState.ORPHAN
    elif proof.owner_gone:
        state = WindowState.OWNER_GONE
    else:
        state = WindowState.STARTING if proof.state == "ready" else _live(proof.conversation)
    return Attribution(state, proof.conversation.name if proof.conversation else None, proof.token)


def _by_proof(window: Identity, evidence: Evidence) -> Attribution | None:
    proof = evidence.journal.get(window)
    if proof:
        return _by_journal(proof)
    for call in evidence.calls:
        if call.start.window_id == window.session_id and call.spans(window):
            state = _live(call.conversation) if call.dsh_runs else WindowState.OWNER_GONE
            return Attribution(state, call.conversation.name, called_at=call.start.called_at)
    return None


def _by_timing(window: Identity, unproven: list[Identity], evidence: Evidence, memory: Memory) -> Attribution:
    calls = [call for call in evidence.calls if call.start.window_id is None and call.spans(window)]
    for call in calls:
        if not call.start.answered and call.dsh_runs and evidence.now - call.start.called_at < CALL_TIMEOUT_MS:
            return Attribution(WindowState.STARTING, call.conversation.name)
    for call in calls if evidence.is_complete and window.created_at_ms not in memory.busy else ():
        alone = sum(map(call.spans, unproven)) == 1 and len(memory.candidates[call.key]) == 1
        if alone and not call.dsh_keeps_journal:
            return Attribution(WindowState.LIKELY_ORPHAN, call.conversation.name, called_at=call.start.called_at)
    return Attribution(WindowState.UNKNOWN)


def attribute(windows: list[Identity], evidence: Evidence, memory: Memory) -> dict[Identity, Attribution]:
    proven = {window: found for window in windows if (found := _by_proof(window, evidence))}
    unproven = [window for window in windows if window not in proven]
    for call in evidence.calls:
        if call.start.window_id is None and (inside := {w.created_at_ms for w in unproven if call.spans(w)}):
            remembered = memory.candidates.get(call.key, set()) - {window.created_at_ms for window in proven}
            memory.candidates[call.key] = remembered | inside
    return {
        window: Attribution(WindowState.STARTING)
        if window.agent_window_id is None
        else proven.get(window) or _by_timing(window, unproven, evidence, memory)
        for window in windows
    }
