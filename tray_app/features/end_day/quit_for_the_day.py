"""The last step of End the day."""

import time
from functools import partial

from msgspec.structs import replace

from tray_app.dsh import companion
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.sessions import Session
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import step
from tray_app.features import hosts, left_off, leftovers, startup
from tray_app.features.quit import QuitKnowingly
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches
from tray_app.model.findings import Finding, Group
from tray_app.model.problems import Refused
from tray_app.model.text import msg


def _running_turns(dsh: DshFacts) -> list[Session]:
    top_level = (session for session in dsh.sessions.sessions if not session.header.is_child)
    return [session for session in top_level if dsh.is_running(session) or dsh.runs_external_subagent(session)]


class QuitForTheDay(Action[Plan], frozen=True):
    """Quits every host, and notes which turns that interrupts."""

    dsh: DshFacts
    blockers: tuple[Finding, ...]  # what would break the next start, as the plan has told the user
    turns: tuple[Finding, ...]  # the running turns that the plan has named
    confirmed_quit_pids: set[int]
    waits: bool  # for turns that are running when its time comes
    stopped_ports: dict[str | None, tuple[int, ...]] = {}  # by session

    @property
    def target(self) -> Target:
        return Target("quit", msg("DSH"))

    def plan(self) -> Plan:
        steps = tuple(
            step(QuitKnowingly(host, confirmed_quit_pids=self.confirmed_quit_pids), is_required=True)
            for host in self.dsh.fresh().hosts
        )
        loss = msg("If you do not wait, the turn of {session} is interrupted. You can continue it later.")
        lines = [finding.text for finding in self.blockers]
        lines += [loss.filled(session=turn.label) for turn in self.turns]
        lines += leftovers.ending_with_dsh(self.dsh.fresh())
        lines.append(msg("What its turns, plugins and MCP servers leave running is stopped too."))
        processes: list[int] = []
        for quitting in steps:
            lines += quitting.lines
            processes += quitting.touches.processes
        return Plan(
            title=msg("Quit DSH"),
            lines=tuple(lines),
            touches=Touches(processes=tuple(processes)),
            consent=Consent.OVERRIDE if self.blockers else Consent.ASK,
        )

    def _require_no_news(self, plan: Plan, dsh: DshFacts) -> None:
        """Raises Refused if the quit would now do harm that the plan has not named."""
        told = {finding.key for finding in self.blockers}
        for finding in startup.CHECK.run(dsh):
            if finding.group is Group.MUST and finding.key not in told:
                raise Refused(msg("it keeps running. {cause}", cause=finding.text))
        for session in _running_turns(dsh):
            if session.id not in (turn.owner for turn in self.turns):
                raise Refused(msg("it keeps running, because {session} has begun a new turn", session=session.name))
        if any((host.window or host).pid not in plan.touches.processes for host in dsh.hosts):
            raise Refused(msg("it keeps running, because it was started after the plan was made"))

    def _quit_hosts(self, dsh: DshFacts, progress: Progress) -> Result:
        for host in dsh.hosts:
            quitting = QuitKnowingly(host, confirmed_quit_pids=self.confirmed_quit_pids)
            result = quitting.run(quitting.plan(), progress)
            if not result.outcome.succeeded:
                return result
        return Result(Outcome.STOPPED, msg("has quit"))

    def run(self, plan: Plan, progress: Progress) -> Result:
        if self.waits:  # A turn may have begun during the saves.
            waiting = hosts.WaitUntilIdle(self.dsh, is_second_wait=True)
            waiting.run(waiting.plan(), progress)
        dsh = self.dsh.fresh()
        self._require_no_news(plan, dsh)
        for host in dsh.hosts if _running_turns(dsh) else ():
            attempt(partial(companion.command, host, "pause"), None)  # So no command is cut in half.
        before = left_off.recorded(dsh)
        # This is noted before the quit, so that the tray never takes the interruptions for an accident.
        today = left_off.of_today(self.dsh.fresh(), self.stopped_ports)
        left_off.save(replace(before, quit_at=time.time() * 1000, sessions=today))
        result = None
        try:
            result = self._quit_hosts(dsh, progress)
        finally:
            if result is None or not result.outcome.succeeded:
                left_off.save(before)
        return result
