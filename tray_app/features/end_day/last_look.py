"""Looks once more at the end of End the day, when DSH has gone."""

import time

from tray_app.dsh.facts import DshFacts
from tray_app.engine.checks import guarded, run_all
from tray_app.engine.jobs import attempt
from tray_app.engine.steps import step
from tray_app.features import agent_windows, leftovers, startup, work
from tray_app.features.app_report import PROCESSES_CHECK, Seen, unsaved_findings
from tray_app.model.actions import Plan, Progress
from tray_app.model.findings import Finding, Group, Topic
from tray_app.model.reports import Report
from tray_app.model.text import Message, msg

_CHECKS = (
    PROCESSES_CHECK,
    startup.CHECK,
    agent_windows.CHECK,
    leftovers.CHECK,
    leftovers.MANAGERS_CHECK,
    leftovers.UNREAD_LOGS_CHECK,
)
_LEFT_RUNNING = (Topic.LEFTOVERS, Topic.WINDOWS)
_TO_WIND_UP = 3.0  # seconds for a helper to notice by itself that DSH has gone


def late_stops(dsh: DshFacts, unticked_pids: set[int], progress: Progress) -> list[Plan]:
    """Returns a stop for what has outlived DSH: the helper of a plugin, or the server of a turn that was waited for."""
    deadline = time.monotonic() + _TO_WIND_UP
    while True:
        running = attempt(lambda: leftovers.all_leftovers(dsh.fresh()), [])
        late = [it for it in running if it.is_certain and unticked_pids.isdisjoint(it.members)]
        if not late or time.monotonic() > deadline or progress.cancel.wait(0.2):
            return [step(leftovers.StopLeftover(dsh, leftover, is_chosen=False)) for leftover in late]


def left_alone(dsh: DshFacts) -> list[Message]:
    """Returns a line for each process that still runs because it may be the user's own."""
    running = attempt(lambda: leftovers.running_leftovers(dsh), [])
    text = msg("{process} may be yours, and is still running.")
    return [text.filled(process=it.label) for it in running if it.is_users_own and not it.is_meant_to_stay]


def remaining(dsh: DshFacts) -> list[Finding]:
    """Returns what is unsaved, still runs, would break the next start or cannot be read, unless the user ignores it."""
    report = Report(findings=run_all(_CHECKS, dsh), checked_at=0, about=msg("DSH"), seen=Seen().dismissed)
    return [
        *guarded(work.UNSAVED_UNCHECKED, unsaved_findings(dsh)),
        *(it for it in report.needing_attention() if it.group is Group.MUST or it.kind.topic in _LEFT_RUNNING),
        *report.unseen_faults(),
    ]
