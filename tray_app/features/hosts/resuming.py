"""Asks a session whose turn was interrupted to continue."""

import time

from msgspec.structs import replace

from tray_app.dsh import companion
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.launches import DESKTOP_PROFILE
from tray_app.dsh.profile.targets import next_command
from tray_app.dsh.reopening import dsh_for_log
from tray_app.dsh.session_action import SessionAction
from tray_app.dsh.session_facts import SessionFacts
from tray_app.dsh.sessions import Session
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import Batch, Composite, step
from tray_app.features.hosts import cut_commands
from tray_app.features.hosts.starting import StartDsh
from tray_app.features.leftovers import Leftover
from tray_app.model.actions import Action, Consent, Outcome, Plan, Progress, Result, Target, Touches
from tray_app.model.options import SessionOptions
from tray_app.model.problems import Problem, Refused, Unreadable
from tray_app.model.state import START_KEY
from tray_app.model.text import Message, msg, tr
from tray_app.system import folders
from tray_app.system.lock import locked

_LOGGED_WITHIN = 15.0  # seconds for the new turn to appear in the log


def interrupted_sessions(dsh: DshFacts) -> list[Session]:
    """Returns those of the last 30 days, however many sessions there are."""
    archived = attempt(lambda: dsh.archived, set())
    since = (time.time() - 30 * 86_400) * 1000
    return [
        session
        for session in dsh.readers.store.read([log for log in dsh.listing.logs if log.written_at >= since]).sessions
        if not session.header.is_child and session.id not in archived and dsh.is_interrupted(session)
    ]


class ContinuePlan(Plan, frozen=True, kw_only=True):
    commands: list[Leftover]  # those of the interrupted turn that still run


class ResumeSession(SessionAction[ContinuePlan], frozen=True):
    """Asks one session to continue its interrupted turn. It starts DSH first, if that is needed."""

    follows_a_start: bool = False  # An earlier step of the same plan starts DSH.
    stopped_ports: tuple[int, ...] = ()  # With these, the agent is asked to start its servers again.

    @property
    def label(self) -> Message:
        return msg("Continue…")

    def _read(self) -> tuple[Session, DshFacts]:
        facts = SessionFacts(SessionOptions(self.dsh.home, self.session), self.dsh.fresh())
        return facts.session, facts.dsh

    def _require_interrupted(self) -> tuple[Session, DshFacts]:
        """Reads the session afresh, and refuses unless it is a main session with an interrupted turn."""
        session, dsh = self._read()
        if session.header.is_child or not (dsh.is_interrupted(session) or self.stopped_ports):
            raise Refused(msg("it has no interrupted turn"))
        return session, dsh

    def plan(self) -> ContinuePlan:
        session, dsh = self._require_interrupted()
        commands = attempt(lambda: cut_commands.commands_of_last_turn(session, dsh), [])
        steps = list(cut_commands.steps_for(commands, self.dsh))
        if not dsh.hosts_for(session.log):
            if not companion.plugin_file(session.home).exists():
                raise Refused(msg("this needs the companion plugin; `closeout companion install` adds it"))
            if not self.follows_a_start:
                command, _ = dsh_for_log(session.summary, dsh)
                needs_app = command != next_command(dsh)  # The DSH that ran last is too old for this session.
                starting = StartDsh(self.dsh, DESKTOP_PROFILE if needs_app else "")
                steps.append(step(starting, starting.plan(), is_required=True))
        about_servers = msg("The agent is asked to start its server on port {ports} again.", ports=self.stopped_ports)
        return ContinuePlan(
            title=msg("Continue {session}", session=session.name),
            lines=(*([about_servers] if self.stopped_ports else ()), msg("This uses one model turn.")),
            touches=Touches(resources=(self.key,)),
            verb=msg("&Continue"),
            steps=tuple(steps),
            commands=commands,
        )

    def _prompt(self, plan: ContinuePlan, is_interrupted: bool) -> str:
        sentences = []
        if is_interrupted:
            text = tr(
                "DSH ended in the middle of your last turn. Check what had taken effect, then continue with the task."
            )
            sentences += [text, cut_commands.note_for_agent(plan.commands)]
        if self.stopped_ports:
            ports = self.stopped_ports
            sentences.append(
                tr("Your server on port {ports} was stopped when the day ended. Start it again.", ports=ports)
            )
        return " ".join(filter(None, sentences))

    def run(self, plan: ContinuePlan, progress: Progress) -> Result:
        session, dsh = self._require_interrupted()
        for first in plan.selected_steps:
            assert first.action
            is_started = isinstance(first.action, StartDsh) and dsh.hosts_for(
                session.log
            )  # by an earlier session's step
            result = None if is_started else first.action.run(first, progress)
            if result and not result.outcome.succeeded:
                raise Problem(result.detail)
        with locked(folders.data() / "resume.lock", patience=_LOGGED_WITHIN):
            session, dsh = self._require_interrupted()
            companion.prompt(dsh.hosts_for(session.log), self._prompt(plan, dsh.is_interrupted(session)), session.id)
            deadline = time.monotonic() + _LOGGED_WITHIN
            while self._read()[0].summary.turns == session.summary.turns:
                if time.monotonic() > deadline:
                    raise Unreadable(msg("DSH accepted the prompt, but no turn has begun"))
                time.sleep(0.2)
        return Result(Outcome.DONE, msg("it is continuing"), Target(session.id, session.name))


class ResumePlan(Plan, frozen=True, kw_only=True):
    sessions: tuple[str, ...]


class ResumeInterruptedTurns(Action[ResumePlan], frozen=True):
    """The last step of a restart. Of the turns that run now, it continues those that the restart really cuts off."""

    dsh: DshFacts
    running: tuple[Session, ...]

    def plan(self) -> ResumePlan:
        return ResumePlan(
            title=msg("Ask each interrupted session to continue"),
            touches=Touches(resources=tuple(ResumeSession(self.dsh, session.id).key for session in self.running)),
            consent=Consent.NONE,
            sessions=tuple(session.id for session in self.running),
        )

    def run(self, plan: ResumePlan, progress: Progress) -> Result:
        interrupted = [session for session in interrupted_sessions(self.dsh.fresh()) if session.id in plan.sessions]
        batch = Batch(tuple(ResumeSession(self.dsh, session.id) for session in interrupted))
        # The restart's plan did not offer to wait for a command or to stop it. The agent is still told of it.
        prompts_only = batch.plan().with_selection(lambda item: isinstance(item.action, ResumeSession))
        return batch.run(prompts_only, progress)


class StartAndResume(Composite[Plan], frozen=True):
    """Starts DSH, and asks interrupted sessions to continue: those that are named, or else all."""

    dsh: DshFacts
    sessions: tuple[str, ...] | None = None  # The popup names those that it has shown, which are then not asked about.

    @property
    def label(self) -> Message:
        return msg("&Start DSH and continue")

    @property
    def key(self) -> str:
        return START_KEY

    def plan(self) -> Plan:
        dsh = self.dsh.fresh()
        steps = [] if dsh.hosts else [step(StartDsh(self.dsh), is_required=True)]
        for session in interrupted_sessions(dsh):
            if self.sessions is None or session.id in self.sessions:
                steps.append(step(ResumeSession(self.dsh, session.id, follows_a_start=True)))
        if self.sessions is not None:
            steps = [item if item.touches.paths else replace(item, consent=Consent.NONE) for item in steps]
        return Plan(title=msg("Start DSH and continue"), consent=Consent.NONE, verb=self.label, steps=tuple(steps))
