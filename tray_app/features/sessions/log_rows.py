"""One line of a log that is being repaired."""

import json
from typing import Any

from msgspec import Struct

from tray_app.dsh.soundness import width


class LogRow(Struct, eq=False):
    """One line of a log. It holds one event, or a run of events that starts at `seq0`."""

    event: dict[str, Any]
    line: bytes | None = None  # the original line, or None if the event is new or was changed

    @property
    def seq(self) -> int:
        return int(self.event.get("seq", self.event.get("seq0", -1)))

    @property
    def end(self) -> int:
        """The sequence number that the next row should have."""
        return self.seq + (width(self.event.get("data")) if "seq0" in self.event else 1)

    @property
    def type(self) -> str:
        return str(self.event.get("type"))

    def edit_data(self) -> Any:
        """Marks the row as changed, and returns its data for the caller to edit."""
        self.line = None
        return self.event["data"]

    def to_bytes(self) -> bytes:
        return (self.line or json.dumps(self.event, separators=(",", ":")).encode()) + b"\n"
