"""Gathers the evidence on the Agent Windows that are open now."""

import contextlib
import copy
import threading
import time
from collections.abc import Callable, Iterator

from msgspec import Struct, field

from tray_app.dsh.hosts import Host
from tray_app.dsh.sessions import SessionsRead
from tray_app.engine import stored
from tray_app.features.agent_windows import attribution
from tray_app.features.agent_windows.attribution import (
    Attribution,
    Conversation,
    Evidence,
    JournalProof,
    Memory,
    StartCall,
)
from tray_app.features.agent_windows.daemon import Daemon, Identity, find_daemon
from tray_app.features.agent_windows.journal import Journals, read_journals
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg
from tray_app.system import folders
from tray_app.system.channel import Absent
from tray_app.system.processes import is_gone


class AgentWindow(Struct, frozen=True):
    daemon: Daemon
    identity: Identity
    attribution: Attribution

    @property
    def id(self) -> str:
        return self.identity.session_id


class Poll(Struct, frozen=True):
    """What the daemon and the journals say."""

    daemon: Daemon | None = None
    has_browser: bool = False
    open: list[Identity] = []
    journals: Journals = field(default_factory=Journals)
    tokens: dict[str, tuple[str, Identity]] = {}  # the state and the window of each token that has one


class DshEvidence(Struct, frozen=True):
    hosts: list[Host] | None  # None where DSH's processes cannot be recognised reliably
    reading: SessionsRead
    is_complete: bool


def poll() -> Poll:
    daemon = find_daemon()
    if daemon is None:
        return Poll()
    try:
        status = daemon.status()
        journals = read_journals() if status.sessions else Journals()
        tokens = {}
        for token in {request.request_id for _, request in journals.requests}:
            try:
                start = daemon.start(token)
            except Unreadable as error:
                journals.problems.append(error.cause)
                break
            if start and start.session and start.state not in ("closed", "failed", "unknown"):
                tokens[token] = start.state, start.session
    except Absent:
        if is_gone(daemon.pid, daemon.started_at_epoch_secs * 1000 + 1000):
            return Poll()
        raise Unreadable(
            msg("BrowserSkill's daemon (PID {pid}) is running, but does not answer", pid=daemon.pid)
        ) from None
    return Poll(daemon, bool(status.browsers), status.sessions, journals, tokens)


def _journal_proofs(polled: Poll, dsh: DshEvidence) -> Iterator[tuple[Identity, JournalProof]]:
    sessions = {session.id: session for session in dsh.reading.sessions}
    for pid, request in polled.journals.requests:
        if request.request_id in polled.tokens:
            state, window = polled.tokens[request.request_id]
            owners = [sessions[owner] for owner in request.owners if owner in sessions]
            conversation = None
            if owners and request.owners[0] in sessions:
                conversation = Conversation(owners[-1].name, any(owner.summary.turn_open for owner in owners))
            gone = is_gone(pid, request.started_at_ms)
            yield window, JournalProof(request.request_id, state, request.cleanup, gone, conversation)


def _start_calls(polled: Poll, dsh: DshEvidence) -> Iterator[StartCall]:
    running = {session.id for session in dsh.reading.sessions if session.summary.turn_open}
    for session in dsh.reading.sessions:
        family = {session.id, session.header.parent_session if session.header.is_child else None}
        conversation = Conversation(session.name, bool(family & running))
        for call_id, start in session.summary.browser_starts.items():
            older = {host.pid for host in dsh.hosts or () if host.started_at <= start.called_at + attribution.SLACK_MS}
            keeps_journal = bool(older & polled.journals.pids)
            yield StartCall(
                f"{session.id}/{call_id}", start, conversation, dsh.hosts is None or bool(older), keeps_journal
            )


class _Remembered(stored.Versioned, frozen=True):
    daemon: Daemon
    memory: Memory


_memory_lock = threading.Lock()


@contextlib.contextmanager
def remembering(daemon: Daemon) -> Iterator[Memory]:
    """Shared by the tray and the command, for as long as this daemon runs."""
    path = folders.cache() / "agent-windows.json"
    with _memory_lock:
        before = stored.load_or_none(path, _Remembered)
        memory = before.memory if before and before.daemon == daemon else Memory()
        unchanged = copy.deepcopy(memory)
        yield memory
        if memory != unchanged:
            with contextlib.suppress(OSError):
                stored.save(path, _Remembered(daemon, memory))


class Windows(Struct, frozen=True):
    open: list[AgentWindow] = []
    problems: list[Message] = []


def classify(polled: Poll, read_dsh: Callable[[float, set[str]], DshEvidence]) -> Windows:
    """`read_dsh` reads the logs written since a time, and those of the named sessions."""
    if not (polled.daemon and polled.open):
        return Windows()
    since = min(window.created_at_ms for window in polled.open) - attribution.CALL_TIMEOUT_MS
    dsh = read_dsh(since, {owner for _, request in polled.journals.requests for owner in request.owners})
    complete = dsh.is_complete and not polled.journals.problems
    evidence = Evidence(
        time.time() * 1000, dict(_journal_proofs(polled, dsh)), list(_start_calls(polled, dsh)), complete
    )
    with remembering(polled.daemon) as memory:
        states = attribution.attribute(polled.open, evidence, memory)
    windows = [AgentWindow(polled.daemon, identity, found) for identity, found in states.items()]
    windows.sort(key=lambda window: (window.identity.created_at_ms, window.id))
    return Windows(windows, polled.journals.problems)
