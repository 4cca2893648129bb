"""From what a report offers to the stop that does it."""

from collections.abc import Callable

from tray_app.actions.stop_process import leftover_stop
from tray_app.actions.stop_window import window_stop
from tray_app.actions.stopping import Stop
from tray_app.browser.windows import Window
from tray_app.checks.app_facts import AppFacts
from tray_app.dsh.leftovers import Leftover
from tray_app.report import Action, Report


def stop_for(target: object, confirmed: bool, fresh_facts: Callable[[], AppFacts]) -> Stop:
    if isinstance(target, Window):
        return window_stop(target, confirmed, fresh_facts)
    assert isinstance(target, Leftover)
    return leftover_stop(target, confirmed, fresh_facts)


def bulk_targets(report: Report, kind: type | tuple[type, ...] = (Window, Leftover)) -> list[object]:
    """What may be stopped without a word about each."""
    steps = (finding.next for finding in report.findings if finding.next)
    return [step.target for step in steps if step.action is Action.STOP and isinstance(step.target, kind)]
