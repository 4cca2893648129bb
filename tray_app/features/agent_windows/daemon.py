"""Talks to BrowserSkill's daemon over its socket.

The `bsk` command is never run, because even `bsk status` starts a daemon.
"""

import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from tray_app.model.problems import Unreadable, cause_of
from tray_app.model.text import msg
from tray_app.system.channel import Absent, Channel
from tray_app.system.files import read_json

T = TypeVar("T")
READ_TIMEOUT = 5.0
STOP_TIMEOUT = 110.0  # the daemon waits up to 50 s for the browser, twice


def bsk_home() -> Path:
    return Path(os.environ.get("BSK_HOME") or Path.home() / ".bsk").absolute()


class Identity(Struct, frozen=True):
    """Identifies one window. A session id has four letters and gets reused, so all four fields are needed."""

    session_id: str
    browser_instance_id: str
    created_at_ms: int
    agent_window_id: int | None = None


class DaemonStatus(Struct, frozen=True):
    sessions: list[Identity]
    browsers: list[Any] = []


class StartRequest(Struct, frozen=True):
    """What became of a start that the journal recorded."""

    state: str
    session: Identity | None = None
    cleanup_error: str | None = None


class Refusal(Unreadable):
    """The daemon answered a request with an error."""

    def __init__(self, error: Any) -> None:
        fields = error if isinstance(error, dict) else {}
        self.code = str(fields.get("code"))
        data = fields.get("data")
        self.is_busy = isinstance(data, dict) and data.get("reason") == "session_busy"
        super().__init__(msg("BrowserSkill answered: {error}", error=str(fields.get("message") or self.code)[:200]))


class Daemon(Struct, frozen=True):
    """BrowserSkill's daemon, as its daemon.json describes it."""

    pid: int
    sock_path: str
    started_at_epoch_secs: int = 0

    def call(self, method: str, shape: type[T], timeout: float | None = None, **params: str) -> T:
        """Sends one request and returns its result as `shape`. Raises Absent if the daemon has gone.

        Each request gets its own connection, because a stop blocks whatever follows it on the same one.
        """
        request: dict[str, Any] = {"id": f"closeout-{os.urandom(16).hex()}", "method": method}
        if params:
            request["params"] = params
        timeout = timeout or READ_TIMEOUT
        try:
            with Channel(self.sock_path, READ_TIMEOUT) as channel:
                channel.send(request)
                reply = channel.receive(timeout)
        except Absent:
            raise
        except TimeoutError:
            raise Unreadable(msg("BrowserSkill did not answer within {seconds} s", seconds=round(timeout))) from None
        except OSError as error:
            raise Unreadable(msg("BrowserSkill could not be asked: {cause}", cause=cause_of(error))) from None
        if "error" in reply and reply.get("id") in (request["id"], "0"):  # An unknown method is answered with id "0".
            raise Refusal(reply["error"])
        try:
            return msgspec.convert(reply.get("result") if reply.get("id") == request["id"] else None, shape)
        except msgspec.ValidationError:
            raise Unreadable(msg("BrowserSkill's answer was not understood")) from None

    def status(self) -> DaemonStatus:
        return self.call("system.status", DaemonStatus)

    def start(self, token: str) -> StartRequest | None:
        """Asks what became of the start with this token.

        Returns None if the daemon is too old to know tokens, or if the token is malformed.
        """
        try:
            return self.call("session.request", StartRequest, request_id=token, action="status")
        except Refusal as refusal:
            if refusal.code in ("protocol_error", "invalid_params", "unknown_method"):
                return None
            raise


def find_daemon() -> Daemon | None:
    return read_json(bsk_home() / "daemon.json", Daemon)
