"""The check before quit."""

import time
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.engine.checks import run_all
from tray_app.engine.jobs import attempt
from tray_app.features import agent_windows, gates, leftovers, sessions, setup, startup, trials
from tray_app.features.quit import host_memory, processes
from tray_app.model.details import AppDetails, SessionCounts
from tray_app.model.reports import AppReport
from tray_app.model.text import Message, msg

CHECKS = (
    setup.CHECK,
    processes.CHECK,
    startup.CHECK,
    startup.last_restart.CHECK,
    agent_windows.CHECK,
    leftovers.CHECK,
    host_memory.CHECK,
    sessions.CHECK,
    trials.APP_CHECK,
    startup.pending_restart.CHECK,
    gates.APP_CHECK,
)


def about(dsh: DshFacts, home: Path) -> Message:
    """From what the checks have just read."""
    if not (hosts := dsh.peek(DshFacts.hosts)):
        if dsh.peek(DshFacts.has_a_home) is False:
            return msg("No DSH was found at {home}", home=home)
        return msg("DSH is not running") if hosts == [] else msg("DSH")
    versions = {found.release.version for found in dsh.peek(startup.profiles) or () if found.release.version}
    profiles = tuple(dict.fromkeys(host.launch.profile or f"PID {host.pid}" for host in hosts))
    return msg("{dsh} · {profiles}", dsh=" ".join(["DSH", *sorted(versions)]), profiles=profiles)


def check_app(dsh: DshFacts) -> AppReport:
    findings = run_all(CHECKS, dsh)
    details = AppDetails(
        cwd=dsh.options.cwd or attempt(Path.cwd, Path()),
        processes=processes.details(dsh),
        profile=startup.details(dsh),
        sessions=attempt(lambda: sessions.counts(dsh), SessionCounts()),
        pending_restart=attempt(lambda: startup.pending_restart.waiting(dsh) is not None, False),
        last_restart=startup.last_restart.details(dsh),
        agent_windows=agent_windows.details(dsh),
        trials=trials.details(dsh),
        leftovers=leftovers.details(dsh),
    )
    return AppReport(
        findings=findings,
        checked_at=time.time() * 1000,
        about=about(dsh, dsh.home),
        explanation=tuple(check.explanation(dsh) for check in CHECKS if dsh.options.explain),
        details=details,
    )
