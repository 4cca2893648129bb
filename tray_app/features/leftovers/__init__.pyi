from .finder import Leftover, running_leftovers
from .rules import CHECK, details
from .stop import StopLeftover, mark_meant_to_stay, stop_leftovers

__all__ = ["CHECK", "Leftover", "StopLeftover", "details", "mark_meant_to_stay", "running_leftovers", "stop_leftovers"]
