"""A standing connection to one host's companion, which lets a quit or an archive wait for the tray."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any

from tray_app.dsh.companion import Card
from tray_app.system import error_log


class Guard:
    def __init__(self, pid: int, card: Card, on_event: Callable[["Guard", dict[str, Any]], None]) -> None:
        self.pid, self.card = pid, card
        self.is_open = True
        self._channel = card.connect()
        self._sending = threading.Lock()
        self._guards: list[str] = []
        self.hold: HeldQuit | None = None
        threading.Thread(target=self._listen, args=(on_event,), daemon=True).start()

    def send(self, op: str, **fields: object) -> None:
        with self._sending, contextlib.suppress(OSError):  # the listening thread notices that the host has gone
            if self.is_open:
                self._channel.send(self.card.request(op, **fields))

    def guard(self, guards: list[str]) -> None:
        if guards != self._guards:
            self._guards = guards
            self.send("guard", guards=guards)

    def _listen(self, on_event: Callable[["Guard", dict[str, Any]], None]) -> None:
        try:
            while True:
                message = self._channel.receive(None)
                if message.get("event") == "quit-released" and self.hold and self.hold.id == message.get("id"):
                    self.hold.is_over = True
                elif "event" in message:
                    on_event(self, message)
        except Exception as error:
            error_log.explain(error)
        finally:  # hanging up lets a held quit go on
            with self._sending:
                self.is_open = False
                self._channel.close()
            if self.hold:
                self.hold.is_over = True


class HeldQuit:
    def __init__(self, guard: Guard, event: dict[str, Any]) -> None:
        self._guard = guard
        self.id, self.pid = event["id"], guard.pid
        self.deadline = time.monotonic() + float(event["holdMs"]) / 1000
        self.is_over = False
        guard.hold = self

    def keep(self, why: str | None = None) -> None:
        self._guard.send("keep", id=self.id, why=why)

    def answer(self, proceed: bool) -> None:
        self.is_over = True
        self._guard.send("answer", id=self.id, proceed=proceed)
