"""BrowserSkill's Agent Windows: whose they are, and stopping them."""

from tray_app.features.agent_windows.facts import running_daemon
from tray_app.features.agent_windows.rules import CHECK, details

__all__ = ["CHECK", "details", "running_daemon"]
