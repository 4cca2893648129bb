"""A standing connection to one host's companion, which lets a quit or an archive wait for the tray."""

import queue
import time
from collections.abc import Callable
from typing import Any

from tray_app.dsh.companion import Endpoint, endpoint_of, proof_for
from tray_app.dsh.hosts import Host
from tray_app.engine.jobs import Job
from tray_app.model.text import tr
from tray_app.system.channel import Channel

HEARTBEAT = 0.5  # seconds between signs of life; DSH stops waiting after three seconds without one
CHECKING = 8.0  # seconds that a quit is kept waiting while the tray checks
ANSWERABLE = 2.0  # seconds that a quit is kept waiting after the UI thread last showed that it is alive


class Guard:
    """The connection to one host's companion.

    Only its own background jobs use the socket, so no caller has to wait for a DSH that is suspended.
    """

    def __init__(self, host: Host, on_event: Callable[["Guard", dict[str, Any]], None]) -> None:
        self.pid = host.pid
        self.home = host.home
        self.hold: HeldQuit | None = None
        self._outbox: queue.SimpleQueue[tuple[str, dict[str, object]] | None] = queue.SimpleQueue()
        self._guards: list[str] = []
        self._listening = Job("guard", lambda: self._listen(host, on_event))

    @property
    def is_open(self) -> bool:
        return not self._listening.is_done

    def send(self, op: str, **fields: object) -> None:
        self._outbox.put((op, fields))

    def guard(self, guards: list[str]) -> None:
        """Tells the companion which events to guard, if the list has changed."""
        if guards != self._guards:
            self._guards = guards
            self.send("guard", guards=guards)

    def _send_all(self, endpoint: Endpoint, channel: Channel, proof: str) -> None:
        """Sends the queued messages until None is queued. While a quit is held, it also sends heartbeats."""
        while True:
            hold = self.hold if self.hold and not self.hold.is_over else None
            try:
                message = self._outbox.get(timeout=HEARTBEAT if hold else None)
                if message is None:
                    return
                op, fields = message
                channel.send(endpoint.request(op, proof=proof, **fields))
            except queue.Empty:
                if hold and time.monotonic() < hold.kept_until:
                    channel.send(endpoint.request("keep", id=hold.id, attended=hold.is_attended))

    def _listen(self, host: Host, on_event: Callable[["Guard", dict[str, Any]], None]) -> None:
        """Connects to the companion, and passes its events to `on_event` until the host has gone."""
        endpoint = endpoint_of(host)
        if endpoint is None:
            return
        with endpoint.connect() as channel, proof_for(host.home) as proof:  # Hanging up lets a held quit go on.
            sending = Job("guard", lambda: self._send_all(endpoint, channel, proof))
            try:
                while True:
                    message = channel.receive(None)
                    if message.get("event") == "quit-released" and self.hold and self.hold.id == message.get("id"):
                        self.hold.is_over = True
                    elif "event" in message:
                        on_event(self, message)
            except ConnectionError:  # The host has gone.
                pass
            finally:
                if self.hold:
                    self.hold.is_over = True
                self._outbox.put(None)
                sending.wait(2)


class HeldQuit:
    """A quit that the companion delays until the tray answers or stops sending heartbeats."""

    def __init__(self, guard: Guard, event: dict[str, Any]) -> None:
        self._guard = guard
        self.id = event["id"]
        self.pid = guard.pid
        self.deadline = time.monotonic() + float(event["holdMs"]) / 1000
        self.kept_until = time.monotonic() + CHECKING
        self.is_over = False
        self.is_attended = False
        self.only_for_faults = False  # held only because something could not be checked
        guard.hold = self
        guard.send("keep", id=self.id)

    def explain(self, why: str) -> None:
        """Tells the companion why the quit is held, and keeps holding it."""
        self.keep()
        self._guard.send("keep", id=self.id, why=why)

    def keep(self) -> None:
        """Holds the quit for a little longer. The UI thread calls this to show that it is alive."""
        self.kept_until = time.monotonic() + ANSWERABLE

    def answer(self, proceed: bool) -> None:
        self.is_over = True
        self._guard.send("answer", id=self.id, proceed=proceed, why=tr("Closeout: this Ctrl+C was cancelled."))
