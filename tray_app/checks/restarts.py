"""The markers that dsh-plugin-restart leaves."""

import time
from collections.abc import Iterator

from tray_app.checks.app_facts import AppFacts
from tray_app.checks.sources import attempt
from tray_app.dsh.home import PendingRestart, iso_ms
from tray_app.dsh.process_table import is_gone
from tray_app.report import Action, Finding, Group, Step, Weight
from tray_app.system.shell import show_file
from tray_app.text import Ago, msg


def waiting_restart(facts: AppFacts) -> PendingRestart | None:
    marker = facts.pending_restart
    if marker is None or marker.dismissed_at is not None:
        return None
    restarted = any(host.started_at > (marker.when or 0) for host in attempt(lambda: facts.hosts, []))
    return None if restarted and marker.pid and is_gone(marker.pid, marker.when or time.time() * 1000) else marker


def check_pending(facts: AppFacts) -> Iterator[Finding]:
    if (marker := waiting_restart(facts)) is None:
        yield Finding("no-pending-restart", Group.FINE, msg("No change is waiting for a restart"))
        return
    text = msg(
        "A change waits for a restart: {reason} · {when} · ×{count} · PID {pid}",
        reason=(marker.reason or marker.source or "?")[:200],
        when=Ago(marker.when) if marker.when else msg("at an unknown time"),
        count=marker.count or 1,
        pid=marker.pid or "?",
    )
    step = Step(("closeout", "quit"), Action.QUIT)
    yield Finding("pending-restart", Group.GLANCE, text, step, Weight.NEEDS_YOU, state=f"{marker.when}/{marker.count}")


def check_last(facts: AppFacts) -> Iterator[Finding]:
    if (result := facts.last_restart) is None:
        return
    if result.ok is True and result.phase == "relaunched":
        finished = iso_ms(result.finished_at)
        when = Ago(finished) if finished else msg("at an unknown time")
        text = msg("The last restart worked ({when}, PID {pid})", when=when, pid=result.relaunched_pid or "?")
        yield Finding("last-restart", Group.FINE, text)
    else:
        log = facts.restart_folder / "restart.log"
        text = msg("The last restart did not bring DSH back ({phase}); see {log}", phase=result.phase or "?", log=log)
        step = Step(show_file(log), Action.OPEN, log)
        yield Finding("last-restart-failed", Group.MUST, text, step, Weight.NEEDS_YOU, state=str(result.finished_at))
