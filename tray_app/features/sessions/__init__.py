"""Sessions: which are open before a quit, and whether one may be deleted."""

from typing import TYPE_CHECKING

from tray_app.features.sessions.reopening_rules import APP_CHECK as REOPENING
from tray_app.features.sessions.rules import CHECK, TURN_RUNNING, counts
from tray_app.features.sessions.workspaces import recent_workspaces

if TYPE_CHECKING:
    from tray_app.dsh.session_facts import SessionFacts
    from tray_app.model.reports import SessionReport

__all__ = ["CHECK", "REOPENING", "TURN_RUNNING", "check_session", "counts", "recent_workspaces"]


def check_session(facts: "SessionFacts") -> "SessionReport":
    from tray_app.features.sessions import report  # which the check before quit and an idle tray do without

    return report.check_session(facts)
