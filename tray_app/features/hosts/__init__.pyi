from .ending import QuitHost
from .idle import WaitUntilIdle
from .jobs import job_details, stop_jobs
from .memory_rules import MEMORY_CHECK
from .pending_restart import PENDING_RESTART_CHECK, pending_restart_marker
from .restarting import Restart
from .resuming import ResumeSession
from .starting import OpenDsh, StartDsh, StartInSafeMode, port_of

__all__ = [
    "MEMORY_CHECK",
    "PENDING_RESTART_CHECK",
    "OpenDsh",
    "QuitHost",
    "Restart",
    "ResumeSession",
    "StartDsh",
    "StartInSafeMode",
    "WaitUntilIdle",
    "job_details",
    "pending_restart_marker",
    "port_of",
    "stop_jobs",
]
