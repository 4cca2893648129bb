"""What exists only in a running host: jobs, terminals, open questions and queued prompts."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from tray_app.dsh.companion import HostMemory, Item
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.engine.checks import Check
from tray_app.features.setup import SetUp
from tray_app.model.findings import Finding, Group, Kind, Step, Weight, check_step, unchecked
from tray_app.model.pages import QuitButton
from tray_app.model.text import Message, msg, plural
from tray_app.model.views import Part

JOBS = Kind(
    "jobs-running", Group.GLANCE, plural("{session} has {n} job running", "{session} has {n} jobs running"), Weight.WORK
)
ANSWERS = Kind(
    "answers-open",
    Group.GLANCE,
    plural("{session} has {n} approval or question open", "{session} has {n} approvals or questions open"),
    Weight.WORK,
)
PROMPTS = Kind(
    "prompts-queued",
    Group.GLANCE,
    plural(
        "{session} has {n} queued prompt, which a quit discards",
        "{session} has {n} queued prompts, which a quit discards",
    ),
    Weight.WORK,
)
TERMINALS = Kind(
    "terminals-open", Group.GLANCE, plural("{n} terminal is open in DSH", "{n} terminals are open in DSH"), Weight.WORK
)
REMINDERS = Kind(
    "reminders",
    Group.FINE,
    plural(
        "{n} reminder is set; one that falls due is delivered after the next start",
        "{n} reminders are set; one that falls due is delivered after the next start",
    ),
)
NOTHING_OPEN = Kind("host-memory", Group.FINE, msg("No jobs, terminals or approvals are open"))
PARTIAL = Kind("host-memory-partial", Group.SKIPPED, msg("This DSH does not tell about its {sections}"))
NO_COMPANION = Kind(
    "no-companion", Group.SKIPPED, msg("Jobs, terminals and approvals can only be seen with the companion plugin")
)
UNCHECKED = unchecked("host-memory", msg("Jobs, terminals and approvals"))


def _ids_by_session(items: list[Item] | None) -> dict[str | None, list[str | None]]:
    grouped = defaultdict(list)
    for item in items or ():
        grouped[item.session].append(item.id)
    return grouped


def _work(dsh: DshFacts, host: Host, memory: HostMemory) -> Iterator[Finding]:
    def at_stake(kind: Kind, session: str | None, count: int, state: object) -> Finding:
        step = check_step(session) if session else Step(("closeout", "quit"), QuitButton())
        name = dsh.session_name(session) if session else "DSH"
        return kind.found(f"{host.pid}/{session}", step, n=count, state=state, host=host.pid, session=name)

    for kind, items in ((JOBS, memory.jobs), (ANSWERS, memory.waiting)):
        yield from (at_stake(kind, session, len(ids), ids) for session, ids in _ids_by_session(items).items())
    yield from (at_stake(PROMPTS, it.id, it.queued, it.queued) for it in memory.sessions or () if it.queued)
    if terminals := memory.terminal_pids:
        yield at_stake(TERMINALS, None, len(terminals), terminals)


def _check_host(dsh: DshFacts, host: Host, memory: HostMemory) -> Iterator[Finding]:
    yield from (work := list(_work(dsh, host, memory)))
    if reminders := len(memory.schedules or ()):
        yield REMINDERS.found(host.pid, n=reminders)
    sections = {
        msg("jobs"): memory.jobs,
        msg("terminals"): memory.terminal_pids,
        msg("approvals"): memory.waiting,
        msg("queued prompts"): memory.sessions,
        msg("reminders"): memory.schedules,
    }
    if unknown := tuple(name for name, section in sections.items() if section is None):
        yield PARTIAL.found(host.pid, sections=unknown)
    if not work and (known := tuple(name for name, section in sections.items() if section == [])):
        yield NOTHING_OPEN.found(host.pid, text=msg("DSH has no open {sections}", sections=known))


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    hosts, answers = dsh.hosts, dsh.host_memory
    if not hosts and not any(record.hidden for record in dsh.processes.values()):
        yield NOTHING_OPEN.found()
    for host in hosts:
        memory = answers.get(host.pid)
        if isinstance(memory, Message):
            yield replace(UNCHECKED.failed(memory, host.pid), host=host.pid)
        elif memory is None:
            yield NO_COMPANION.found(
                host.pid, Step(("closeout", "companion", "install"), SetUp(Part.COMPANION, host.home))
            )
        else:
            yield from _check_host(dsh, host, memory)


CHECK = Check(UNCHECKED, _rule)
