"""Reports which of DSH's processes run, and which homes Closeout checked."""

from collections.abc import Iterator

from tray_app.dsh.crashes import crashed_apps, last_host_crashed
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.launches import DESKTOP_PROFILE
from tray_app.dsh.process_table import ProcessInfo, memory_kb
from tray_app.engine.checks import Check
from tray_app.engine.jobs import attempt
from tray_app.features import hosts
from tray_app.model.details import ProcessDetails
from tray_app.model.findings import Finding, Group, Kind, NextStep, Weight, unchecked
from tray_app.model.text import Message, msg, plural
from tray_app.system.desktop_programs import display_name

RUNNING = Kind(
    "processes", Group.FINE, plural("DSH is running: PID {pids}, {size} MB", "DSH is running: PIDs {pids}, {size} MB")
)
NOT_RUNNING = Kind("no-processes", Group.FINE, msg("DSH is not running"))
APP_CRASHED = Kind(
    "app-crashed", Group.GLANCE, msg("The desktop app is open, but DSH has crashed inside it"), Weight.NEEDS_YOU
)
APP_STARTING = Kind("app-starting", Group.GLANCE, msg("The desktop app is starting or quitting"), Weight.WORK)
OTHER_HOME = Kind("other-home", Group.SKIPPED, msg("The DSH with PID {pid} uses another home, {home}"))
PROCESS_UNCHECKED = unchecked("process", msg("Whether {name} (PID {pid}) is DSH"))
HOME_UNCHECKED = unchecked("host-home", msg("Which home the DSH with PID {pid} uses"))


def _dsh_processes(dsh: DshFacts) -> list[ProcessInfo]:
    """Returns the hosts and their apps. An app without a host is no running DSH."""
    without_host = {window.pid for window in dsh.app_windows if window.host_pid is None}
    has_a_host = bool(dsh.all_hosts)
    return [
        record
        for record in dsh.processes.values()
        if record.launch or (record.is_app and has_a_host and record.pid not in without_host)
    ]


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    records = dsh.processes
    denied = msg("access was denied")
    hidden = [record for record in records.values() if record.hidden and not record.is_app]
    running = _dsh_processes(dsh)
    if running:
        size = sum(memory_kb(record) or 0 for record in running) >> 10
        yield RUNNING.found(n=len(running), pids=tuple(sorted(record.pid for record in running)), size=size)
    elif not hidden:
        yield NOT_RUNNING.found()
    yield from (PROCESS_UNCHECKED.failed(denied, record.pid, name=record.name, pid=record.pid) for record in hidden)
    for window in dsh.app_windows:
        if window in crashed_apps(dsh):
            restart = NextStep(
                ("closeout", "restart", "--profile", DESKTOP_PROFILE), hosts.Restart(dsh, DESKTOP_PROFILE)
            )
            yield APP_CRASHED.found(window.pid, restart, state=window.started_at)
        elif window.host_pid is None:
            yield APP_STARTING.found(window.pid)
    # The tray shows this beside the findings. Reading it here keeps it as fresh as the findings are.
    attempt(lambda: last_host_crashed(dsh), None)
    checked_pids = {host.pid for host in dsh.hosts}
    for host in dsh.all_hosts:
        if host.pid not in checked_pids:
            yield OTHER_HOME.found(host.pid, pid=host.pid, home=host.home)
        elif host.pid in records and records[host.pid].markers is None:
            yield HOME_UNCHECKED.failed(denied, host.pid, pid=host.pid)


def _explain(dsh: DshFacts) -> Message:
    return msg(
        "Home: {homes} ($DSH_HOME, else the settings, else ~/.dsh and the homes of running hosts). "
        "Hosts are known by their command line; --app-name adds a process name.",
        homes=tuple(dsh.homes),
    )


PROCESSES_CHECK = Check(unchecked("processes", msg("DSH's processes")), _rule, _explain)


def details(dsh: DshFacts) -> list[ProcessDetails]:
    running = attempt(lambda: _dsh_processes(dsh), [])
    return [
        ProcessDetails(display_name(record.process, record.name), record.pid, memory_kb(record)) for record in running
    ]
