"""Starting DSH as it last ran, and opening its page."""

import contextlib
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil
from msgspec.structs import replace

from tray_app.dsh import companion
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.last_runs import Run, last_runs
from tray_app.dsh.profile.targets import TRIAL_PREFIX, next_command
from tray_app.engine.jobs import Job, attempt
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Target, Touches, done
from tray_app.model.options import as_folder
from tray_app.model.problems import Refused, Unreadable
from tray_app.model.shell import command_line
from tray_app.model.text import Message, msg
from tray_app.system import folders, programs
from tray_app.system.files import canonical
from tray_app.system.lock import locked
from tray_app.system.processes import listening_ports

PATIENCE = 120.0  # seconds for a page to be served, which on a busy machine takes far longer than usual
_STAYS_UP = 1.5
_WITHOUT_A_PAGE = ("sdk", "sdk-minimal", "acp", "headless")


def port_of(host: Host) -> int | None:
    """Of several, the one that it was given."""
    process = host.process()
    ports = listening_ports(process) if process else set()
    return next(
        (int(word) for word in (*host.launch.flags, "3080") if word in map(str, ports)), min(ports, default=None)
    )


def answers(host: Host) -> bool:
    """With its page, and with the companion where that is installed."""
    if port_of(host) is None:
        return False
    has_companion = companion.plugin_file(host.home).exists() and time.time() - host.started_at / 1000 < PATIENCE / 4
    return not has_companion or attempt(lambda: companion.host_memory(host), None) is not None


def await_host(dsh: DshFacts, is_it: Callable[[Host], bool], is_alive: Callable[[], bool], progress: Progress) -> Host:
    deadline = time.monotonic() + PATIENCE
    up_since = math.inf
    while is_alive():
        host = next(
            (host for host in DshFacts(dsh.options, dsh.readers).all_hosts if is_it(host) and answers(host)), None
        )
        up_since = min(up_since, time.monotonic()) if host else math.inf
        if host and time.monotonic() - up_since > _STAYS_UP:
            return host
        if time.monotonic() > deadline:
            raise Unreadable(msg("DSH was started, but serves no page after {seconds} s", seconds=round(PATIENCE)))
        progress.cancel.wait(0.2)
        progress.stop_if_cancelled()
    raise Unreadable(msg("DSH ended as soon as it started. `closeout profile rehearse` tells why"))


def launch(dsh: DshFacts, command: Sequence[str], progress: Progress, **options: Any) -> Host:
    """Its output holds an access token, so it goes to a terminal or nowhere."""

    def is_it(host: Host) -> bool:
        with contextlib.suppress(psutil.Error):
            return child.pid in (host.pid, *(parent.pid for parent in psutil.Process(host.pid).parents()))
        return False

    progress.say(msg("Starting DSH…"))
    if sys.platform == "win32":
        options |= {"creationflags": subprocess.CREATE_NEW_CONSOLE, "stdin": None}
    else:
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    child = programs.start(command, **options)
    Job("reap", child.wait)
    return await_host(dsh, is_it, lambda: child.returncode is None, progress)


def only_start() -> contextlib.AbstractContextManager[None]:
    """Two starts or restarts at once would contend for the port and the sessions. Raises Busy."""
    return locked(folders.data() / "locks" / "start")


def start_folder(cwd: Path | str | None) -> Path:
    """Where DSH ran before, unless that folder has been removed since."""
    return Path(cwd) if cwd and os.path.isdir(cwd) else Path.home()


class OpenDsh(Action[Plan], frozen=True):
    dsh: DshFacts
    pid: int | None = None

    @property
    def label(self) -> Message:
        return msg("Open")

    def plan(self) -> Plan:
        title = msg("Open DSH's page in the browser")
        return Plan(title=title, touches=Touches(programs=("browser",)), consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        for host in reversed(self.dsh.fresh().hosts):
            if self.pid in (None, host.pid) and (port := port_of(host)):
                address = f"http://127.0.0.1:{port}"
                with contextlib.suppress(companion.Unable):  # without it, the browser's earlier login has to do
                    address = companion.command(host, "address", port=port)
                programs.open_in_browser(address)
                return done(msg("DSH's page is at {address}", address=f"http://127.0.0.1:{port}"))
        raise Refused(msg("no DSH that serves a page is running"))


class StartPlan(Plan, frozen=True, kw_only=True):
    run: Run


class StartDsh(Action[StartPlan], frozen=True):
    """With `profile`, on that one with the same flags."""

    dsh: DshFacts
    profile: str = ""

    @property
    def label(self) -> Message:
        return msg("&Start DSH")

    @property
    def key(self) -> str:
        return "start"

    @property
    def target(self) -> Target:
        return Target("dsh", msg("DSH"))

    def _run(self, dsh: DshFacts) -> Run:
        run = next((run for run in reversed(last_runs(dsh)) if run.profile not in _WITHOUT_A_PAGE), None)
        usual = tuple(str(as_folder(patch)) for patch in dsh.settings.rehearsal_patches)
        run = run or Run(str(dsh.home), "web", next_command(dsh), usual, (), None, 0)
        choice = dsh.options.profile
        run = replace(run, command=next_command(dsh)) if choice.dsh else run
        if not run.command:
            raise Refused(msg("no dsh was found to start; a desktop app is started from its own icon"))
        is_gone_trial = run.profile.startswith(TRIAL_PREFIX) and not run.dir.exists()
        profile = Path(self.profile or choice.profile).name or ("web" if is_gone_trial else run.profile)
        return replace(run, profile=profile, patches=tuple(map(str, choice.patches)) or run.patches)

    def _refuse_if_running(self, run: Run) -> None:
        for host in self.dsh.fresh().all_hosts:
            if canonical(host.home) == canonical(run.home) and host.launch.profile not in _WITHOUT_A_PAGE:
                raise Refused(msg("DSH (PID {pid}) is already running", pid=host.pid))

    def plan(self) -> StartPlan:
        run = self._run(self.dsh.fresh())
        self._refuse_if_running(run)
        folder = start_folder(run.cwd)
        return StartPlan(
            title=msg("Start DSH"),
            lines=(msg("{command} in {folder}", command=command_line(run.words), folder=folder),),
            touches=Touches(programs=(run.command[-1], "browser")),
            verb=self.label,
            run=replace(run, cwd=str(folder)),
        )

    def run(self, plan: StartPlan, progress: Progress) -> Result:
        run = plan.run
        environment = programs.login_environment() | {"DSH_HOME": run.home}
        with only_start():
            self._refuse_if_running(run)
            host = launch(self.dsh, run.words, progress, cwd=run.cwd, env=environment)
        if "--no-open" in run.flags:  # Without that flag, DSH has opened its page itself.
            opening = OpenDsh(self.dsh, host.pid)
            attempt(lambda: opening.run(opening.plan(), progress), None)
        return done(msg("it is running on profile {name}, at port {port}", name=run.profile, port=port_of(host)))
