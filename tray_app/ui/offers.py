"""Questions that the tray asks once. Nothing is set up without a yes."""

import sys

from tray_app.actions import companion
from tray_app.text import tr
from tray_app.ui.threads import in_background
from tray_app.ui.widgets import ask, tell
from tray_app.watch.monitor import Monitor
from tray_app.watch.state import State


def _is_due(name: str, state: State, monitor: Monitor) -> bool:
    if name in state.offered or name in monitor.offered_now:
        return False
    monitor.offered_now.add(name)
    monitor.mark("offered", name)
    return True


def _offer_companion(state: State, monitor: Monitor) -> None:
    home = state.hosts[-1].home
    text = tr(
        "With its companion plugin, Closeout can see DSH's jobs, terminals and open approvals, and hold a Ctrl+C that "
        "would lose work.\n\nThis adds one row to {file}. You can remove it in Settings at any time.",
        file=home / "cordis.patch.yml",
    )

    def install() -> None:
        in_background(lambda: companion.install(home), lambda _: monitor.refresh_for_user(), tell)

    ask(tr("Install the companion?"), text, tr("&Install"), install)


def _offer_autostart() -> None:
    from tray_app.actions import autostart

    def offer(is_enabled: bool) -> None:
        if not is_enabled:
            text = tr("Closeout can only step in at a quit while it runs. Start it whenever you log in?")
            ask("Closeout", text, tr("&Start at login"), lambda: in_background(autostart.install, lambda _: None, tell))

    in_background(autostart.is_enabled, offer, lambda _: None)


def is_first_start(state: State, monitor: Monitor) -> bool:
    return _is_due("welcome", state, monitor)


def make(state: State, monitor: Monitor) -> None:
    if any(finding.id == "no-companion" for finding in state.report.findings) and _is_due("companion", state, monitor):
        _offer_companion(state, monitor)
    # Elsewhere the installer sets this up; a Mac app is only dragged into place.
    if sys.platform == "darwin" and getattr(sys, "frozen", False) and _is_due("autostart", state, monitor):
        _offer_autostart()
