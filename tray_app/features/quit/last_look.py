"""Looks once more at the end of End the day, when DSH has gone."""

import time

from tray_app.dsh.facts import DshFacts
from tray_app.engine.checks import guarded, run_all
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import step
from tray_app.features import agent_windows, leftovers, startup, work
from tray_app.features.quit import processes
from tray_app.features.quit.seen import Seen
from tray_app.features.quit.unsaved import unsaved_findings
from tray_app.model.actions import Consent, Plan, Progress
from tray_app.model.findings import Finding, Group, Topic
from tray_app.model.reports import Report
from tray_app.model.text import msg

_CHECKS = (processes.CHECK, startup.CHECK, agent_windows.CHECK, leftovers.CHECK, leftovers.MANAGERS_CHECK)
_LEFT_RUNNING = (Topic.LEFTOVERS, Topic.WINDOWS)
_TO_WIND_UP = 3.0  # seconds for a helper to notice by itself that DSH has gone


def helper_stops(dsh: DshFacts, progress: Progress) -> list[Plan]:
    """Returns a stop for each helper of a plugin or an MCP server that has outlived DSH."""
    deadline = time.monotonic() + _TO_WIND_UP
    while True:
        running = attempt(lambda: leftovers.all_leftovers(dsh.fresh()), [])
        helpers = [leftover for leftover in running if leftover.is_certain and leftover.session is None]
        if not helpers or time.monotonic() > deadline or progress.cancel.wait(0.2):
            stops = (step(leftovers.StopLeftover(dsh, helper, is_chosen=False)) for helper in helpers)
            return [stop for stop in stops if stop.consent < Consent.OVERRIDE]


def remaining(dsh: DshFacts) -> list[Finding]:
    """Returns what is unsaved, still runs, would break the next start or cannot be read, unless the user ignores it."""
    report = Report(findings=run_all(_CHECKS, dsh), checked_at=0, about=msg("DSH"), seen=Seen().dismissed)
    return [
        *guarded(work.UNSAVED_UNCHECKED, unsaved_findings(dsh)),
        *(it for it in report.needing_attention() if it.group is Group.MUST or it.kind.topic in _LEFT_RUNNING),
        *report.unseen_faults(),
    ]
