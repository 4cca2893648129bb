"""Stopping one of DSH's jobs."""

import time
from collections.abc import Iterator, Sequence

from tray_app.dsh import companion
from tray_app.dsh.companion import HostItem, HostMemory
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import Batch, NoOp
from tray_app.model.actions import Action, AnyAction, Outcome, Plan, Progress, Result, Target, Touches, done
from tray_app.model.details import JobDetails
from tray_app.model.text import Message, msg, verbatim

_PATIENCE = 8.0  # DSH kills a job that ignores its signal after about 3 s


class StopJob(Action[Plan], frozen=True):
    host: Host
    job: HostItem

    @property
    def label(self) -> Message:
        return msg("Stop…")

    @property
    def key(self) -> str:
        return f"job {self.host.pid} {self.job.id}"

    @property
    def target(self) -> Target:
        return Target(str(self.job.id), verbatim(self.job.description or self.job.id))

    def _is_running(self) -> bool:
        """Looks for the job by id and start time, because a restarted host counts its jobs from 1 again."""
        memory = companion.host_memory(self.host)
        if not memory or not memory.jobs:
            return False
        return any(job.id == self.job.id and job.started_at == self.job.started_at for job in memory.jobs)

    def plan(self) -> Plan:
        return Plan(
            title=msg("Stop {name}", name=self.target.name),
            lines=(msg("The agent will be told that you stopped this job."),),
            touches=Touches(resources=(self.key,)),
            verb=msg("&Stop"),
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        if not self._is_running():
            return done(msg("already gone"))
        companion.command(self.host, "stop-job", id=self.job.id)
        deadline = time.monotonic() + _PATIENCE
        while self._is_running():
            if time.monotonic() > deadline:
                return Result(Outcome.FAILED, msg("still running after {seconds} s", seconds=round(_PATIENCE)))
            time.sleep(0.1)
        return done(msg("stopped"))


def _stop_actions(dsh: DshFacts) -> Iterator[StopJob]:
    for host in dsh.hosts:
        memory = dsh.host_memory.get(host.pid)
        if isinstance(memory, HostMemory):
            yield from (StopJob(host, job) for job in memory.jobs or ())


def job_details(dsh: DshFacts) -> list[JobDetails]:
    stops = attempt(lambda: list(_stop_actions(dsh)), [])
    return [
        JobDetails(
            id=str(stop.job.id),
            description=stop.job.description,
            session=stop.job.session,
            started_at=stop.job.started_at,
            host=stop.host.pid,
        )
        for stop in stops
    ]


def stop_jobs(dsh: DshFacts, ids: Sequence[str]) -> Batch:
    """Returns an action that stops the named jobs. A name is a job's id, or PID/ID to choose among hosts."""

    def named(name: str) -> AnyAction:
        matches = [stop for stop in _stop_actions(dsh) if name in (stop.job.id, f"{stop.host.pid}/{stop.job.id}")]
        if len(matches) == 1:
            return matches[0]
        several = msg("several DSH processes have a job with this id; name it as PID/ID")
        return NoOp.named(name, Result(Outcome.REFUSED, several if matches else msg("no such job is running")))

    return Batch(tuple(map(named, dict.fromkeys(ids))))
