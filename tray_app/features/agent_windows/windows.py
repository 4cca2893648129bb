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
    Conversation,
    Evidence,
    JournalProof,
    Memory,
    StartCall,
    WindowOrigin,
)
from tray_app.features.agent_windows.daemon import Daemon, Identity, find_daemon
from tray_app.features.agent_windows.journal import Journals, read_journals
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg
from tray_app.system.channel import Absent
from tray_app.system.processes import is_gone


class AgentWindow(Struct, frozen=True):
    daemon: Daemon
    identity: Identity
    attribution: WindowOrigin

    @property
    def id(self) -> str:
        return self.identity.session_id


class _TokenStatus(Struct, frozen=True):
    state: str
    window: Identity


class Poll(Struct, frozen=True):
    """What the daemon and the journals say."""

    daemon: Daemon | None = None
    has_browser: bool = False
    open: list[Identity] = []
    journals: Journals = field(default_factory=Journals)
    tokens: dict[str, _TokenStatus] = {}  # only the tokens that have a window


class DshEvidence(Struct, frozen=True):
    """What DSH's processes and session logs say about the windows."""

    hosts: list[Host] | None  # None where DSH's processes cannot be recognised reliably
    reading: SessionsRead
    is_complete: bool


def _token_statuses(daemon: Daemon, journals: Journals) -> dict[str, _TokenStatus]:
    """Asks the daemon which window each token of the journals has. A failure is added to `journals.problems`."""
    statuses = {}
    for token in {request.request_id for _, request in journals.requests}:
        try:
            start = daemon.start(token)
        except Unreadable as error:
            journals.problems.append(error.cause)
            break
        if start and start.session and start.state not in ("closed", "failed", "unknown"):
            statuses[token] = _TokenStatus(start.state, start.session)
    return statuses


def poll() -> Poll:
    """Asks the daemon which windows are open, and reads the journals if there are any windows."""
    daemon = find_daemon()
    if daemon is None:
        return Poll()
    try:
        status = daemon.status()
        journals = read_journals() if status.sessions else Journals()
        tokens = _token_statuses(daemon, journals)
    except Absent:
        if is_gone(daemon.pid, daemon.started_at_epoch_secs * 1000 + 1000):
            return Poll()
        raise Unreadable(
            msg("BrowserSkill's daemon (PID {pid}) is running, but does not answer", pid=daemon.pid)
        ) from None
    return Poll(daemon, has_browser=bool(status.browsers), open=status.sessions, journals=journals, tokens=tokens)


def _journal_proofs(polled: Poll, dsh: DshEvidence) -> Iterator[tuple[Identity, JournalProof]]:
    sessions = {session.id: session for session in dsh.reading.sessions}
    for pid, request in polled.journals.requests:
        if request.request_id in polled.tokens:
            status = polled.tokens[request.request_id]
            owners = [sessions[owner] for owner in request.owners if owner in sessions]
            conversation = None
            if owners and request.owners[0] in sessions:
                conversation = Conversation(owners[-1].name, any(owner.summary.turn_open for owner in owners))
            proof = JournalProof(
                token=request.request_id,
                state=status.state,
                given_up=request.cleanup,
                owner_gone=is_gone(pid, request.started_at_ms),
                conversation=conversation,
            )
            yield status.window, proof


def _start_calls(polled: Poll, dsh: DshEvidence) -> Iterator[StartCall]:
    running = {session.id for session in dsh.reading.sessions if session.summary.turn_open}
    for session in dsh.reading.sessions:
        family = {session.id, session.header.parent_session if session.header.is_child else None}
        conversation = Conversation(session.name, bool(family & running))
        for call_id, start in session.summary.browser_starts.items():
            latest_start = start.called_at + attribution.SLACK_MS
            older_hosts = {host.pid for host in dsh.hosts or () if host.started_at <= latest_start}
            yield StartCall(
                key=f"{session.id}/{call_id}",
                start=start,
                conversation=conversation,
                dsh_runs=dsh.hosts is None or bool(older_hosts),
                dsh_keeps_journal=bool(older_hosts & polled.journals.pids),
            )


class _Remembered(stored.Document):
    file = stored.OwnFile.AGENT_WINDOWS
    daemon: Daemon | None = None
    memory: Memory = field(default_factory=Memory)


_memory_lock = threading.Lock()


@contextlib.contextmanager
def remembering(daemon: Daemon) -> Iterator[Memory]:
    """Yields the memory about this daemon's windows, and saves it afterwards if it has changed.

    The tray and the command share it for as long as this daemon runs.
    """
    with _memory_lock:
        before = _Remembered.read()
        memory = before.memory if before.daemon == daemon else Memory()
        unchanged = copy.deepcopy(memory)
        yield memory
        if memory != unchanged:
            _Remembered(daemon, memory).save_if_possible()


class Windows(Struct, frozen=True):
    open: list[AgentWindow] = []
    problems: list[Message] = []


def classify(polled: Poll, read_dsh: Callable[[float, set[str]], DshEvidence]) -> Windows:
    """Works out the state of each open window.

    `read_dsh` reads the logs that were written since a given time, and those of the named sessions.
    """
    if not (polled.daemon and polled.open):
        return Windows()
    since = min(window.created_at_ms for window in polled.open) - attribution.CALL_TIMEOUT_MS
    owners: set[str] = set()
    for _, request in polled.journals.requests:
        owners.update(request.owners)
    dsh = read_dsh(since, owners)
    evidence = Evidence(
        now=time.time() * 1000,
        journal=dict(_journal_proofs(polled, dsh)),
        calls=list(_start_calls(polled, dsh)),
        is_complete=dsh.is_complete and not polled.journals.problems,
    )
    with remembering(polled.daemon) as memory:
        states = attribution.attribute(polled.open, evidence, memory)
    windows = [AgentWindow(polled.daemon, identity, state) for identity, state in states.items()]
    windows.sort(key=lambda window: (window.identity.created_at_ms, window.id))
    return Windows(windows, polled.journals.problems)
