"""Restarting DSH: wait, rehearse the start that will follow, look again, and only then quit and start."""

from collections.abc import Iterator

from tray_app.dsh import launches, reopening
from tray_app.dsh.companion import HostMemory
from tray_app.dsh.crashes import crashed_apps
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.dsh.last_runs import last_runs
from tray_app.dsh.profile import faults
from tray_app.dsh.reopening import dsh_for_log
from tray_app.dsh.sessions import Session
from tray_app.engine.steps import Composite, preparation, step
from tray_app.features import startup
from tray_app.features.hosts.idle import WaitUntilIdle
from tray_app.features.hosts.launching import port_of
from tray_app.features.hosts.relaunch import Relaunch, next_start
from tray_app.features.hosts.resuming import ResumeInterruptedTurns, interrupted_sessions
from tray_app.features.hosts.starting import StartDsh
from tray_app.model.actions import Plan
from tray_app.model.problems import Refused
from tray_app.model.state import START_KEY
from tray_app.model.text import Message, msg

_NOT_RESTARTED = msg("DSH was not restarted. {cause}")


def _running_turns(dsh: DshFacts, host: Host) -> list[Session]:
    running = []
    for session in dsh.sessions.sessions:
        holder = dsh.host_that_holds(session.log)
        if not session.header.is_child and dsh.is_running(session) and holder and holder.pid == host.pid:
            running.append(session)
    return running


class Restart(Composite[Plan], frozen=True):
    dsh: DshFacts
    profile: str = ""
    resumes: bool = False
    when_idle: bool = False
    force: bool = False  # without a rehearsal

    @property
    def label(self) -> Message:
        return msg("&Restart and continue") if self.resumes else msg("&Restart")

    @property
    def key(self) -> str:
        return START_KEY

    def _host(self, dsh: DshFacts) -> Host:
        """Returns the host to restart, which is the last one that serves a page. Refuses if that is not safe."""
        host = next((host for host in reversed(dsh.hosts) if port_of(host)), None)
        if host is None:
            raise Refused(msg("no DSH with a web page is running; `closeout start` starts one"))
        if host.window and self.profile not in ("", launches.DESKTOP_PROFILE):
            raise Refused(msg("the desktop app can only run its own profile"))
        if host.launch.kind is not launches.LaunchKind.TERMINAL and not host.window:
            raise Refused(msg("it belongs to a desktop app; restart it from that app's own menu"))
        if not host.launch.command:
            raise Refused(msg("Closeout cannot tell that you started this DSH yourself, so it will not run it"))
        return host

    def _preparations(self, start: faults.StartTarget) -> Iterator[Plan]:
        if self.when_idle:
            yield preparation(WaitUntilIdle(self.dsh))
        if not self.force:
            yield preparation(startup.RequireStartable(start, _NOT_RESTARTED))
            if self.when_idle:
                yield preparation(WaitUntilIdle(self.dsh, is_second_wait=True))

    def _losses(self, dsh: DshFacts, host: Host, running: list[Session]) -> Iterator[Message]:
        """Yields a line for each thing that the restart would lose.

        The plan is made again after the rehearsal, and the user must agree again if there is a new loss by then.
        """
        for session in running:
            yield msg("The turn of {session} will be interrupted.", session=session.name)
        memory = dsh.host_memory.get(host.pid)
        if isinstance(memory, HostMemory) and not self.when_idle:
            for job in memory.jobs or ():
                yield msg("The job “{name}” will be stopped.", name=job.description or job.id)
            for loaded in memory.sessions or ():
                if loaded.queued:
                    yield msg("The queued prompts of {session} will be discarded.", session=dsh.session_name(loaded.id))
        for session in dsh.sessions.sessions:
            if not dsh.host_that_holds(session.log):
                continue
            causes = reopening.causes(session.summary, dsh_for_log(session.summary, dsh)[1])
            if causes:
                yield msg("DSH will not reopen {session}: {causes}", session=session.name, causes=causes)

    def _is_for_app_without_host(self, dsh: DshFacts) -> bool:
        """Whether the desktop app has crashed, or the user has quit it, perhaps during this restart's test start."""
        if dsh.hosts:
            is_named = self.profile == launches.DESKTOP_PROFILE
            return is_named and bool(crashed_apps(dsh)) and not any(host.is_in_safe_mode for host in dsh.hosts)
        return bool(dsh.app_windows) or any(run.is_desktop_app for run in last_runs(dsh)[-1:])

    def _plan_for_app_without_host(self, dsh: DshFacts) -> Plan:
        [target] = startup.targets(dsh.fresh(launches.DESKTOP_PROFILE))
        steps = [] if self.force else [preparation(startup.RequireStartable(target, _NOT_RESTARTED))]
        steps.append(step(StartDsh(self.dsh, launches.DESKTOP_PROFILE), is_required=True))
        if self.resumes:
            steps.append(step(ResumeInterruptedTurns(self.dsh, tuple(interrupted_sessions(dsh)))))
        return Plan(title=msg("Restart the desktop app"), verb=self.label, steps=tuple(steps))

    def plan(self) -> Plan:
        dsh = self.dsh.fresh()
        if self._is_for_app_without_host(dsh):
            return self._plan_for_app_without_host(dsh)
        host = self._host(dsh)
        start = next_start(host, self.profile)
        running = [] if self.when_idle else _running_turns(dsh, host)
        losses = tuple(self._losses(dsh, host, running))
        steps = [*self._preparations(start), step(Relaunch(self.dsh, host, start, losses), is_required=True)]
        if self.resumes:
            steps.append(step(ResumeInterruptedTurns(self.dsh, tuple(running))))
        return Plan(
            title=msg("Restart DSH (PID {pid}) on profile {name}", pid=host.pid, name=start.dir.name),
            verb=self.label,
            steps=tuple(steps),
        )
