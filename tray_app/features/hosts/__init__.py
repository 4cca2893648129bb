"""The running DSH: what is in its memory, and starting, restarting and ending it."""

from tray_app.features.hosts import jobs, memory_rules, pending_restart
from tray_app.features.hosts.ending import QuitHost
from tray_app.features.hosts.idle import WaitUntilIdle
from tray_app.features.hosts.restarting import Restart
from tray_app.features.hosts.resuming import CarryOn
from tray_app.features.hosts.starting import OpenDsh, StartDsh, port_of

__all__ = [
    "CarryOn",
    "OpenDsh",
    "QuitHost",
    "Restart",
    "StartDsh",
    "WaitUntilIdle",
    "jobs",
    "memory_rules",
    "pending_restart",
    "port_of",
]
