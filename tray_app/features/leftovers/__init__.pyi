from .finder import Leftover, all_leftovers, running_leftovers
from .managers import MANAGERS_CHECK, UNREAD_LOGS_CHECK, StopManaged
from .rules import CHECK, details, ending_with_dsh
from .stop import StopLeftover, mark_meant_to_stay, stop_leftovers

__all__ = [
    "CHECK",
    "MANAGERS_CHECK",
    "UNREAD_LOGS_CHECK",
    "Leftover",
    "StopLeftover",
    "StopManaged",
    "all_leftovers",
    "details",
    "ending_with_dsh",
    "mark_meant_to_stay",
    "running_leftovers",
    "stop_leftovers",
]
