"""Runs the checks that come before quitting DSH, and builds their report."""

import time
from pathlib import Path

from tray_app.dsh.facts import DshFacts
from tray_app.engine.checks import guarded, run_all
from tray_app.engine.jobs import Job, attempt
from tray_app.features import (
    agent_windows,
    attribution,
    gates,
    hosts,
    left_off,
    leftovers,
    recording,
    sessions,
    setup,
    startup,
    trials,
    work,
)
from tray_app.features.app_report import processes
from tray_app.features.app_report.seen import Seen
from tray_app.features.app_report.unsaved import unsaved_findings
from tray_app.model.details import AppDetails, SessionCounts, UnsavedDetails, UnsavedWorkspace
from tray_app.model.findings import Group
from tray_app.model.reports import AppReport
from tray_app.model.text import Message, msg
from tray_app.system import error_log

CHECKS = (
    setup.CHECK,
    processes.PROCESSES_CHECK,
    startup.CHECK,
    startup.TURNS_CHECK,
    startup.LAST_RESTART_CHECK,
    agent_windows.CHECK,
    leftovers.CHECK,
    leftovers.MANAGERS_CHECK,
    hosts.MEMORY_CHECK,
    sessions.CHECK,
    sessions.REOPENING_CHECK,
    trials.APP_CHECK,
    hosts.PENDING_RESTART_CHECK,
    gates.APP_CHECK,
    left_off.CHECK,
)


def about(dsh: DshFacts, home: Path) -> Message:
    """Returns the report's heading, with DSH's versions and profiles. It uses what the checks have just read."""
    running = dsh.peek(DshFacts.hosts)
    if not running:
        if dsh.peek(DshFacts.has_a_home) is False:
            return msg("No DSH was found at {home}", home=home)
        if dsh.peek(DshFacts.all_hosts):
            return msg("DSH is not running in {home}", home=home)
        return msg("DSH is not running") if running == [] else msg("DSH")
    versions = {profile.release.version for profile in dsh.peek(startup.profiles) or () if profile.release.version}
    profiles = tuple(dict.fromkeys(host.launch.profile or f"PID {host.pid}" for host in running))
    return msg("{dsh} · {profiles}", dsh=" ".join(["DSH", *sorted(versions)]), profiles=profiles)


def _unsaved_by_session(dsh: DshFacts) -> list[UnsavedDetails]:
    worked = (session for session in dsh.sessions.sessions if session.summary.calls and session.header.cwd)
    top_level = [session for session in worked if not session.header.is_child]
    return Job("unsaved", lambda: work.unsaved_by_session(top_level, dsh), attribution.DISK_LIMIT).result()


def check_app(dsh: DshFacts) -> AppReport:
    findings = run_all(CHECKS, dsh)
    unsaved = tuple(guarded(work.UNSAVED_UNCHECKED, unsaved_findings(dsh)))
    by_session = []
    try:
        by_session = _unsaved_by_session(dsh) if dsh.options.json else []
    except Exception as error:
        unsaved += (work.UNSAVED_UNCHECKED.failed(error_log.explain(error, "unsaved"), "by session"),)
    attempt(lambda: recording.forget_deleted_records(dsh), None)
    details = AppDetails(
        cwd=dsh.options.cwd or attempt(Path.cwd, Path()),
        processes=processes.details(dsh),
        profile=startup.details(dsh),
        sessions=attempt(lambda: sessions.counts(dsh), SessionCounts()),
        pending_restart=attempt(lambda: hosts.pending_restart_marker(dsh) is not None, False),
        last_restart=startup.last_restart_details(dsh),
        agent_windows=agent_windows.details(dsh),
        trials=trials.details(dsh),
        leftovers=leftovers.details(dsh),
        unsaved=by_session,
        unsaved_workspaces=[UnsavedWorkspace(it.subject, it.text.count) for it in unsaved if it.kind is work.UNSAVED],
        unsaved_unchecked=[finding.text for finding in unsaved if finding.group is Group.SKIPPED],
    )
    return AppReport(
        findings=findings,
        checked_at=time.time() * 1000,
        about=about(dsh, dsh.home),
        explanation=tuple(check.explanation(dsh) for check in CHECKS if dsh.options.explain),
        details=details,
        unsaved=unsaved,
        seen=Seen().dismissed | left_off.planned_interruptions(findings),
    )
