"""Waiting until no turn runs and nothing is queued."""

from msgspec import Struct

from tray_app.dsh.activity import Activity
from tray_app.dsh.companion import HostMemory
from tray_app.dsh.digests import Digests
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.sessions import Session
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, done
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg

_POLL = 0.5
_IDLE_POLLS_NEEDED = 3  # One is not enough, because a host is idle for a moment between two turns.


class _Activity(Struct):
    busy: set[str] = set()  # ids of the sessions that run a turn, have a queued prompt or wait for the user
    asking: set[str] = set()  # those of them that wait for the user


def _read_activity(dsh: DshFacts) -> _Activity:
    """Finds the busy sessions from the companions, or from the logs where needed. Raises Unreadable if it cannot."""
    activity = _Activity()
    needs_logs = False
    for memory in dsh.host_memory.values():
        if isinstance(memory, Message):
            raise Unreadable(memory)
        if memory and memory.sessions is not None:
            activity.busy |= {loaded.id for loaded in memory.sessions if loaded.status == "running" or loaded.queued}
            activity.busy |= {job.session or "" for job in memory.jobs or () if job.is_long_command}
            activity.asking |= {item.session or "" for item in memory.waiting or ()}
        else:
            needs_logs = True
    if needs_logs:
        _add_activity_from_logs(activity, dsh)
    activity.busy |= {session.id for session in dsh.sessions.sessions if dsh.runs_external_subagent(session)}
    activity.busy |= activity.asking
    return activity


def _runs_a_long_command(session: Session, dsh: DshFacts) -> bool:
    if not dsh.host_that_holds(session.log):
        return False
    [activity] = Digests(Activity).read([session.log])
    if isinstance(activity, Unreadable):
        raise activity
    return activity.runs_a_long_command


def _add_activity_from_logs(activity: _Activity, dsh: DshFacts) -> None:
    for log, cause in dsh.sessions.unreadable:
        if dsh.host_that_holds(log):
            raise Unreadable(cause)
    for session in dsh.sessions.sessions:
        summary = session.summary
        is_due = any(summary.queued.values()) or _runs_a_long_command(session, dsh)
        if dsh.is_running(session) or (is_due and dsh.host_that_holds(session.log)):
            activity.busy.add(session.id)
            if summary.open_approvals or summary.open_questions:
                activity.asking.add(session.id)


class WaitUntilIdle(Action[Plan], frozen=True):
    dsh: DshFacts
    is_second_wait: bool = False  # A turn may begin while another preparation runs.

    @property
    def key(self) -> str:
        return "wait again" if self.is_second_wait else "wait"

    def plan(self) -> Plan:
        if self.is_second_wait:
            return Plan(title=msg("Wait again if a new turn has begun"), consent=Consent.NONE)
        lines = []
        for memory in self.dsh.fresh().host_memory.values():
            for job in (memory.jobs or ()) if isinstance(memory, HostMemory) else ():
                if not job.is_long_command:
                    text = msg("Closeout does not wait for the background job “{name}”. It ends when DSH quits.")
                    lines.append(text.filled(name=job.description or job.id))
        title = msg("Wait for running turns and their commands to finish")
        return Plan(title=title, lines=tuple(lines), consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        with progress.waiting():
            _wait_until_idle(self.dsh, progress)
        return done(msg("DSH is idle."))


def _wait_until_idle(dsh: DshFacts, progress: Progress) -> None:
    """Blocks until DSH is idle. It reports what it waits for, and alerts the user when a session needs an answer."""
    idle_polls = 0
    already_alerted = set[str]()
    last_text = None
    while idle_polls < _IDLE_POLLS_NEEDED:
        facts = dsh.fresh()
        asking = set[str]()
        try:
            activity = _read_activity(facts)
            asking = activity.asking
            text = None
            if activity.busy:
                text = msg("Waiting for {sessions}…", sessions=tuple(map(facts.session_name, sorted(activity.busy))))
        except Unreadable as error:
            text = msg("Waiting, since it is not known whether DSH is idle: {cause}", cause=error.cause)
        for session in asking - already_alerted:
            progress.alert(msg("{session} is waiting for your answer", session=facts.session_name(session)))
        if text and text != last_text:
            last_text = text
            progress.say(last_text)
        idle_polls = 0 if text else idle_polls + 1
        already_alerted = asking
        facts.release()
        progress.pause(_POLL)
