"""Reports the marker that dsh-plugin-restart leaves when a change waits for a restart."""

import time
from collections.abc import Iterator

from tray_app.dsh import home
from tray_app.dsh.facts import DshFacts
from tray_app.engine.checks import Check
from tray_app.engine.facts import Files, fact
from tray_app.engine.jobs import attempt
from tray_app.features.hosts.restarting import Restart
from tray_app.features.startup import restart_folder
from tray_app.model.findings import Finding, Group, Kind, NextStep, Weight, unchecked
from tray_app.model.text import Ago, Message, msg, verbatim
from tray_app.system.processes import is_gone

PENDING = Kind(
    "pending-restart",
    Group.GLANCE,
    msg("A change waits for a restart: {reason} · {when} · ×{count} · PID {pid}"),
    Weight.NEEDS_YOU,
)
NONE_PENDING = Kind("no-pending-restart", Group.FINE, msg("No change is waiting for a restart"))


@fact(files=lambda dsh: [Files(restart_folder(dsh), ("pending-restart.json",))])
def pending_restart_marker(dsh: DshFacts) -> home.PendingRestart | None:
    """Returns the marker, unless it was dismissed or DSH has been restarted since it was written."""
    marker = home.pending_restart(restart_folder(dsh))
    if marker is None or marker.dismissed_at is not None:
        return None
    newer_hosts = [host.pid for host in attempt(lambda: dsh.hosts, []) if host.started_at > (marker.when or 0)]
    if not marker.pid:
        return marker
    writer_has_gone = marker.pid in newer_hosts or is_gone(marker.pid, marker.when or time.time() * 1000)
    return None if newer_hosts and writer_has_gone else marker


def _rule(dsh: DshFacts) -> Iterator[Finding]:
    marker = pending_restart_marker(dsh)
    if marker is None:
        yield NONE_PENDING.found()
        return
    reason = (marker.reason or marker.source or "?")[:200]
    yield PENDING.found(
        step=NextStep(("closeout", "restart"), Restart(dsh)),
        label=msg("A change waits for a restart"),
        note=verbatim(reason),
        state=f"{marker.when}/{marker.count}",
        reason=reason,
        when=Ago(marker.when) if marker.when else msg("at an unknown time"),
        count=marker.count or 1,
        pid=marker.pid or "?",
    )


def _explain(dsh: DshFacts) -> Message:
    return msg("Restart markers: {dir} (--restart-dir).", dir=restart_folder(dsh))


PENDING_RESTART_CHECK = Check(unchecked("pending-restart", msg("Changes that wait for a restart")), _rule, _explain)
