"""A real headless Chromium, driven through its debugging pipe."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any

from tests.support import places

CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
)


class DevTools:
    """Chromium's debugging pipe: JSON messages, each ended by a zero byte."""

    def __init__(self, pipe: socket.socket) -> None:
        self._pipe, self._unread, self._asked = pipe, b"", 0

    def ask(self, method: str, tab: str | None = None, **params: object) -> dict[str, Any]:
        """The result; empty for an error, as while a page is being replaced."""
        self._asked += 1
        request = {"id": self._asked, "method": method, "params": params} | ({"sessionId": tab} if tab else {})
        self._pipe.sendall(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self._asked:
            pass
        return dict(message.get("result", {}))

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self._unread:
            if not (chunk := self._pipe.recv(65536)):
                raise RuntimeError("Chromium has ended")
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return dict(json.loads(message))


@contextlib.contextmanager
def chromium(timeout: float) -> Iterator[DevTools]:
    """A headless Chromium with a throw-away home, which can reach 127.0.0.1 only."""
    program = places.program("chromium")
    flags = [*CHROMIUM_FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])]  # as root it does not start otherwise
    ours, theirs = socket.socketpair()
    ours.settimeout(timeout)
    with ours, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        with theirs:
            process = subprocess.Popen(  # Chromium reads descriptor 3 and writes descriptor 4
                [
                    "sh",
                    "-c",
                    'exec "$@" 3<&0 4<&0 </dev/null',
                    "sh",
                    program,
                    *flags,
                    f"--user-data-dir={home}/profile",
                ],
                env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home},
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        try:
            yield DevTools(ours)
        finally:
            os.killpg(process.pid, signal.SIGKILL)  # it leads its own group
            process.wait()
