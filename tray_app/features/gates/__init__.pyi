from .consent import AllowGates
from .rules import APP_CHECK, SESSION_CHECK, gate_folder, has_gates

__all__ = ["APP_CHECK", "SESSION_CHECK", "AllowGates", "gate_folder", "has_gates"]
