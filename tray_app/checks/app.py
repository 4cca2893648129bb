"""The check before quit."""

import time
from pathlib import Path

from msgspec.structs import replace

from tray_app.checks import (
    agent_windows,
    gates,
    host_memory,
    leftovers,
    processes,
    profile,
    restarts,
    sessions,
    sources,
    trials,
)
from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt, not_checked
from tray_app.dsh.process_table import memory_kb
from tray_app.report import Group, Report, Scope
from tray_app.system.desktop_programs import display_name
from tray_app.text import Message, msg

CHECKS = [
    ("settings", msg("Closeout's settings (the defaults are in use)"), processes.check_settings),
    ("processes", msg("DSH's processes"), processes.check),
    ("profile", msg("Whether DSH would start again"), profile.check),
    ("last-restart", msg("The last restart"), restarts.check_last),
    ("windows", msg("Agent Windows"), agent_windows.check),
    ("leftovers", msg("Leftover processes"), leftovers.check),
    ("host-memory", msg("Jobs, terminals and approvals"), host_memory.check),
    ("sessions", msg("Sessions"), sessions.check),
    ("trials", msg("Trial plugins"), trials.check),
    ("pending-restart", msg("Changes that wait for a restart"), restarts.check_pending),
    ("gates", msg("Workspace gates"), lambda facts: gates.check(facts.options.local)),
]


def _about(facts: AppFacts) -> Message:
    hosts = attempt(lambda: facts.hosts, None)
    if not hosts:
        if attempt(lambda: facts.has_a_home, True):
            return msg("DSH is not running") if hosts == [] else msg("DSH")
        return msg("No DSH was found at {home}", home=facts.home)
    versions = {found.release.version for found in attempt(lambda: facts.profiles, [])} - {None}
    name = " ".join(["DSH", *sorted(map(str, versions))])
    profiles = tuple(dict.fromkeys(host.launch.profile or f"PID {host.pid}" for host in hosts))
    return msg("{dsh} · {profiles}", dsh=name, profiles=profiles)


def _data(facts: AppFacts) -> dict[str, object]:
    last = attempt(lambda: facts.last_restart, None)
    return {
        "scope": "app",
        "cwd": str(facts.options.cwd or attempt(Path.cwd, Path())),
        "processes": [
            {"name": display_name(record.process, record.name), "pid": record.pid, "memKB": memory_kb(record)}
            for record in attempt(lambda: processes.dsh_processes(facts), [])
        ],
        "profile": profile.as_json(facts),
        "sessions": attempt(lambda: sessions.counts(facts), dict.fromkeys(("total", "recent", "open", "scanned"), 0)),
        "pendingRestart": attempt(lambda: restarts.waiting_restart(facts) is not None, False),
        "lastRestart": {"ok": last and last.ok is True, "phase": last and last.phase},
        "agentWindows": attempt(lambda: agent_windows.as_json(facts), []),
        "trials": attempt(lambda: trials.as_json(facts), []),
        "leftovers": attempt(lambda: leftovers.as_json(facts), []),
    }


def check_profile(facts: AppFacts) -> Report:
    findings = sources.run([row for row in CHECKS if row[0] == "profile"], facts)
    data = dict[str, object](scope="profile", cwd=str(facts.options.cwd or Path.cwd()), profile=profile.as_json(facts))
    dirs = attempt(lambda: tuple(target.dir for target in facts.targets), ())
    versions = [
        f"DSH {found.release.version}" for found in attempt(lambda: facts.profiles, []) if found.release.version
    ]
    about = msg("{dsh} · {profiles}", dsh=versions[0] if versions else msg("release unknown"), profiles=dirs)
    return Report(Scope.PROFILE, findings, time.time() * 1000, about if dirs else msg("No profile was read"), data)


def check_app(facts: AppFacts) -> Report:
    # Side by side: the slow ones, and those whose time limits would add up on a home that hangs.
    facts.start("sessions", "windows", "profiles", "has_a_home", "workspace_stores", "pending_restart", "last_restart")
    findings = sources.run(CHECKS, facts)
    return Report(Scope.APP, findings, time.time() * 1000, _about(facts), _data(facts))


def outdated(last: Report | None, cause: Message) -> Report:
    """For when a check failed as a whole. The last one's warnings still stand, but not what it found fine."""
    last = last or Report(Scope.APP, (), time.time() * 1000, msg("DSH"), {})
    kept = (finding for finding in last.findings if finding.group is not Group.FINE)
    failure = not_checked("refresh", msg("What has changed since the last check"), cause)
    return replace(last, findings=(*kept, failure))
