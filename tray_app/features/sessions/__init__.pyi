from .archiving import ArchiveSession
from .deleting import DeleteSessions
from .listing import list_sessions, list_unjudged
from .marking import delete_marked, marked_sessions
from .moving import NoteMove
from .offers import offers_for
from .reopening_rules import REOPENING_CHECK
from .repair import RepairSession
from .report import CHECKS, check_session, view_session
from .rules import CHECK, TURN_RUNNING, counts
from .trying_release import TryRelease
from .verdict_helper import judge_in_helper
from .workspaces import recent_workspaces

__all__ = [
    "CHECK",
    "CHECKS",
    "REOPENING_CHECK",
    "TURN_RUNNING",
    "ArchiveSession",
    "DeleteSessions",
    "NoteMove",
    "RepairSession",
    "TryRelease",
    "check_session",
    "counts",
    "delete_marked",
    "judge_in_helper",
    "list_sessions",
    "list_unjudged",
    "marked_sessions",
    "offers_for",
    "recent_workspaces",
    "view_session",
]
