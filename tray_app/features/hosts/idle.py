"""Waiting until no turn runs and nothing is queued."""

from tray_app.dsh.companion import HostMemory
from tray_app.dsh.facts import DshFacts
from tray_app.model.actions import Progress
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg

_POLL = 0.5
_CALM_LOOKS = 3  # between one turn and the next, a host is idle for a moment


def _at_work(dsh: DshFacts) -> tuple[set[str], set[str]]:
    """The sessions that are busy, and those of them that wait for the user. Raises where that cannot be read."""
    busy, asking, unseen = set[str](), set[str](), False
    for memory in dsh.host_memory.values():
        if isinstance(memory, Message):
            raise Unreadable(memory)
        if memory and memory.sessions is not None:
            busy |= {it.id for it in memory.sessions if it.status == "running" or it.queued}
            asking |= {item.session or "" for item in memory.waiting or ()}
        else:
            unseen = True
    for log, cause in dsh.sessions.unreadable if unseen else ():
        if dsh.holder_of(log):
            raise Unreadable(cause)
    for session in dsh.sessions.sessions if unseen else ():
        summary = session.summary
        if dsh.is_running(session) or (any(summary.queued.values()) and dsh.holder_of(session.log)):
            busy.add(session.id)
            asking |= {session.id} if summary.open_approvals or summary.open_questions else set()
    return busy | asking, asking


def what_a_wait_leaves(dsh: DshFacts) -> list[Message]:
    lines = [msg("Closeout waits until no turn runs and nothing is queued, and then checks again.")]
    jobs = (job for memory in dsh.host_memory.values() if isinstance(memory, HostMemory) for job in memory.jobs or ())
    return lines + [msg("It does not wait for the job {name}.", name=job.description or job.id) for job in jobs]


def wait_until_idle(dsh: DshFacts, progress: Progress) -> None:
    calm, told, said = 0, set[str](), None
    while calm < _CALM_LOOKS:
        facts, asking = dsh.fresh(), set[str]()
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
            progress.say(said := text)
        calm, told = 0 if text else calm + 1, asking
        facts.release()
        progress.cancel.wait(_POLL)
        progress.stop_if_cancelled()
