"""Which of DSH's processes run, and where Closeout looked."""

from collections.abc import Iterator

from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import not_checked
from tray_app.dsh.process_table import Record, memory_kb
from tray_app.report import Finding, Group
from tray_app.text import msg, plural


def dsh_processes(facts: AppFacts) -> list[Record]:
    return [record for record in facts.processes.values() if record.launch or record.is_app]


def check(facts: AppFacts) -> Iterator[Finding]:
    hidden = [record for record in facts.processes.values() if record.hidden and not record.is_app]
    if running := dsh_processes(facts):
        pids = tuple(sorted(record.pid for record in running))
        size = sum(memory_kb(record) or 0 for record in running) >> 10
        text = plural(
            "DSH is running: PID {pids}, {size} MB",
            "DSH is running: PIDs {pids}, {size} MB",
            len(pids),
            pids=pids,
            size=size,
        )
        yield Finding("processes", Group.FINE, text)
    elif not hidden:
        yield Finding("no-processes", Group.FINE, msg("DSH is not running"))
    for record in hidden:
        what = msg("Whether {name} (PID {pid}) is DSH", name=record.name, pid=record.pid)
        yield not_checked("process", what, msg("access was denied"), str(record.pid))
    for host in facts.all_hosts:
        if host not in facts.hosts:
            text = msg("The DSH with PID {pid} uses another home, {home}", pid=host.pid, home=host.home)
            yield Finding("other-home", Group.SKIPPED, text, subject=str(host.pid))
        elif facts.processes.get(host.pid) and facts.processes[host.pid].markers is None:
            what = msg("Which home the DSH with PID {pid} uses", pid=host.pid)
            yield not_checked("host-home", what, msg("access was denied"), str(host.pid))


def check_settings(facts: AppFacts) -> Iterator[Finding]:
    """Reading them is the check: damaged settings may hide the home that the user meant."""
    _ = facts.stored_settings
    yield from ()
