from .rules import CHECK, details
from .stop import mark_meant_to_stay, stop_leftovers

__all__ = ["CHECK", "details", "mark_meant_to_stay", "stop_leftovers"]
