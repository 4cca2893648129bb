"""What exists only in a running host: jobs, terminals, open questions and queued prompts."""

from collections import defaultdict
from collections.abc import Iterator

from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sessions import check_step
from tray_app.checks.sources import not_checked
from tray_app.dsh.companion import HostMemory, Item
from tray_app.dsh.hosts import Host
from tray_app.problems import Unreadable
from tray_app.report import Action, Finding, Group, Step, Weight
from tray_app.text import Message, msg, plural

_QUIT = Step(("closeout", "quit"), Action.QUIT)


def _by_session(items: list[Item] | None) -> dict[str | None, list[Item]]:
    grouped = defaultdict(list)
    for item in items or ():
        grouped[item.session].append(item)
    return grouped


def _at_stake(kind: str, host: Host, session: str | None, text: Message, state: object) -> Finding:
    step = check_step(session) if session else _QUIT
    return Finding(kind, Group.GLANCE, text, step, Weight.WORK, f"{host.pid}/{session}", str(state), host=host.pid)


def _work(facts: AppFacts, host: Host, memory: HostMemory) -> Iterator[Finding]:
    for session, jobs in _by_session(memory.jobs).items():
        name = facts.session_name(session) if session else "DSH"
        text = plural("{session} has {n} job running", "{session} has {n} jobs running", len(jobs), session=name)
        yield _at_stake("jobs-running", host, session, text, [job.id for job in jobs])
    for session, asks in _by_session(memory.waiting).items():
        text = plural(
            "{session} has {n} approval or question open",
            "{session} has {n} approvals or questions open",
            len(asks),
            session=facts.session_name(session),
        )
        yield _at_stake("answers-open", host, session, text, [ask.id for ask in asks])
    for loaded in (loaded for loaded in memory.sessions or () if loaded.queued):
        text = plural(
            "{session} has {n} queued prompt, which a quit discards",
            "{session} has {n} queued prompts, which a quit discards",
            loaded.queued,
            session=facts.session_name(loaded.id),
        )
        yield _at_stake("prompts-queued", host, loaded.id, text, loaded.queued)
    if terminals := memory.terminal_pids:
        text = plural("{n} terminal is open in DSH", "{n} terminals are open in DSH", len(terminals))
        yield _at_stake("terminals-open", host, None, text, terminals)


def _check_host(facts: AppFacts, host: Host, memory: HostMemory) -> Iterator[Finding]:
    yield from (work := list(_work(facts, host, memory)))
    subject = str(host.pid)
    if reminders := len(memory.schedules or ()):
        text = plural(
            "{n} reminder is set; one that falls due is delivered after the next start",
            "{n} reminders are set; one that falls due is delivered after the next start",
            reminders,
        )
        yield Finding("reminders", Group.FINE, text, subject=subject)
    sections = {
        msg("jobs"): memory.jobs,
        msg("terminals"): memory.terminal_pids,
        msg("approvals"): memory.waiting,
        msg("queued prompts"): memory.sessions,
        msg("reminders"): memory.schedules,
    }
    if unknown := tuple(name for name, section in sections.items() if section is None):
        text = msg("This DSH does not tell about its {sections}", sections=unknown)
        yield Finding("host-memory-partial", Group.SKIPPED, text, subject=subject)
    if not work and (known := tuple(name for name, section in sections.items() if section == [])):
        yield Finding("host-memory", Group.FINE, msg("DSH has no open {sections}", sections=known), subject=subject)


def check(facts: AppFacts) -> Iterator[Finding]:
    if not facts.hosts and not any(record.hidden for record in facts.processes.values()):
        yield Finding("host-memory", Group.FINE, msg("No jobs, terminals or approvals are open"))
    for host in facts.hosts:
        memory = facts.host_memory.get(host.pid)
        if isinstance(memory, Unreadable):
            yield not_checked("host-memory", msg("Jobs, terminals and approvals"), memory.cause, str(host.pid))
        elif memory is None:
            text = msg("Jobs, terminals and approvals can only be seen with the companion plugin")
            step = Step(("closeout", "companion", "install"))
            yield Finding("no-companion", Group.SKIPPED, text, step, subject=str(host.pid))
        else:
            yield from _check_host(facts, host, memory)
