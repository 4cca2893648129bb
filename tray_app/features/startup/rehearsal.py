"""A real start of the user's DSH, on a throw-away copy."""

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
GRACE = 1.2  # and to stay up afterwards
_MAX_OUTPUT = 4 << 20


def serves_a_page(found: Examination) -> bool:
    """Raises Refused for a profile that cannot be started without a task or a terminal."""
    bundles = found.bundles or TEMPLATES.get(found.target.dir.name, (WEB_APP,))
    if WEB_APP not in bundles and any(TEMPLATES[name][-1] in bundles for name in ("sdk", "acp", "sdk-minimal")):
        return False
    if WEB_APP in bundles or found.target.dir.name == "web":
        return True
    raise Refused(msg("only profiles that serve a page or the SDK can be started without a task"))


def _command(stage: RehearsalHome, port: int | None) -> list[str]:
    target = stage.found.target
    overlay = throw_away.with_probe(stage.root, "probe.mjs")
    patches = [word for patch in (*target.patches, overlay) for word in ("--patch", str(patch))]
    return [*target.dsh, "--profile", target.dir.name, *patches, *(["--no-open", "--port", str(port)] if port else [])]


def _page_answers(scheme: str, port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=5) as client:
        if scheme == "https":
            return True
        client.sendall(f"GET / HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n\r\n".encode())
        return client.recv(12)[9:10] in (b"2", b"3", b"4")
    return False


def _start_and_watch(stage: RehearsalHome, has_page: bool, held: HeldByHosts, progress: Progress) -> Rehearsal:
    pieces: list[bytes] = []

    def collect() -> None:
        assert child.stdout
        size = 0
        while piece := os.read(child.stdout.fileno(), 1 << 16):
            if size <= _MAX_OUTPUT:
                pieces.append(piece)
            size += len(piece)

    def wait(seconds: float, until: Callable[[str], object]) -> str:
        deadline = time.monotonic() + seconds
        while (
            not until(b"".join(pieces).decode(errors="replace"))
            and child.poll() is None
            and time.monotonic() < deadline
        ):
            progress.stop_if_cancelled()
            time.sleep(0.03)
        return b"".join(pieces).decode(errors="replace")

    with throw_away.dead_port() as dead:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        environment = throw_away.environment(stage.root, dead) | {
            "CLOSEOUT_HELD_PORTS": json.dumps(sorted(held.ports()))
        }
        child = programs.start(_command(stage, port if has_page else None), cwd=stage.cwd, env=environment, **pipes)
        reader = Job("rehearsal-output", collect)
        try:
            announced = start_output.address if has_page else start_output.has_loaded
            is_up = bool(announced(wait(PATIENCE, announced)))
            if is_up:
                progress.say(msg("DSH is up; making sure that it stays up…"))
                address = start_output.address(wait(GRACE, lambda _: False))
                is_up = child.poll() is None and (not address or _page_answers(*address))
            hung = not is_up and child.poll() is None
        finally:
            programs.end(child)
            reader.wait(1)
    if sum(map(len, pieces)) > _MAX_OUTPUT:
        raise Refused(msg("DSH printed more than the limit of {size} MB as it started", size=_MAX_OUTPUT >> 20))
    output = b"".join(pieces).decode(errors="replace")
    if start_output.port_was_taken(output):
        raise Refused(msg("the profile fixes a port, and that port is in use"))
    outcome, culprit = start_output.judge(output, is_up, stage.found)
    said = start_output.last_words(output, culprit, stage.found) if outcome else ""
    said = said.replace(str(stage.home), str(stage.found.target.home))
    return Rehearsal(outcome, time.time() * 1000, culprit, hung, said, stage.found.surroundings.state)


def rehearse(target: StartTarget, progress: Progress, remember: bool = True) -> Rehearsal:
    """Raises a Problem that says why, if there was no rehearsal."""
    held = HeldByHosts.by(find_hosts(ProcessTable().scan(), target.home), target.home)
    files = target.read_state()
    found = examine(target, held)
    if not target.dsh or target.dir.name == "desktop":
        raise Refused(
            msg(
                "there is no dsh to run here; the desktop app has none that Closeout can start, and --dsh names another"
            )
        )
    if found.release.version is None:
        raise Refused(msg("{path} does not answer --version as DSH does", path=Path(target.dsh[-1])))
    has_page = serves_a_page(found)
    with throw_away.throw_away_folder() as root:
        progress.say(msg("Copying the profile…"))
        stage = RehearsalHome(found, root, held, progress.stop_if_cancelled)
        stage.build()
        progress.say(msg("Starting DSH on the copy…"))
        rehearsal = _start_and_watch(stage, has_page, held, progress)
    if remember and examine(target, held).fingerprint == found.fingerprint:
        history.remember_rehearsal(found.fingerprint, rehearsal)
        if rehearsal.outcome < StartOutcome.NO_TOOLS and files["package.json"] is not None:
            snapshots.save_snapshot(target, "rehearsed", files)
    return rehearsal
