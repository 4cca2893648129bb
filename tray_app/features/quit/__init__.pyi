from .actions import QuitDsh, QuitRequest, QuitWhenIdle
from .end_day import EndDay
from .report import CHECKS, check_app
from .running import view_running
from .watch import Watch

__all__ = ["CHECKS", "EndDay", "QuitDsh", "QuitRequest", "QuitWhenIdle", "Watch", "check_app", "view_running"]
