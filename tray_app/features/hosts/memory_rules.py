"""What exists only in a running host: jobs, terminals, open questions and queued prompts."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from tray_app.dsh import companion
from tray_app.dsh.companion import HostItem, HostMemory
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import Host
from tray_app.engine.checks import Check
from tray_app.features.hosts.jobs import StopJob
from tray_app.features.hosts.opening import OpenDsh
from tray_app.features.setup import SetUp
from tray_app.model.findings import Finding, Group, Kind, NextStep, Topic, Weight, unchecked
from tray_app.model.text import Ago, Message, msg, plural
from tray_app.model.views import Part

JOBS = Kind(
    "jobs-running", Group.GLANCE, msg("{session} has a job running: {name} · started {when}"), Weight.WORK, Topic.JOBS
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
PARTIAL = Kind("host-memory-partial", Group.SKIPPED, msg("This DSH does not report its {sections}"))
NO_COMPANION = Kind(
    "no-companion",
    Group.SKIPPED,
    msg("Without the companion plugin, Closeout cannot catch a quit, or see jobs, terminals and approvals"),
    topic=Topic.SETUP,
)
OUTDATED = Kind(
    "companion-outdated",
    Group.SKIPPED,
    msg("The companion plugin needs an update"),
    topic=Topic.SETUP,
)
UNCHECKED = unchecked("host-memory", msg("Jobs, terminals and approvals"))


_NOTES = {
    ANSWERS: plural("{n} approval or question is open", "{n} approvals or questions are open"),
    PROMPTS: plural("{n} queued prompt would be discarded", "{n} queued prompts would be discarded"),
}


def _ids_by_session(items: list[HostItem] | None) -> dict[str | None, list[str | None]]:
    grouped = defaultdict(list)
    for item in items or ():
        grouped[item.session].append(item.id)
    return grouped


def _job_finding(dsh: DshFacts, host: Host, job: HostItem) -> Finding:
    name = job.description or job.id
    session_name = dsh.session_name(job.session) if job.session else None
    when = Ago(job.started_at or host.started_at)
    return JOBS.found(
        f"{host.pid}/{job.id}",
        NextStep(("closeout", "jobs", "stop", str(job.id)), StopJob(host, job)),
        host=host.pid,
        since=job.started_at,
        owner=job.session,
        label=session_name if job.session else msg("DSH"),
        note=msg("job: {name} · started {when}", name=name, when=when),
        name=name,
        session=session_name if job.session else "DSH",
        when=when,
    )


def _work(dsh: DshFacts, host: Host, memory: HostMemory) -> Iterator[Finding]:
    """Yields a finding for each piece of work that would be lost if this host quit."""

    def count_finding(kind: Kind, session: str | None, count: int, state: object) -> Finding:
        name = dsh.session_name(session) if session else None
        return kind.found(
            f"{host.pid}/{session}",
            NextStep(("closeout", "open"), OpenDsh(dsh, host.pid, session)),
            note=_NOTES[kind].filled(count) if name else None,
            n=count,
            state=state,
            host=host.pid,
            owner=session,
            label=name,
            session=name or "DSH",
        )

    for job in memory.jobs or ():
        yield _job_finding(dsh, host, job)
    for session_id, ids in _ids_by_session(memory.waiting).items():
        yield count_finding(ANSWERS, session_id, count=len(ids), state=ids)
    for loaded in memory.sessions or ():
        if loaded.queued:
            yield count_finding(PROMPTS, loaded.id, count=loaded.queued, state=loaded.queued)
    terminals = memory.terminal_pids
    if terminals:
        yield count_finding(TERMINALS, None, count=len(terminals), state=terminals)


def _check_host(dsh: DshFacts, host: Host, memory: HostMemory) -> Iterator[Finding]:
    work = list(_work(dsh, host, memory))
    yield from work
    reminders = len(memory.schedules or ())
    if reminders:
        yield REMINDERS.found(host.pid, n=reminders)
    sections = {
        msg("jobs"): memory.jobs,
        msg("terminals"): memory.terminal_pids,
        msg("approvals"): memory.waiting,
        msg("queued prompts"): memory.sessions,
        msg("reminders"): memory.schedules,
    }
    unknown = tuple(name for name, section in sections.items() if section is None)
    if unknown:
        yield PARTIAL.found(host.pid, sections=unknown)
    empty = tuple(name for name, section in sections.items() if section == [])
    if empty and not work:
        yield NOTHING_OPEN.found(host.pid, text=msg("DSH has no open {sections}", sections=empty))


def _install_companion(host: Host) -> NextStep:
    return NextStep(("closeout", "companion", "install"), SetUp(Part.COMPANION, host.home))


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    hosts = dsh.hosts
    answers = dsh.host_memory
    if not hosts and not any(record.hidden for record in dsh.processes.values()):
        yield NOTHING_OPEN.found()
    for host in hosts:
        memory = answers.get(host.pid)
        if isinstance(memory, Message):
            yield replace(UNCHECKED.failed(memory, host.pid), host=host.pid)
        elif memory is None:
            note = msg("With it, Closeout can catch a quit and see running jobs.")
            yield NO_COMPANION.found(
                host.pid, _install_companion(host), label=msg("The companion plugin is not running"), note=note
            )
        else:
            yield from _check_host(dsh, host, memory)
            if not dsh.has_current_companion.get(host.home, True):
                yield OUTDATED.found(host.pid, _install_companion(host))
            elif memory.revision < companion.REVISION:
                yield OUTDATED.found(host.pid, text=msg("The updated companion takes over when DSH is next started"))


MEMORY_CHECK = Check(UNCHECKED, _rule)
