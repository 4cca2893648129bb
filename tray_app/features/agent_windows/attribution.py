"""Decides from the evidence which session owns each Agent Window. This module does no I/O."""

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
    """The session that a window belongs to, and whether that session has a turn open."""

    name: Message
    turn_open: bool


class JournalProof(Struct, frozen=True):
    """A journal entry whose token the daemon itself has tied to a window."""

    token: str
    state: str
    given_up: bool
    owner_gone: bool
    conversation: Conversation | None  # None where its log cannot be read


class StartCall(Struct, frozen=True):
    """A tool call in a session's log that asked for an Agent Window."""

    key: str
    start: BrowserStart
    conversation: Conversation
    dsh_runs: bool  # a DSH that began before the call still runs, or that cannot be told
    dsh_keeps_journal: bool

    def spans(self, window: Identity) -> bool:
        """Returns whether the window was created while this call could have opened it."""
        call = self.start
        end = (call.ended_at or float("inf")) + SLACK_MS
        if call.window_id is None:
            end = min(end, call.called_at + LONGEST_START_MS)
        return call.called_at - SLACK_MS <= window.created_at_ms <= end


class Evidence(Struct, frozen=True):
    """All that the journals and the session logs say about the open windows."""

    now: float
    journal: dict[Identity, JournalProof] = {}
    calls: list[StartCall] = []
    is_complete: bool = True  # a guess from timing needs every log and journal that could contradict it


class Memory(Struct):
    """What is remembered between checks.

    When a call could have opened either of two windows and one of them closes, the other must not become a likely
    orphan only because it is now the last one left.
    """

    candidates: dict[str, set[int]] = {}  # for each interrupted call, when its unproven windows were created
    busy: set[int] = set()  # likely orphans that turned out to be in someone's use


class WindowOrigin(Struct, frozen=True):
    """The state of one window, with the session and the call that it was traced to."""

    state: WindowState
    conversation: Message | None = None
    token: str | None = None
    called_at: float | None = None


def _state_while_dsh_runs(conversation: Conversation | None) -> WindowState:
    if conversation is None:
        return WindowState.UNKNOWN
    return WindowState.IN_USE if conversation.turn_open else WindowState.IDLE


def _by_journal(proof: JournalProof) -> WindowOrigin:
    if proof.given_up or proof.state in ("cancelling", "cleanup_failed"):
        state = WindowState.ORPHAN
    elif proof.owner_gone:
        state = WindowState.OWNER_GONE
    elif proof.state == "ready":
        state = WindowState.STARTING
    else:
        state = _state_while_dsh_runs(proof.conversation)
    return WindowOrigin(state, proof.conversation.name if proof.conversation else None, token=proof.token)


def _by_proof(window: Identity, evidence: Evidence) -> WindowOrigin | None:
    """Attributes a window that a journal or a call's result names. Returns None if neither does."""
    proof = evidence.journal.get(window)
    if proof:
        return _by_journal(proof)
    for call in evidence.calls:
        if call.start.window_id == window.session_id and call.spans(window):
            state = _state_while_dsh_runs(call.conversation) if call.dsh_runs else WindowState.OWNER_GONE
            return WindowOrigin(state, call.conversation.name, called_at=call.start.called_at)
    return None


def _by_timing(window: Identity, unproven: list[Identity], evidence: Evidence, memory: Memory) -> WindowOrigin:
    """Guesses a window's owner from the calls that were running when it opened and that returned no window."""
    calls = [call for call in evidence.calls if call.start.window_id is None and call.spans(window)]
    for call in calls:
        if not call.start.answered and call.dsh_runs and evidence.now - call.start.called_at < CALL_TIMEOUT_MS:
            return WindowOrigin(WindowState.STARTING, call.conversation.name)
    if not evidence.is_complete or window.created_at_ms in memory.busy:
        return WindowOrigin(WindowState.UNKNOWN)
    for call in calls:
        is_only_candidate = sum(map(call.spans, unproven)) == 1 and len(memory.candidates[call.key]) == 1
        if is_only_candidate and not call.dsh_keeps_journal:
            return WindowOrigin(WindowState.LIKELY_ORPHAN, call.conversation.name, called_at=call.start.called_at)
    return WindowOrigin(WindowState.UNKNOWN)


def _remember_candidates(proven: list[Identity], unproven: list[Identity], evidence: Evidence, memory: Memory) -> None:
    """Notes, for each call that returned no window, the unproven windows that it could have opened."""
    proven_times = {window.created_at_ms for window in proven}
    for call in evidence.calls:
        if call.start.window_id is not None:
            continue
        candidates = {window.created_at_ms for window in unproven if call.spans(window)}
        if candidates:
            remembered = memory.candidates.get(call.key, set()) - proven_times
            memory.candidates[call.key] = remembered | candidates


def attribute(windows: list[Identity], evidence: Evidence, memory: Memory) -> dict[Identity, WindowOrigin]:
    """Attributes each window by proof where there is one, and otherwise by timing. Updates `memory`."""
    proven = {}
    for window in windows:
        attribution = _by_proof(window, evidence)
        if attribution:
            proven[window] = attribution
    unproven = [window for window in windows if window not in proven]
    _remember_candidates(list(proven), unproven, evidence, memory)

    attributions = {}
    for window in windows:
        if window.agent_window_id is None:
            attributions[window] = WindowOrigin(WindowState.STARTING)
        elif window in proven:
            attributions[window] = proven[window]
        else:
            attributions[window] = _by_timing(window, unproven, evidence, memory)
    return attributions
