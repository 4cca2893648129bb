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
from tray_app.dsh.last_runs import Run, last_runs, safe_profile
from tray_app.dsh.profile.faults import StartTarget
from tray_app.dsh.profile.targets import TRIAL_PREFIX, next_command
from tray_app.engine.jobs import Job, attempt
from tray_app.features import startup
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.options import SafeMode, typed_path
from tray_app.model.problems import Refused, Unreadable
from tray_app.model.shell import command_line
from tray_app.model.text import Message, msg
from tray_app.system import folders, programs
from tray_app.system.files import canonical
from tray_app.system.lock import locked
from tray_app.system.processes import listening_ports

PATIENCE = 120.0  # seconds for a page to be served, which on a busy machine takes far longer than usual
_STAYS_UP = 1.5  # seconds that a new host must keep answering before it counts as started
_WITHOUT_A_PAGE = ("sdk", "sdk-minimal", "acp", "headless")


class EndedAtOnce(Unreadable):
    def __init__(self) -> None:
        super().__init__(msg("DSH ended as soon as it started. `closeout profile rehearse` tells why"))


def port_of(host: Host) -> int | None:
    """Returns the port of the host's page. Of several, it prefers one in its flags, then 3080, then the lowest."""
    process = host.process()
    ports = listening_ports(process) if process else set()
    for word in (*host.launch.flags, "3080"):
        if word in map(str, ports):
            return int(word)
    return min(ports, default=None)


def answers(host: Host) -> bool:
    """Returns whether the host serves its page and, if the companion is installed, whether that answers too.

    The companion is only waited for during the first part of the host's life.
    """
    if port_of(host) is None:
        return False
    has_companion = companion.plugin_file(host.home).exists() and time.time() - host.started_at / 1000 < PATIENCE / 4
    return not has_companion or attempt(lambda: companion.host_memory(host), None) is not None


def await_host(
    dsh: DshFacts, is_expected: Callable[[Host], bool], is_alive: Callable[[], bool], progress: Progress
) -> Host:
    """Waits until the expected host answers and stays up. Raises Unreadable if it ends or takes too long."""
    deadline = time.monotonic() + PATIENCE
    up_since = math.inf
    while is_alive():
        hosts = DshFacts(dsh.options, dsh.readers).all_hosts
        host = next((host for host in hosts if is_expected(host) and answers(host)), None)
        up_since = min(up_since, time.monotonic()) if host else math.inf
        if host and time.monotonic() - up_since > _STAYS_UP:
            return host
        if time.monotonic() > deadline:
            raise Unreadable(msg("DSH was started, but serves no page after {seconds} s", seconds=round(PATIENCE)))
        progress.cancel.wait(0.2)
        progress.stop_if_cancelled()
    raise EndedAtOnce


def launch(dsh: DshFacts, command: Sequence[str], progress: Progress, **options: Any) -> Host:
    """Starts DSH and waits until it answers. Its output holds an access token, so it goes to a terminal or nowhere."""

    def is_expected(host: Host) -> bool:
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
    return await_host(dsh, is_expected, lambda: child.returncode is None, progress)


def only_start() -> contextlib.AbstractContextManager[None]:
    """Returns the lock for starting DSH, which raises Busy if it is taken.

    Two starts or restarts at once would compete for the port and the sessions.
    """
    return locked(folders.data() / "locks" / "start")


def start_folder(cwd: Path | str | None) -> Path:
    """Returns the folder where DSH ran before, or the user's home if that folder has been removed since."""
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
            if self.pid not in (None, host.pid):
                continue
            port = port_of(host)
            if port:
                address = f"http://127.0.0.1:{port}"
                # Without the companion, the page only opens if the browser has logged in earlier.
                with contextlib.suppress(companion.CompanionUnavailable):
                    address = companion.command(host, "address", port=port)
                programs.open_in_browser(address)
                return done(msg("DSH's page is at {address}", address=f"http://127.0.0.1:{port}"))
        raise Refused(msg("no DSH that serves a page is running"))


