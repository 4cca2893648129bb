from .processes import PROCESSES_CHECK
from .report import CHECKS, about, check_app
from .running import view_running
from .seen import Seen
from .unsaved import covered_workspaces, unsaved_findings

__all__ = [
    "CHECKS",
    "PROCESSES_CHECK",
    "Seen",
    "about",
    "check_app",
    "covered_workspaces",
    "unsaved_findings",
    "view_running",
]
