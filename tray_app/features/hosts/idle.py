"""Waiting until no turn runs and nothing is queued."""

from tray_app.dsh.companion import HostMemory
from tray_app.dsh.facts import DshFacts
from tray_app.model.actions import Action, Consent, Plan, Progress, Result, done
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg

_POLL = 0.5
_CALM_LOOKS = 3  # between one turn and the next, a host is idle for a moment


def _at_work(dsh: DshFacts) -> tuple[set[str], set[str]]:
    """The sessions that are busy, and those of them that wait for the user. Raises where that cannot be read."""
    busy = set[str]()
    asking = set[str]()
    unseen = False
    for memory in dsh.host_memory.values():
        if isinstance(memory, Message):
            raise Unreadable(memory)
        if memory and memory.sessions is not None:
            busy |= {it.id for it in memory.sessions if it.status == "running" or it.queued}
            asking |= {item.session or "" for item in memory.waiting or ()}
        else:
            unseen = True
    for log, cause in dsh.sessions.unreadable if unseen else ():
        if dsh.host_that_holds(log):
            raise Unreadable(cause)
    for session in dsh.sessions.sessions if unseen else ():
        summary = session.summary
        if dsh.is_running(session) or (any(summary.queued.values()) and dsh.host_that_holds(session.log)):
            busy.add(session.id)
            asking |= {session.id} if summary.open_approvals or summary.open_questions else set()
    return busy | asking, asking


class WaitUntilIdle(Action[Plan], frozen=True):
    dsh: DshFacts
    is_second_wait: bool = False  # A turn may begin while another preparation runs.

    @property
    def key(self) -> str:
        return "wait again" if self.is_second_wait else "wait"

    def plan(self) -> Plan:
        if self.is_second_wait:
            return Plan(title=msg("Wait again, if a turn has begun meanwhile"), consent=Consent.NONE)
        lines = [msg("A job that still runs then ends with DSH.")]
        for memory in self.dsh.fresh().host_memory.values():
            jobs = memory.jobs if isinstance(memory, HostMemory) else None
            lines += [msg("It does not wait for the job {name}.", name=it.description or it.id) for it in jobs or ()]
        title = msg("Wait until no turn runs and nothing is queued")
        return Plan(title=title, lines=tuple(lines), consent=Consent.NONE)

    def run(self, plan: Plan, progress: Progress) -> Result:
        _wait_until_idle(self.dsh, progress)
        return done(msg("DSH is idle."))


def _wait_until_idle(dsh: DshFacts, progress: Progress) -> None:
    calm = 0
    told = set[str]()
    said = None
    while calm < _CALM_LOOKS:
        facts = dsh.fresh()
        asking = set[str]()
        try:
            busy, asking = _at_work(facts)
            text = (
                msg("Waiting for {sessions}…", sessions=tuple(map(facts.session_name, sorted(busy)))) if busy else None
            )
        except Unreadable as error:
            text = msg("Waiting, since it is not known whether DSH is idle: {cause}", cause=error.cause)
        for session in asking - told:
            progress.alert(msg("{session} is waiting for your answer", session=facts.session_name(session)))
        if text and text != said:
            said = text
            progress.say(said)
        calm = 0 if text else calm + 1
        told = asking
        facts.release()
        progress.cancel.wait(_POLL)
        progress.stop_if_cancelled()