def _target_of(run: Run) -> StartTarget:
    return StartTarget(Path(run.home), run.dir, start_folder(run.cwd), tuple(map(Path, run.patches)), run.command)


class StartPlan(Plan, frozen=True, kw_only=True):
    run: Run
    modes: tuple[SafeMode, ...] = ()


class StartDsh(Action[StartPlan], frozen=True):
    """Starts DSH as it last ran. If `profile` is given, it starts on that profile with the same flags."""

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

    def _choose_run(self, dsh: DshFacts) -> Run:
        """Decides how to start DSH: as in its last run with a page, or by default, with the user's choices applied."""
        run = next((run for run in reversed(last_runs(dsh)) if run.profile not in _WITHOUT_A_PAGE), None)
        if run is None:
            patches = tuple(str(typed_path(patch)) for patch in dsh.settings.rehearsal_patches)
            run = Run(
                home=str(dsh.home),
                profile="web",
                command=next_command(dsh),
                patches=patches,
                flags=(),
                cwd=None,
                started_at=0,
            )
        choice = dsh.options.profile
        if choice.dsh:
            run = replace(run, command=next_command(dsh))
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
        run = self._choose_run(self.dsh.fresh())
        self._refuse_if_running(run)
        folder = start_folder(run.cwd)
        return StartPlan(
            title=msg("Start DSH"),
            lines=(
                msg("{command} in {folder}", command=command_line(run.words), folder=folder),
                msg("If the start fails, a rehearsal looks for the cause."),
            ),
            touches=Touches(programs=(run.command[-1], "browser")),
            verb=self.label,
            run=replace(run, cwd=str(folder)),
        )

    def _launch(self, run: Run, progress: Progress) -> Host:
        environment = programs.login_environment() | {"DSH_HOME": run.home}
        host = launch(self.dsh, run.words, progress, cwd=run.cwd, env=environment)
        if "--no-open" in run.flags:  # Without that flag, DSH has opened its page itself.
            opening = OpenDsh(self.dsh, host.pid)
            attempt(lambda: opening.run(opening.plan(), progress), None)
        return host

    def run(self, plan: StartPlan, progress: Progress) -> Result:
        run = plan.run
        try:
            with only_start():
                self._refuse_if_running(run)
                host = self._launch(run, progress)
        except EndedAtOnce:
            return Result(Outcome.FAILED, startup.explain_failed_start(_target_of(run), progress))
        return done(msg("it is running on profile {name}, at port {port}", name=run.profile, port=port_of(host)))


class StartInSafeMode(StartDsh, frozen=True):
    """Starts DSH on a copy of the profile without the plugins that stop it."""

    @property
    def label(self) -> Message:
        return msg("Start in sa&fe mode")

    def plan(self) -> StartPlan:
        plan = super().plan()
        target = _target_of(plan.run)
        first, *others = startup.safe_modes(self.dsh.fresh(target.dir), target)
        lines = [msg("DSH starts on a copy of profile {name}, {how}.", name=target.dir.name, how=first.text)]
        lines += [msg("If a rehearsal of that fails, it starts {how}.", how=mode.text) for mode in others]
        lines.append(
            msg("Your sessions are the same. Your profile is not changed, and changes to the copy are not kept.")
        )
        touches = replace(plan.touches, paths=(safe_profile(target.dir),))
        return replace(
            plan, title=msg("Start DSH in safe mode"), lines=tuple(lines), touches=touches, modes=(first, *others)
        )

    def run(self, plan: StartPlan, progress: Progress) -> Result:
        with only_start():
            self._refuse_if_running(plan.run)
            copy, mode = startup.prepare_safe_mode(_target_of(plan.run), list(plan.modes), progress)
            host = self._launch(
                replace(plan.run, profile=copy.dir.name, patches=tuple(map(str, copy.patches))), progress
            )
        return done(msg("it is running in safe mode, {how}, at port {port}", how=mode.text, port=port_of(host)))
