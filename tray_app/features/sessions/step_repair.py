"""Completes the steps of a log in format 4: every tool call gets a result, and every step an end."""

import bisect
import uuid
from typing import Any

from tray_app.dsh.events import OUTCOME_UNKNOWN, dig
from tray_app.features.sessions.log_rows import LogRow

# The fields in which an event names other events of its own log, and the fields that contain such fields.
_REFERENCES = {
    *("seq", "startSeq", "endSeq", "start", "end", "headerSeq", "throughSeq", "sourceEventSeq"),
    *("sourceEventSeqs", "shadowedSeqs", "messageSeqs"),
}
_HOLDERS_OF_REFERENCES = {"data", "surfaceOp", "shadowedRange", "targets"}
_NOTE = "The result of this tool call was lost. Check whether it took effect before you repeat it."


def _lost_result(call_id: str, call: LogRow | None, step: dict[str, Any]) -> dict[str, Any]:
    """Returns a result in the form that DSH writes after a crash. `call` is None for a call that never started."""
    message = {
        "id": str(uuid.uuid4()),
        "role": "tool",
        "toolCallId": call_id,
        "isError": True,
        "source": {"kind": "tool", "callId": call_id},
        "content": [{"type": "text", "text": _NOTE}],
    }
    data: dict[str, Any] = {**step, "message": message}
    event = {"type": "tool/result", "data": data, "surfaceOp": "append"}
    if call is None:
        data["error"] = {"name": "ToolNotStartedError", "code": "TOOL_NOT_STARTED"}
        return event
    data["error"] = {"name": "ToolOutcomeUnknownError", "code": OUTCOME_UNKNOWN}
    return event | {"sourceEventSeqs": [call.seq]}


class StepRepair:
    """`rows` is the repaired log. Events that are put in move the later ones, and every reference follows."""

    def __init__(self, rows: list[LogRow], placeholder: dict[str, Any]) -> None:
        self.rows: list[LogRow] = []
        self.added_results = 0
        self.dropped_results = 0
        self.ended_steps = 0
        self._placeholder = placeholder
        self._inserted_before: list[int] = []  # for each new event, the old number of the event that follows it
        self._step: dict[str, Any] | None = None
        self._calls: dict[str, LogRow | None] = {}
        for row in rows:
            self._take(row)
        if self._inserted_before:
            self._renumber()

    def _insert(self, event: dict[str, Any], before: LogRow) -> None:
        self._inserted_before.append(before.seq)
        self.rows.append(LogRow({"type": event["type"], "seq": -1, "time": before.event.get("time"), **event}))

    def _close_step(self, before: LogRow) -> None:
        assert self._step
        for call_id, call in self._calls.items():
            result = _lost_result(call_id, call, self._step)
            if call is None:  # DSH only accepts such a result under an id that ends with its own number.
                seq = before.seq + len(self._inserted_before)
                result["data"]["message"]["id"] = f"forked-tool-result-{call_id}-{seq}"
            self._insert(result, before)
            self.added_results += 1
        if before.type != "step/end":
            self._insert({"type": "step/end", "data": self._step}, before)
            self.ended_steps += 1
        self._step = None
        self._calls = {}

    def _take(self, row: LogRow) -> None:
        data = row.event["data"]
        if self._step and row.type in ("step/start", "step/end", "turn/end"):
            self._close_step(row)
        if row.type == "step/start":
            self._step = {"turn": dig(data, "turn"), "step": dig(data, "step")}
        elif self._step and row.type == "assistant/message":
            for block in dig(data, "message", "content") or ():
                if dig(block, "type") == "tool-call":
                    self._calls[block["id"]] = None
        elif row.type == "tool/call" and dig(data, "callId") in self._calls:
            self._calls[data["callId"]] = row
        elif row.type == "tool/result" and row.event.get("surfaceOp") == "append":
            call_id = dig(data, "message", "source", "callId")
            if call_id in self._calls:
                del self._calls[call_id]
            else:
                row = LogRow({"type": "", "seq": row.seq, "time": row.event.get("time"), **self._placeholder})
                self.dropped_results += 1
        self.rows.append(row)

    def _moved(self, reference: Any) -> Any:
        """Returns the new value of a sequence number, or of a list of numbers and ranges."""
        if isinstance(reference, list):
            return [self._moved(item) for item in reference]
        if isinstance(reference, int):
            return reference + bisect.bisect_right(self._inserted_before, reference)
        return reference

    def _update_references(self, value: Any) -> None:
        if isinstance(value, list):
            for item in value:
                self._update_references(item)
        elif isinstance(value, dict):
            for key, item in value.items():
                if key in _REFERENCES:
                    value[key] = self._moved(item)
                elif key in _HOLDERS_OF_REFERENCES:
                    self._update_references(item)

    def _renumber(self) -> None:
        for seq, row in enumerate(self.rows):
            if row.seq != seq:
                self._update_references(row.event)
                row.event["seq"] = seq
                row.line = None
