"""Builds the view of all that runs, from what the tray has just read."""

from collections.abc import Iterator
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.dsh.process_table import memory_kb
from tray_app.engine.jobs import attempt
from tray_app.features import hosts, leftovers
from tray_app.model.findings import Group, Topic, Weight
from tray_app.model.reports import Report
from tray_app.model.state import State
from tray_app.model.text import BRIEF, Ago, msg, shortened, verbatim
from tray_app.model.views import RunningRow, RunningView


def _host_rows(dsh: DshFacts) -> Iterator[RunningRow]:
    records = attempt(lambda: dsh.processes, {})
    for host in attempt(lambda: dsh.hosts, []):
        name = msg("{dsh} · {profiles}", dsh="DSH", profiles=host.launch.profile or "?")
        note = msg(
            "PID {pid} · started {when} · {folder}", pid=host.pid, when=Ago(host.started_at), folder=host.cwd or "?"
        )
        port = hosts.port_of(host)
        yield RunningRow(
            kind="host",
            key=f"host {host.pid}",
            name=name,
            note=note,
            stop=None,
            ports=(port,) if port else (),
            memory_kb=memory_kb(records[host.pid]) if host.pid in records else None,
            more=(hosts.OpenDsh(dsh, host.pid),) if port else (),
        )


def _job_rows(report: Report) -> Iterator[RunningRow]:
    for finding in report.topic(Topic.JOBS):
        name = finding.action.target.name if finding.action and finding.action.target else finding.text
        note = msg("from {session} · started {when}", session=finding.label, when=Ago(finding.since or 0))
        yield RunningRow(kind="job", key=finding.key, name=name, note=note, stop=finding.action)


def _window_rows(report: Report) -> Iterator[RunningRow]:
    for finding in report.topic(Topic.WINDOWS):
        yield RunningRow(
            kind="window",
            key=finding.key,
            name=finding.label or finding.text,
            note=finding.note or finding.text,
            stop=finding.action,
        )


def _leftover_rows(dsh: DshFacts, report: Report) -> Iterator[RunningRow]:
    by_pid = {str(leftover.pid): leftover for leftover in leftovers.details(dsh)}
    for finding in report.topic(Topic.LEFTOVERS):
        leftover = by_pid.get(finding.subject)
        if not leftover:
            name, note = finding.label or finding.text, finding.note or finding.text
            yield RunningRow(kind="leftover", key=finding.key, name=name, note=note, stop=finding.action)
            continue
        if leftover.meant_to_stay:
            note = msg("allowed to keep running · {folder} · PID {pid}")
        else:
            note = msg("from {session} · {folder} · PID {pid}")
        session = shortened(dsh.session_name(leftover.session), BRIEF) if leftover.session else "DSH"
        yield RunningRow(
            kind="leftover",
            key=finding.key,
            name=verbatim(leftover.command or leftover.name),
            note=note.filled(session=session, folder=Path(leftover.cwd or "?"), pid=leftover.pid),
            stop=finding.action,
            ports=leftover.ports,
            memory_kb=leftover.memory_kb,
            more=finding.more,
        )


def view_running(dsh: DshFacts, state: State) -> RunningView:
    report = state.report
    unchecked = [
        finding.text
        for finding in report.group(Group.SKIPPED)
        if finding.weight is Weight.FAULT or finding.id == "no-companion"
    ]
    rows = [*_host_rows(dsh), *_job_rows(report), *_window_rows(report), *_leftover_rows(dsh, report)]
    return RunningView(rows, unchecked)
