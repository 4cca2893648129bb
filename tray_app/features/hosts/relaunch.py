"""Quits a host and starts it again.

Where the companion can do it, DSH comes back in its own terminal. Otherwise a new process is started in the same way.
"""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from tray_app.dsh import companion, launches
from tray_app.dsh.crashes import crashed_apps
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.last_runs import last_runs, users_profile
from tray_app.dsh.launches import DESKTOP_PROFILE
from tray_app.dsh.profile import faults
from tray_app.features.hosts.app_control import quit_crashed_apps, quit_note
from tray_app.features.hosts.ending import QuitHost
from tray_app.features.hosts.launching import await_host, launch, launch_app, only_start, start_folder
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.options import typed_path
from tray_app.model.problems import Problem, Refused
from tray_app.model.text import Message, msg
from tray_app.system.processes import is_alive

_QUIT_PATIENCE = 60.0  # seconds. A DSH that was asked to quit will do so sooner or later, and must then come back.


def _process_of(host: Host) -> psutil.Process:
    process = host.process()
    if process is None:
        raise Refused(msg("DSH is not running"))
    return process


def next_start(host: Host, profile: str) -> faults.StartTarget:
    """Returns the program, profile, patches and folder that this host will restart with, and is rehearsed with.

    It leaves out the port, which is in use, and the other arguments and the environment, which may hold keys.
    """
    folder = host.home / "profiles" / Path(profile).name if profile else host.profile_dir
    folder = users_profile(folder) if folder else None  # A restart leaves safe mode.
    if folder is None or (profile and not folder.is_dir()):
        raise Refused(msg("the folder {path} does not exist", path=folder))
    program = launches.with_node_options(host.launch.command, _process_of(host).cmdline())
    patches = tuple(typed_path(patch, host.cwd) for patch in host.launch.patches)
    patches = tuple(patch for patch in patches if users_profile(patch.parent) == patch.parent)
    for file in (Path(program[0]), Path(program[-1]), *patches):
        if not file.is_file():
            raise Refused(msg("DSH could not start again, because {path} no longer exists", path=file))
    return faults.StartTarget(home=host.home, dir=folder, cwd=start_folder(host.cwd), patches=patches, dsh=program)


@contextlib.contextmanager
def _terminal_of(process: psutil.Process) -> Iterator[dict[str, int]]:
    """Yields the options that send a new process's output to this one's terminal, if it has one."""
    with contextlib.ExitStack() as stack:
        streams: dict[str, int] = {}
        if sys.platform != "win32":
            device = process.terminal()
            if device:
                with contextlib.suppress(OSError):
                    terminal = os.open(device, os.O_WRONLY | os.O_NOCTTY)
                    stack.callback(os.close, terminal)
                    streams = {"stdout": terminal, "stderr": terminal}
        yield streams


class Relaunch(Action[Plan], frozen=True):
    dsh: DshFacts
    host: Host
    start: faults.StartTarget
    losses: tuple[Message, ...]

    @property
    def key(self) -> str:
        return f"relaunch {self.host.pid} {self.host.started_at}"

    @property
    def target(self) -> Target:
        return Target(self.host.pid, msg("DSH"))

    def plan(self) -> Plan:
        lines = list(self.losses)
        if self.host.is_in_safe_mode:
            lines.append(msg("This leaves safe mode."))
        if self.start.dir.name == DESKTOP_PROFILE:
            windows = [self.host.window] if self.host.window else crashed_apps(self.dsh.fresh())
            pids = [window.pid for window in windows]
            return Plan(
                title=msg("Quit DSH, and start the desktop app"),
                lines=(*lines, quit_note()) if windows else tuple(lines),
                touches=Touches(
                    processes=tuple(pids if self.host.window else [*pids, self.host.pid]), programs=("browser",)
                ),
                consent=Consent.NONE,
            )
        if self.start.cwd != self.host.cwd:
            lines.append(msg("The folder that DSH was started in is gone."))
        return Plan(
            title=msg("Quit DSH, and start it in {folder}", folder=self.start.cwd),
            lines=tuple(lines),
            touches=Touches(processes=(self.host.pid,), programs=(self.start.dsh[-1],)),
            consent=Consent.NONE,
        )

    def _in_place(self, process: psutil.Process, progress: Progress) -> None:
        """Has the companion turn the process into a new DSH, which so keeps its terminal and its folder.

        Raises `companion.CompanionUnavailable` if the companion cannot do that.
        """
        asked_at = time.time() * 1000
        companion.command(self.host, "restart", profile=self.start.dir.name)

        def is_the_new_host(host: Host) -> bool:
            return host.pid == self.host.pid and host.started_at > asked_at

        await_host(self.dsh, is_the_new_host, lambda: is_alive(process), progress)

    def _quit(self, progress: Progress) -> None:
        quitting = QuitHost(self.host, _QUIT_PATIENCE)
        ended = quitting.run(quitting.plan(), progress)
        if ended.outcome is Outcome.REFUSED:
            raise Refused(ended.detail)
        if ended.outcome is Outcome.FAILED:
            raise Problem(msg("it was asked to quit, and has not. Once it has, run `closeout start`"))

    def _as_new_process(self, process: psutil.Process, progress: Progress) -> Host:
        """Quits the host and starts a new one with the same arguments and environment.

        These may hold keys, so they are only kept in memory.
        """
        patches = []
        for patch in self.start.patches:
            patches += ["--patch", str(patch)]
        others = launches.other_arguments(process.cmdline())
        command = [*self.start.dsh, "--profile", self.start.dir.name, *patches, *others]
        environment = process.environ() | {"DSH_HOME": str(self.host.home)}
        with _terminal_of(process) as streams:
            self._quit(progress)
            uncancellable = Progress(progress.say)  # DSH has quit, so it must be brought back.
            return launch(self.dsh, command, uncancellable, cwd=self.start.cwd, env=environment, **streams)

    def run(self, plan: Plan, progress: Progress) -> Result:
        with only_start():
            process = _process_of(self.host)
            last_runs(self.dsh.fresh())  # This saves the run, so `start` works even if Closeout is killed now.
            progress.say(msg("Restarting DSH…"))
            if self.start.dir.name == DESKTOP_PROFILE:
                quit_crashed_apps(self.dsh, progress)  # Until that has worked, a DSH in safe mode keeps running.
                self._quit(progress)
                launch_app(self.dsh, self.start.dsh, self.host.home, Progress(progress.say))
                return done(msg("the desktop app is running again"))
            has_same_patches = len(self.start.patches) == len(self.host.launch.patches)
            if self.start.cwd == self.host.cwd and has_same_patches:
                with contextlib.suppress(companion.CompanionUnavailable):
                    self._in_place(process, progress)
                    return done(msg("it is running again in its terminal"))
            new = self._as_new_process(process, progress)
            return done(msg("it is running again as PID {pid}; `closeout quit` ends it", pid=new.pid))
