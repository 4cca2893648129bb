"""Reports what agents have left running in a manager, and stops it there. Nothing is ever removed."""

from collections.abc import Iterator

import psutil

from tray_app.dsh.facts import DshFacts
from tray_app.engine.checks import Check
from tray_app.engine.facts import TICK, fact
from tray_app.features.leftovers import owners, pm2
from tray_app.features.leftovers.managed import Managed
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Weight, unchecked
from tray_app.model.secrets import mask
from tray_app.model.text import BRIEF, Ago, Message, msg, shortened
from tray_app.system import programs
from tray_app.system.processes import GONE

_STOP_LIMIT = 120
_UNCHECKED = unchecked("managers", msg("What runs in Docker, Podman, pm2 and systemd"))
MANAGED = Kind(
    "leftover-managed", Group.GLANCE, msg("{name} was left running by {session}"), Weight.NEEDS_YOU, Topic.LEFTOVERS
)


@fact(max_age=TICK)
def running_managed(dsh: DshFacts) -> list[Managed]:
    found = [*owners.owned(dsh), *pm2.running(dsh)]
    return list({(it.pm2_home, it.id): it for it in found}.values())  # `docker` may be another name for Podman.


class StopManaged(Action[Plan], frozen=True):
    dsh: DshFacts
    managed: Managed

    @property
    def label(self) -> Message:
        return msg("Stop") if self.is_bulk else msg("Stop…")

    @property
    def key(self) -> str:
        return f"{self.managed.manager} {self.managed.id}"

    @property
    def target(self) -> Target:
        managed = self.managed
        text = msg("{name} ({manager}, port {ports})") if managed.ports else msg("{name} ({manager})")
        return Target(self.key, text.filled(name=mask(managed.name), manager=managed.manager, ports=managed.ports))

    @property
    def is_bulk(self) -> bool:
        return self.managed.doubt is None

    def plan(self) -> Plan:
        managed = self.managed
        return Plan(
            title=msg("Stop {name}", name=self.target.name),
            lines=(managed.doubt,) if managed.doubt else (),
            touches=Touches(programs=() if managed.pm2_home else managed.stop_command[:1], resources=(self.key,)),
            consent=Consent.ASK if managed.doubt else Consent.NONE,
            verb=msg("&Stop"),
        )

    def _is_running(self) -> bool:
        return any(
            (it.stop_command, it.name) == (self.managed.stop_command, self.managed.name)
            for it in running_managed(self.dsh.fresh())
        )

    def run(self, plan: Plan, progress: Progress) -> Result:
        if not self._is_running():
            return GONE
        if self.managed.pm2_home:
            pm2.stop(self.managed.pm2_home, self.managed.id)
        else:
            name, *words = self.managed.stop_command
            programs.run([programs.find(name) or name, *words], _STOP_LIMIT, cancel=progress.cancel)
        if self._is_running():
            return Result(Outcome.FAILED, msg("it was asked to end, and has not yet"))
        return Result(Outcome.STOPPED, msg("stopped"))


def _unread_logs(dsh: DshFacts) -> Iterator[Finding]:
    """A log that cannot be read may hide that its session has started a container."""
    if dsh.sessions.unreadable and any(map(programs.find, ("docker", "podman", "systemd-run"))):
        booted_at = psutil.boot_time() * 1000
        yield from _UNCHECKED.each(cause for log, cause in dsh.sessions.unreadable if log.written_at > booted_at)


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    _ = dsh.sessions  # A first read of many logs may take longer than the limit for the managers.
    for managed in running_managed(dsh):
        stop = StopManaged(dsh, managed)
        session = dsh.session_name(managed.session)
        yield MANAGED.found(
            stop.key,
            NextStep(managed.stop_command, stop),
            label=stop.target.name,
            state=(managed.name, managed.start_id),  # pm2 gives its ids out again.
            since=managed.started_at,
            owner=managed.session,
            note=msg(
                "from {session} · started {when}", session=shortened(session, BRIEF), when=Ago(managed.started_at)
            ),
            name=stop.target.name,
            session=session,
        )


MANAGERS_CHECK = Check(_UNCHECKED, _rule)
UNREAD_LOGS_CHECK = Check(_UNCHECKED, _unread_logs)  # for a report that does not name these logs anyway
