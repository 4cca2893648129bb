"""The tray answers for a command that DSH's sandbox has shut in: for reading, and for leaving a request.

It listens on the loopback interface, since that is what the sandboxes of all three systems leave open. Each side
proves that it can read the user's own files.
"""

import functools
import json
import os
import re
import socket
from collections.abc import Sequence
from pathlib import Path

import msgspec

from tray_app.dsh import sandbox
from tray_app.dsh.facts import DshFacts
from tray_app.engine import stored
from tray_app.engine.jobs import Job
from tray_app.system import folders, programs
from tray_app.system.files import canonical
from tray_app.system.programs import Finished

_LIMIT = 120
_MAX_REQUEST = 8192
_FLAGS = ("--json", "--zh", "--cn", "--strict", "--explain")
_LOCAL_PLUGIN = re.compile(r"\.|.*\.(tgz|gz)$")
_READING = re.compile(r"(session|app|(windows|leftovers|jobs)( list)?|plugin list|profile( check)?)?")


class _Card(stored.Versioned, frozen=True):
    port: int
    asking: str
    answering: str


class _Request(msgspec.Struct, frozen=True):
    token: str
    words: list[str]
    home: str
    session: str


def _card_file() -> Path:
    return folders.data() / "relay.json"


def _apart(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The command, and its flags."""
    return [word for word in words if word not in _FLAGS], [word for word in words if word in _FLAGS]


def is_allowed(words: Sequence[str]) -> bool:
    """No word that passes can name a program, or a folder to run git in."""
    match _apart(words)[0]:
        case ["plugin", "try", spec]:
            return not spec.startswith("-")
        case command:
            return all(map(str.isalpha, command)) and bool(_READING.fullmatch(" ".join(command)))


def _as_run_elsewhere(words: Sequence[str]) -> list[str]:
    command, flags = _apart(words)
    return [*command, *flags, *["--cwd-from-session"] * (command in ([], ["session"]))]


def ask(words: Sequence[str]) -> Finished | None:
    """None where the tray would not or did not answer."""
    if not is_allowed(words) or (card := stored.load_or_none(_card_file(), _Card)) is None:
        return None
    asked = [os.path.abspath(word) if _LOCAL_PLUGIN.match(word) else word for word in words]
    home, session = os.environ.get("DSH_HOME", ""), os.environ.get("DSH_SESSION_ID", "")
    try:
        with socket.create_connection(("127.0.0.1", card.port), timeout=2) as stream:
            stream.sendall(
                json.dumps({"token": card.asking, "words": asked, "home": home, "session": session}).encode() + b"\n"
            )
            with stream.makefile("rb") as answer:
                if answer.readline(100).strip() != card.answering.encode():
                    return None
                stream.settimeout(_LIMIT + 5)
                return Finished(*json.load(answer))
    except (OSError, ValueError):
        return None


def _answer(stream: socket.socket, card: _Card, dsh: DshFacts) -> None:
    import hmac

    with stream, stream.makefile("rb") as lines:
        stream.settimeout(2)
        try:
            request = msgspec.json.decode(lines.readline(_MAX_REQUEST), type=_Request)
        except ValueError:
            return
        if not hmac.compare_digest(request.token.encode(), card.asking.encode()) or not request.session.isprintable():
            return
        home = next((home for home in dsh.homes if canonical(home) == canonical(request.home or dsh.home)), None)
        if not is_allowed(request.words) or home is None:
            return
        stream.sendall(card.answering.encode() + b"\n")
        marks = {"DSH_SHELL": "1", "DSH_SESSION_ID": request.session, "DSH_HOME": str(home), sandbox.RELAYED: "1"}
        # Not in the agent's folder, where Python would import the agent's files.
        command = [*programs.own_program("closeout"), *_as_run_elsewhere(request.words)]
        ran = programs.run(command, _LIMIT, folders.data(), marks)
        stream.settimeout(_LIMIT)
        stream.sendall(json.dumps([ran.code, ran.output, ran.errors]).encode())


def serve(dsh: DshFacts) -> None:
    """Never returns."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        card = _Card(server.getsockname()[1], os.urandom(16).hex(), os.urandom(16).hex())
        stored.save(_card_file(), card)
        while True:
            Job("relay", functools.partial(_answer, server.accept()[0], card, dsh))
