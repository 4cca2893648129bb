from .ending import QuitHost
from .idle import WaitUntilIdle
from .jobs import job_details, stop_jobs
from .launching import port_of
from .memory_rules import MEMORY_CHECK
from .opening import OpenDsh
from .pending_restart import PENDING_RESTART_CHECK, pending_restart_marker
from .restarting import Restart
from .resuming import ResumeSession, StartAndResume
from .starting import StartDsh, StartInSafeMode

__all__ = [
    "MEMORY_CHECK",
    "PENDING_RESTART_CHECK",
    "OpenDsh",
    "QuitHost",
    "Restart",
    "ResumeSession",
    "StartAndResume",
    "StartDsh",
    "StartInSafeMode",
    "WaitUntilIdle",
    "job_details",
    "pending_restart_marker",
    "port_of",
    "stop_jobs",
]
