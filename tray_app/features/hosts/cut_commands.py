"""The commands of an interrupted turn that still run. An agent that does not know of one may start it a second time."""

from collections.abc import Iterator

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.sessions import Session
from tray_app.engine.steps import step
from tray_app.features import leftovers
from tray_app.features.leftovers import Leftover, StopLeftover
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, Target, done
from tray_app.model.text import msg, tr
from tray_app.system.processes import is_gone


def commands_of_last_turn(session: Session, dsh: DshFacts) -> list[Leftover]:
    turn_began = session.summary.last_turn_at or 0
    return [
        leftover
        for leftover in leftovers.running_leftovers(dsh)
        if leftover.session == session.id and leftover.is_certain and leftover.started_at >= turn_began - 1000
    ]


class WaitForCommand(Action[Plan], frozen=True):
    command: Leftover

    @property
    def key(self) -> str:
        return f"wait for {self.command.pid}"

    @property
    def target(self) -> Target:
        return Target(self.command.pid, self.command.label)

    def plan(self) -> Plan:
        return Plan(title=msg("Wait for {name}, which is still running", name=self.command.label), consent=Consent.ASK)

    def run(self, plan: Plan, progress: Progress) -> Result:
        progress.say(msg("Waiting for {sessions}…", sessions=self.command.label))
        with progress.waiting():
            while not is_gone(self.command.pid, self.command.started_at):
                progress.pause()
        return done(msg("has ended"))


def steps_for(commands: list[Leftover], dsh: DshFacts) -> Iterator[Plan]:
    """Offers to stop each command or to wait for it. A server never ends by itself, so it is not waited for."""
    for command in commands:
        yield step(StopLeftover(dsh, command, is_chosen=False), selected=False)
        if not command.ports:
            yield step(WaitForCommand(command))


def note_for_agent(commands: list[Leftover]) -> str:
    sentences = []
    for command in commands:
        if is_gone(command.pid, command.started_at):
            sentences.append(
                tr("{name} kept running after that. It has now ended, and its output is lost.", name=command.label)
            )
        else:
            sentences.append(tr("{name} is still running. Do not start it a second time.", name=command.label))
    return " ".join(sentences)
