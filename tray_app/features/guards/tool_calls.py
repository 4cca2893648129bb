"""Answers the companion around tool calls. The recorder is only loaded once an agent is at work."""

import time
from typing import TYPE_CHECKING, Any

from tray_app.dsh.facts import DshFacts
from tray_app.engine.jobs import Job
from tray_app.features.guards.guard import Guard

if TYPE_CHECKING:
    from tray_app.features.recording import Recorder

_PATIENCE = 0.8  # seconds; the companion gives up a little later


class ToolCalls:
    """Passes the start and end of each tool call to the recorder, and tells the companion when to go on."""

    def __init__(self, dsh: DshFacts) -> None:
        self._dsh = dsh
        self._loading: Job[Recorder] | None = None
        self._beginning: dict[str, Job[None]] = {}

    def _load(self) -> "Recorder":
        from tray_app.features.recording import Recorder

        return Recorder(self._dsh.readers.table)

    def prepare(self) -> "Job[Recorder]":
        """Starts loading the recorder, if that has not begun yet, and returns the job that loads it."""
        if self._loading is None:
            self._loading = Job("recorder", self._load)
        return self._loading

    def on_event(self, guard: Guard, event: dict[str, Any]) -> None:
        """Handles a tool event in a background job, and returns at once."""
        loading = self.prepare()
        key = event["key"]
        # The event may be old, if the tray was suspended.
        waited = max(0, time.time() - event["at"] / 1000) if "at" in event else 0
        deadline = time.monotonic() + _PATIENCE - waited

        def answer(proceed: bool = False) -> None:
            guard.send("tool", id=event["id"], proceed=proceed)

        def begin() -> None:
            is_wanted = False
            try:
                if loading.wait(_PATIENCE * 0.7):
                    is_wanted = loading.result().begin(event, guard.home, deadline)
            finally:
                answer(is_wanted)

        def finish() -> None:
            beginning = self._beginning.get(key)
            if beginning:
                beginning.wait()
            if event["event"] == "tool-end":
                loading.result().end(key, deadline, answer)
            else:
                loading.result().drop(key)

        if "id" in event:
            guard.send("tool", id=event["id"])
        if event["event"] == "tool-start":
            self._beginning = {other: job for other, job in self._beginning.items() if not job.is_done}
            self._beginning[key] = Job("tool-start", begin)
        else:
            Job("tool-end", finish, then=answer if "id" in event else None)
