"""A workspace's own gate scripts."""

from tray_app.features.gates.rules import APP_CHECK, SESSION_CHECK, gate_folder, has_gates

__all__ = ["APP_CHECK", "SESSION_CHECK", "gate_folder", "has_gates"]
