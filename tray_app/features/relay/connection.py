"""Lets the tray run a `closeout` command on behalf of one that is inside DSH's sandbox.

Only commands that read, save on this computer, or leave a request for the user are relayed. The tray listens on the
loopback interface, since that is what the sandboxes of all three systems leave open. Each side proves that it can read
the user's own files, by sending a token that is stored there.
"""

import contextlib
import functools
import json
import os
import re
import socket
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from tray_app.dsh.facts import DshFacts
from tray_app.engine import stored
from tray_app.engine.jobs import Job
from tray_app.system import folders, programs, sandbox
from tray_app.system.files import canonical
from tray_app.system.programs import Finished

_LIMIT = 120  # seconds that a relayed command may take
_MAX_REQUEST = 8192
_REQUEST_TIME = 2.0  # seconds for a whole request to arrive, however slowly its bytes come
MAX_CONNECTIONS = 32
_MAX_COMMANDS = 4  # at once; the others wait for their turn
_FLAGS = ("--json", "--zh", "--cn", "--strict", "--explain")
_LOCAL_PLUGIN = re.compile(r"\.|.*\.(tgz|gz)$")
_READING = re.compile(r"(session|app|(windows|leftovers|jobs)( list)?|plugin list|profile( check)?)?")


class _RelayAddress(stored.Versioned, frozen=True):
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)]
    asking: str  # the token that the command sends
    answering: str  # the token that the tray sends back


class _Request(msgspec.Struct, frozen=True):
    token: str
    words: list[str]
    home: str
    session: str


def _split_flags(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the words of the command, and separately its flags."""
    return [word for word in words if word not in _FLAGS], [word for word in words if word in _FLAGS]


def is_allowed(words: Sequence[str]) -> bool:
    """Returns whether the command may be relayed. No allowed word can name a program, or a folder to run git in."""
    match _split_flags(words)[0]:
        case ["plugin", "try", spec]:
            return not spec.startswith("-")
        case ["save", *options]:
            return set(options) <= {"--yes", "-y", "--dry-run"}
        case command:
            return all(map(str.isalpha, command)) and bool(_READING.fullmatch(" ".join(command)))


def _arguments_for_tray(words: Sequence[str]) -> list[str]:
    """Adapts the arguments for running outside the agent's folder. A session check uses the session's folder."""
    command, flags = _split_flags(words)
    if command in ([], ["session"]):
        flags.append("--cwd-from-session")
    return [*command, *flags]


def ask(words: Sequence[str]) -> Finished | None:
    """Asks the tray to run the command. Returns None if it may not be relayed, or if the tray did not answer."""
    if not is_allowed(words):
        return None
    address = stored.load_or_none(stored.OwnFile.RELAY.path, _RelayAddress)
    if address is None:
        return None
    request = {
        "token": address.asking,
        "words": [os.path.abspath(word) if _LOCAL_PLUGIN.match(word) else word for word in words],
        "home": os.environ.get("DSH_HOME", ""),
        "session": os.environ.get("DSH_SESSION_ID", ""),
    }
    try:
        with socket.create_connection(("127.0.0.1", address.port), timeout=2) as stream:
            stream.sendall(json.dumps(request).encode() + b"\n")
            with stream.makefile("rb") as answer:
                if answer.readline(100).strip() != address.answering.encode():
                    return None
                stream.settimeout(_LIMIT + 5)
                return Finished(*json.load(answer))
    except (OSError, ValueError, TypeError):
        return None


def _read_request(stream: socket.socket) -> _Request | None:
    """Reads one line of JSON. Returns None if it is malformed or does not arrive in time."""
    deadline = time.monotonic() + _REQUEST_TIME
    line = b""
    while not line.endswith(b"\n") and len(line) < _MAX_REQUEST:
        stream.settimeout(max(0.001, deadline - time.monotonic()))
        piece = stream.recv(_MAX_REQUEST)
        if not piece or time.monotonic() > deadline:
            return None
        line += piece
    try:
        return msgspec.json.decode(line, type=_Request)
    except (ValueError, RecursionError):
        return None


class _Server:
    def __init__(self, address: _RelayAddress, dsh: DshFacts) -> None:
        self._address = address
        self._dsh = dsh
        self._connections = threading.BoundedSemaphore(MAX_CONNECTIONS)
        self._commands = threading.BoundedSemaphore(_MAX_COMMANDS)

    def accept(self, server: socket.socket) -> None:
        """Accepts one connection and serves it in the background.

        Past the limit, a connection waits in the system's queue, where it costs the tray nothing.
        """
        self._connections.acquire()
        try:
            stream = server.accept()[0]
        except OSError:  # The client has gone already, or the tray is out of descriptors for a moment.
            self._connections.release()
            time.sleep(0.1)
        else:
            Job("relay", functools.partial(self._serve, stream), then=self._connections.release)

    def _serve(self, stream: socket.socket) -> None:
        with stream, contextlib.suppress(OSError):
            request = _read_request(stream)
            home = self._home_for(request) if request else None
            if request and home:
                stream.sendall(self._address.answering.encode() + b"\n")
                finished = self._run(request, home)
                stream.settimeout(_REQUEST_TIME * 5)  # For `sendall`, that is a limit on the whole.
                stream.sendall(json.dumps([finished.code, finished.output, finished.errors]).encode())

    def _home_for(self, request: _Request) -> Path | None:
        """Returns the trusted DSH home that the request is about, or None if the request must not be answered."""
        import hmac

        if not hmac.compare_digest(request.token.encode(), self._address.asking.encode()):
            return None
        if not (request.session.isprintable() and request.home.isprintable() and is_allowed(request.words)):
            return None
        wanted = canonical(request.home or self._dsh.home)
        return next((home for home in self._dsh.trusted_homes if canonical(home) == wanted), None)

    def _run(self, request: _Request, home: Path) -> Finished:
        deadline = time.monotonic() + _LIMIT
        environment = {"DSH_SHELL": "1", "DSH_SESSION_ID": request.session, "DSH_HOME": str(home), sandbox.RELAYED: "1"}
        command = [*programs.own_program("closeout"), *_arguments_for_tray(request.words)]
        if not self._commands.acquire(timeout=_LIMIT / 2):
            raise TimeoutError
        try:
            # It must not run in the agent's folder, where Python would import the agent's files.
            return programs.run(command, deadline - time.monotonic(), folders.data(), environment)
        finally:
            self._commands.release()


def serve(dsh: DshFacts) -> None:
    """Publishes the relay's address and answers requests. It never returns."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = _RelayAddress(listener.getsockname()[1], os.urandom(16).hex(), os.urandom(16).hex())
        stored.save(stored.OwnFile.RELAY.path, address)
        server = _Server(address, dsh)
        while True:
            server.accept(listener)
