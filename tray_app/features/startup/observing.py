"""Starts DSH once in a throw-away folder, tries to use it, and tells what happened."""

import contextlib
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct, field

from tray_app.dsh import throw_away
from tray_app.dsh.desktop_app import start_dsh
from tray_app.dsh.profile import start_output
from tray_app.dsh.profile.start_output import ProbeReports, probe_reports
from tray_app.engine.jobs import Job
from tray_app.model.actions import Progress
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system import headless, programs

# These times are in seconds.
PATIENCE = 40.0  # for DSH to announce itself; it waits 30 for a lock before it says so
GRACE = 1.2  # for which DSH must stay up afterwards
_USE_LIMIT = 35.0  # for the new session and the page; the page's own script gives up sooner
_MAX_OUTPUT = 4 << 20


class Start(Struct, frozen=True, kw_only=True):
    """How to start DSH on the home in `root`."""

    root: Path
    dsh: tuple[str, ...]
    profile: str
    cwd: Path
    patches: Sequence[Path] = ()
    has_page: bool = True
    browser: str | None = None  # Without one, the page is not loaded.
    held_ports: frozenset[int] = frozenset()
    earlier_session: str = ""  # the id of a real session that was copied


class Observation(Struct, frozen=True):
    output: str  # It holds an access token, and may quote secrets.
    is_up: bool
    hung: bool = False
    reports: ProbeReports = field(default_factory=ProbeReports)


def _page_answers(scheme: str, port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=5) as client:
        if scheme == "https":
            return True
        client.sendall(f"GET / HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n\r\n".encode())
        status_class = client.recv(12)[9:10]  # the first digit of the status in "HTTP/1.0 200"
        return status_class in (b"2", b"3", b"4")
    return False


class _Output:
    """Collects what a starting DSH prints, up to a limit."""

    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self._child = child
        self._chunks: list[bytes] = []
        self.reader = Job("rehearsal-output", self._collect)

    def _collect(self) -> None:
        assert self._child.stdout
        size = 0
        while chunk := os.read(self._child.stdout.fileno(), 1 << 16):
            if size <= _MAX_OUTPUT:
                self._chunks.append(chunk)
            size += len(chunk)

    @property
    def text(self) -> str:
        return b"".join(self._chunks).decode(errors="replace")

    @property
    def is_too_long(self) -> bool:
        return sum(map(len, self._chunks)) > _MAX_OUTPUT

    def wait(self, seconds: float, progress: Progress, until: Callable[[str], object] = lambda _: False) -> None:
        """Waits until the time is up, DSH has exited, or `until` accepts the output so far."""
        deadline = time.monotonic() + seconds
        while not until(self.text) and self._child.poll() is None and time.monotonic() < deadline:
            if self.is_too_long:
                return
            progress.stop_if_cancelled()
            time.sleep(0.03)


def _start_with_probe(start: Start, environment: dict[str, str]) -> subprocess.Popen[bytes]:
    command = [*start.dsh, "--profile", start.profile]
    for patch in (*start.patches, throw_away.with_probe(start.root, "probe.mjs")):
        command += ["--patch", str(patch)]
    if start.has_page:
        command += ["--no-open", "--port", str(throw_away.free_port())]
    environment = environment | {
        "CLOSEOUT_HELD_PORTS": json.dumps(sorted(start.held_ports)),
        "CLOSEOUT_HAS_PAGE": "1" if start.has_page else "",
        "CLOSEOUT_SESSION": start.earlier_session,
    }
    return start_dsh(
        command, environment, cwd=start.cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def _wait_for_session_and_page(start: Start, environment: dict[str, str], output: _Output, progress: Progress) -> None:
    progress.say(msg("DSH is up. Playing a turn and loading the page…"))
    deadline = time.monotonic() + _USE_LIMIT
    output.wait(_USE_LIMIT, progress, until=lambda text: probe_reports(text).login is not None)
    login = probe_reports(output.text).login
    if start.browser and login:
        browser = headless.load(start.browser, login, start.root / "browser", environment)

        def has_page_result(text: str) -> bool:
            # On Windows, a browser's first process may hand over to another one and end.
            return probe_reports(text).page_error is not None or browser.poll() not in (None, 0)

        try:
            output.wait(deadline - time.monotonic(), progress, until=has_page_result)
        finally:
            programs.end(browser)
    output.wait(deadline - time.monotonic(), progress, until=lambda text: probe_reports(text).is_done)


def _comes_up(
    child: subprocess.Popen[bytes], start: Start, environment: dict[str, str], output: _Output, progress: Progress
) -> bool:
    """Whether DSH announces itself, is still running after it was used, and answers on its page if it has one."""
    is_announced = start_output.address if start.has_page else start_output.has_loaded
    output.wait(PATIENCE, progress, until=is_announced)
    if not is_announced(output.text):
        return False
    settled_at = time.monotonic() + GRACE
    if start.has_page:
        _wait_for_session_and_page(start, environment, output, progress)
    output.wait(max(settled_at - time.monotonic(), 0.2), progress)  # The probe looks for failures every 0.1 s.
    address = start_output.address(output.text)
    return child.poll() is None and (not address or _page_answers(*address))


def observe(start: Start, progress: Progress) -> Observation:
    """Starts DSH, uses it and ends it. Raises Refused if the attempt says nothing about the profile."""
    with throw_away.dead_port() as dead_port:
        environment = throw_away.environment(start.root, dead_port)
        child = _start_with_probe(start, environment)
        output = _Output(child)
        try:
            is_up = _comes_up(child, start, environment, output, progress)
            hung = not is_up and child.poll() is None
        finally:
            programs.end(child)
            output.reader.wait(1)
    if output.is_too_long:
        raise Refused(msg("DSH printed more than the limit of {size} MB as it started", size=_MAX_OUTPUT >> 20))
    if start_output.port_was_taken(output.text):
        raise Refused(msg("the profile sets a fixed port, and that port is in use"))
    return Observation(start_output.without_conversation(output.text), is_up, hung, probe_reports(output.text))
