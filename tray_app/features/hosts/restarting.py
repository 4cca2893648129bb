"""Restarting DSH: in its own terminal where the companion can, and else as near to that as the system allows."""

import contextlib
import os
import sys
import time
from pathlib import Path

import psutil

from tray_app.dsh import companion, launches, reopening
from tray_app.dsh.companion import HostMemory
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.profile import faults
from tray_app.dsh.profile.targets import next_release
from tray_app.dsh.sessions import Session
from tray_app.engine.runner import InTurn, summed_up
from tray_app.features import startup
from tray_app.features.hosts.ending import QuitHost
from tray_app.features.hosts.idle import wait_until_idle, what_a_wait_leaves
from tray_app.features.hosts.resuming import CarryOn
from tray_app.features.hosts.starting import await_host, launch, port_of
from tray_app.model.actions import Action, Outcome, Plan, Progress, Result, Target
from tray_app.model.options import as_folder
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg
from tray_app.system.processes import is_alive


class RestartPlan(Plan, frozen=True, kw_only=True):
    host: Host


def _on_profile(argv: list[str], host: Host, profile: str) -> list[str]:
    script = next(
        (
            at
            for at, word in enumerate(argv)
            if at and not word.startswith("-") and os.path.isfile(os.path.join(host.cwd or "", word))
        ),
        0,
    )
    start = script + 1 if len(host.launch.command) > 1 else 1
    words = argv[start:]
    at = next((at for at, word in enumerate(words) if word.partition("=")[0] == "--profile"), 0)
    del words[at : at + 1 + (words[at] == "--profile")]
    return [*argv[:start], "--profile", profile, *words]


class Restart(Action[RestartPlan], frozen=True):
    dsh: DshFacts
    profile: str = ""
    resumes: bool = False
    when_idle: bool = False
    force: bool = False

    @property
    def label(self) -> Message:
        return msg("Restart and &carry on") if self.resumes else msg("&Restart")

    @property
    def key(self) -> str:
        return "start"

    def _target(self, host: Host) -> faults.Target:
        folder = host.home / "profiles" / Path(self.profile).name if self.profile else host.profile_dir
        if folder is None or (self.profile and not folder.is_dir()):
            raise Refused(msg("the folder {path} does not exist", path=folder))
        patches = tuple(as_folder(patch, host.cwd) for patch in host.launch.patches)
        return faults.Target(host.home, folder, host.cwd, patches, host.launch.command)

    def _running(self, dsh: DshFacts, host: Host) -> list[Session]:
        top = (session for session in dsh.sessions.sessions if not session.header.is_child)
        return [it for it in top if dsh.is_running(it) and (holder := dsh.holder_of(it.log)) and holder.pid == host.pid]

    def plan(self) -> RestartPlan:
        dsh = self.dsh.fresh()
        if (host := next((host for host in reversed(dsh.hosts) if port_of(host)), None)) is None:
            raise Refused(msg("no DSH that serves a page is running"))
        if host.launch.kind is not launches.Kind.TERMINAL:
            raise Refused(msg("it belongs to a desktop app; restart it from that app's own menu"))
        lines = [msg("A start is rehearsed first, which runs your plugins. If DSH would not come back, it runs on.")]
        lines = [] if self.force else lines
        if self.when_idle:
            lines += what_a_wait_leaves(dsh)
        else:
            cut = (
                msg("The turn of {session} is cut off, and then asked to carry on.")
                if self.resumes
                else msg("The turn of {session} is cut off.")
            )
            lines += (cut.filled(session=session.name) for session in self._running(dsh, host))
        if isinstance(memory := dsh.host_memory.get(host.pid), HostMemory):
            lines += (msg("The job {name} ends.", name=job.description or job.id) for job in memory.jobs or ())
            queued = (it for it in memory.sessions or () if it.queued and not self.when_idle)
            lines += (
                msg("The queued prompts of {session} are discarded.", session=dsh.session_name(it.id)) for it in queued
            )
        for session in (it for it in dsh.sessions.sessions if dsh.holder_of(it.log)):
            if causes := reopening.causes(session.summary, next_release(dsh)):
                lines.append(msg("DSH will not reopen {session}: {causes}", session=session.name, causes=causes))
        title = msg("Restart DSH (PID {pid}) on profile {name}?", pid=host.pid, name=self._target(host).dir.name)
        return RestartPlan(title=title, lines=tuple(lines), verb=self.label, host=host)

    def _anew(self, host: Host, process: psutil.Process, progress: Progress) -> Host:
        """Its environment holds keys, and only passes through memory."""
        argv, environment = [process.exe(), *process.cmdline()[1:]], process.environ()
        argv = _on_profile(argv, host, Path(self.profile).name) if self.profile else argv
        with contextlib.ExitStack() as stack:
            output: dict[str, object] = {}
            if sys.platform != "win32" and (name := process.terminal()):
                with contextlib.suppress(OSError):
                    stack.callback(os.close, terminal := os.open(name, os.O_WRONLY | os.O_NOCTTY))
                    output = {"stdout": terminal, "stderr": terminal}
            if not (ended := (ending := QuitHost(host)).run(ending.plan(), progress)).outcome.succeeded:
                raise Refused(ended.detail)
            return launch(self.dsh, argv, Progress(progress.say), cwd=host.cwd, env=environment, **output)

    def _restart(self, host: Host, progress: Progress) -> Host:
        if (process := host.process()) is None:
            raise Refused(msg("DSH is not running"))
        progress.say(msg("Restarting DSH…"))
        asked_at = time.time() * 1000
        try:
            companion.command(host, "restart", profile=Path(self.profile).name or None)
        except companion.Unable:
            return self._anew(host, process, progress)
        return await_host(
            self.dsh, lambda new: new.pid == host.pid and new.started_at > asked_at, lambda: is_alive(process), progress
        )

    def run(self, plan: RestartPlan, progress: Progress) -> Result:
        if self.when_idle:
            wait_until_idle(self.dsh, progress)
        if not self.force:
            startup.vouch_for(self._target(plan.host), progress)
        if self.when_idle:  # a turn may have begun during the rehearsal
            wait_until_idle(self.dsh, progress)
        progress.stop_if_cancelled()
        cut = self._running(self.dsh.fresh(), plan.host) if self.resumes else []
        new = self._restart(plan.host, progress)
        where = (
            msg("back in its terminal")
            if new.pid == plan.host.pid
            else msg("back as PID {pid}; `closeout quit` ends it", pid=new.pid)
        )
        progress.tell(result := Result(Outcome.DONE, where, Target(plan.host.pid, msg("DSH"))))
        dsh = self.dsh.fresh()
        still_cut = (it for it in dsh.sessions.sessions if it.id in {s.id for s in cut} and dsh.is_cut(it))
        resuming = InTurn(tuple(CarryOn(self.dsh, session.id) for session in still_cut))
        return summed_up([result, *resuming.run(resuming.plan(), progress).parts])
