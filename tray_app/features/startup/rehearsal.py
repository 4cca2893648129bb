"""Rehearses a start: it really starts the user's DSH, on a temporary copy of the profile."""

import contextlib
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from tray_app.dsh import throw_away
from tray_app.dsh.hosts import find_hosts
from tray_app.dsh.process_table import ProcessTable
from tray_app.dsh.profile import start_output
from tray_app.dsh.profile.bundles import TEMPLATES, WEB_APP
from tray_app.dsh.profile.examination import Examination
from tray_app.dsh.profile.examine import examine
from tray_app.dsh.profile.faults import StartOutcome, StartTarget
from tray_app.dsh.profile.holders import HeldByHosts
from tray_app.engine.jobs import Job
from tray_app.features.startup import history, snapshots
from tray_app.features.startup.history import Rehearsal
from tray_app.features.startup.rehearsal_home import RehearsalHome
from tray_app.model.actions import Progress
from tray_app.model.problems import Refused
from tray_app.model.text import msg
from tray_app.system import programs

PATIENCE = 40.0  # seconds for DSH to announce itself; it waits 30 for a lock before it says so
GRACE = 1.2  # seconds for which DSH must stay up afterwards
_MAX_OUTPUT = 4 << 20


def serves_a_page(examination: Examination) -> bool:
    """Whether the profile serves a web page, rather than the SDK.

    Raises Refused for a profile that cannot be started without a task or a terminal.
    """
    bundles = examination.bundles or TEMPLATES.get(examination.target.dir.name, (WEB_APP,))
    if WEB_APP not in bundles and any(TEMPLATES[name][-1] in bundles for name in ("sdk", "acp", "sdk-minimal")):
        return False
    if WEB_APP in bundles or examination.target.dir.name == "web":
        return True
    raise Refused(msg("only profiles that serve a page or the SDK can be started without a task"))


def _command(copy: RehearsalHome, port: int | None) -> list[str]:
    target = copy.examination.target
    overlay = throw_away.with_probe(copy.root, "probe.mjs")
    command = [*target.dsh, "--profile", target.dir.name]
    for patch in (*target.patches, overlay):
        command += ["--patch", str(patch)]
    if port:
        command += ["--no-open", "--port", str(port)]
    return command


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


def _start_dsh(copy: RehearsalHome, has_page: bool, held: HeldByHosts, dead_port: int) -> subprocess.Popen[bytes]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        free_port = server.getsockname()[1]
    environment = throw_away.environment(copy.root, dead_port)
    environment["CLOSEOUT_HELD_PORTS"] = json.dumps(sorted(held.ports()))
    command = _command(copy, free_port if has_page else None)
    return programs.start(
        command, cwd=copy.cwd, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def _comes_up(child: subprocess.Popen[bytes], output: _Output, has_page: bool, progress: Progress) -> bool:
    """Whether DSH announces itself, is still running a moment later, and answers on its page if it has one."""
    is_announced = start_output.address if has_page else start_output.has_loaded
    output.wait(PATIENCE, progress, until=is_announced)
    if not is_announced(output.text):
        return False
    progress.say(msg("DSH is up; making sure that it stays up…"))
    output.wait(GRACE, progress)
    address = start_output.address(output.text)
    return child.poll() is None and (not address or _page_answers(*address))


def _start_and_watch(copy: RehearsalHome, has_page: bool, held: HeldByHosts, progress: Progress) -> Rehearsal:
    """Starts DSH on the copy, stops it again, and judges how the start went."""
    with throw_away.dead_port() as dead_port:
        child = _start_dsh(copy, has_page, held, dead_port)
        output = _Output(child)
        try:
            is_up = _comes_up(child, output, has_page, progress)
            hung = not is_up and child.poll() is None
        finally:
            programs.end(child)
            output.reader.wait(1)
    if output.is_too_long:
        raise Refused(msg("DSH printed more than the limit of {size} MB as it started", size=_MAX_OUTPUT >> 20))
    text = output.text
    if start_output.port_was_taken(text):
        raise Refused(msg("the profile fixes a port, and that port is in use"))
    examination = copy.examination
    outcome, culprit = start_output.judge(text, is_up, examination)
    error_output = "" if outcome is StartOutcome.BOOTS else start_output.error_summary(text, culprit, examination)
    return Rehearsal(
        outcome=outcome,
        at=time.time() * 1000,
        culprit=culprit,
        hung=hung,
        said=error_output.replace(str(copy.home), str(examination.target.home)),
        surroundings=examination.surroundings.state,
    )


def rehearse(target: StartTarget, progress: Progress, remember: bool = True) -> Rehearsal:
    """Starts DSH on a copy of the profile, and returns how that went.

    With `remember`, the result is stored, and a state that started is saved. If no rehearsal is possible, it raises a
    Problem that says why.
    """
    held = HeldByHosts.by(find_hosts(ProcessTable().scan(), target.home), target.home)
    files = target.read_state()
    examination = examine(target, held)
    if not target.dsh or target.dir.name == "desktop":
        raise Refused(
            msg(
                "there is no dsh to run here; the desktop app has none that Closeout can start, and --dsh names another"
            )
        )
    if examination.release.version is None:
        raise Refused(msg("{path} does not answer --version as DSH does", path=Path(target.dsh[-1])))
    has_page = serves_a_page(examination)
    with throw_away.throw_away_folder() as root:
        progress.say(msg("Copying the profile…"))
        copy = RehearsalHome(examination, root, held, progress.stop_if_cancelled)
        copy.build()
        progress.say(msg("Starting DSH on the copy…"))
        rehearsal = _start_and_watch(copy, has_page, held, progress)
    if remember and examine(target, held).fingerprint == examination.fingerprint:
        history.remember_rehearsal(examination.fingerprint, rehearsal)
        if rehearsal.outcome < StartOutcome.NO_TOOLS and files["package.json"] is not None:
            snapshots.save_snapshot(target, "rehearsed", files)
    return rehearsal
