from .rules import CHECK, details
from .stop import let_stay, stop_leftovers

__all__ = ["CHECK", "details", "let_stay", "stop_leftovers"]
