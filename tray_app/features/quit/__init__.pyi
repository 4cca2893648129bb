from .actions import QuitDsh, QuitRequest, QuitWhenIdle
from .report import CHECKS, check_app
from .running import view_running
from .watch import Watch

__all__ = ["CHECKS", "QuitDsh", "QuitRequest", "QuitWhenIdle", "Watch", "check_app", "view_running"]
