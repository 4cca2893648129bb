from .facts import running_daemon
from .rules import CHECK, details
from .stop import stop_windows

__all__ = ["CHECK", "details", "running_daemon", "stop_windows"]
