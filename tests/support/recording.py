"""A session whose calls go into a log and past the real recorder, without DSH."""

import contextlib
import time

from tests.support.logs import Log


class Recorded:
    def __init__(self, recorder, home, workspace):
        self.log = Log(home, workspace)
        self._recorder = recorder
        self._home = home
        self._cwd = str(workspace)

    @contextlib.contextmanager
    def call(self, tool="bash", recording="on", **arguments):
        """With `recording` "off" the tray is not told, and with "late" it answers after DSH has given up."""
        arguments = arguments or {"command": "./tool", "description": "Run"}
        self.log.call(tool, **arguments)
        key = f"{self.log.id} {self.log.last_call}"
        event = {"session": self.log.id, "callId": self.log.last_call, "tool": tool, "cwd": self._cwd}
        if recording != "off":
            self._recorder.begin(event | {"key": key, "arguments": arguments}, self._home, time.monotonic() + 60)
        yield
        self._recorder.end(key, time.monotonic() + (-10 if recording == "late" else 60), lambda: None)
        self.log.result()
