"""All that runs, and what has happened to it, from what the tray has just read."""

import time
from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.crashes import crashes
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.process_table import memory_kb
from tray_app.engine.jobs import attempt
from tray_app.features import hosts, leftovers
from tray_app.model.findings import Group, Topic, Weight
from tray_app.model.reports import Report
from tray_app.model.state import State
from tray_app.model.text import BRIEF, Ago, msg, shortened, verbatim
from tray_app.model.views import Offer, RecentEvent, RunningRow, RunningView


def _hosts(dsh: DshFacts) -> Iterator[RunningRow]:
    records = attempt(lambda: dsh.processes, {})
    for host in attempt(lambda: dsh.hosts, []):
        name = msg("{dsh} · {profiles}", dsh="DSH", profiles=host.launch.profile or "?")
        note = msg(
            "PID {pid} · started {when} · {folder}", pid=host.pid, when=Ago(host.started_at), folder=host.cwd or "?"
        )
        ports = tuple(filter(None, [hosts.port_of(host)]))
        memory = memory_kb(records[host.pid]) if host.pid in records else None
        more = [hosts.OpenDsh(dsh, host.pid)] if ports else []
        yield RunningRow("host", f"host {host.pid}", name, note, Offer(), ports, memory, tuple(more))


def _started(dsh: DshFacts, report: Report) -> Iterator[RunningRow]:
    for found in report.topic(Topic.JOBS):
        name = found.action.target.name if found.action and found.action.target else found.text
        note = msg("from {session} · started {when}", session=found.label, when=Ago(found.since or 0))
        yield RunningRow("job", found.key, name, note, Offer(found.action))
    for found in report.topic(Topic.WINDOWS):
        stop = Offer(found.action, None if found.action else msg("It is in use, or not known to be DSH's"))
        yield RunningRow("window", found.key, found.label or found.text, found.note or found.text, stop)
    by_pid = {str(leftover.pid): leftover for leftover in leftovers.details(dsh)}
    for found in report.topic(Topic.LEFTOVERS):
        it = by_pid.get(found.subject)
        if it:
            values = {
                "session": shortened(dsh.session_name(it.session), BRIEF) if it.session else "DSH",
                "folder": Path(it.cwd or "?"),
                "pid": it.pid,
            }
            note = (
                msg("meant to stay · {folder} · PID {pid}")
                if it.meant_to_stay
                else msg("from {session} · {folder} · PID {pid}")
            )
            name = verbatim(it.command or it.name)
            yield RunningRow(
                "leftover",
                found.key,
                name,
                note.filled(**values),
                Offer(found.action),
                it.ports,
                it.memory_kb,
                found.more,
            )


def view_running(dsh: DshFacts, state: State, looked_at: float) -> RunningView:
    now = time.time() * 1000
    report = state.report
    noted = (crash for crash in attempt(lambda: crashes(dsh), []) if looked_at < min(crash.at, now))
    recent_events = [RecentEvent(it.at, msg("DSH (PID {pid}) crashed or was killed", pid=it.pid)) for it in noted]
    cut = (found for found in report.findings if isinstance(found.action, hosts.ResumeSession))
    recent_events += (RecentEvent(found.since or now, found.text, found.action) for found in cut)
    unread = [
        found.text
        for found in report.group(Group.SKIPPED)
        if found.weight is Weight.FAULT or found.id == "no-companion"
    ]
    return RunningView([*_hosts(dsh), *_started(dsh, report)], recent_events, looked_at, unread)
