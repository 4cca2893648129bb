from .consent import RunGates
from .rules import APP_CHECK, SESSION_CHECK, gate_folder, has_gates

__all__ = ["APP_CHECK", "SESSION_CHECK", "RunGates", "gate_folder", "has_gates"]
