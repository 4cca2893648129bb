from .decisions import UNKNOWN_FOLDER, decide, decisions_file, decisions_of, place_in_save
from .facts import DISK_LIMIT, disk, family, ownership_of, scratch_folders
from .ownership import FolderView, Ownership
from .repositories import attribute_work, has_lost_command
from .scratch import SCRIPT_SUFFIXES, SKIPPED_FOLDERS
from .scratch_work import find_scratch_work
from .session_work import is_branch_of, save_branch, worktree_branch
from .spans import SLACK_MS
from .unpushed_work import ChangeOrCommit, SessionWork, UnpushedWork, tally

__all__ = [
    "DISK_LIMIT",
    "SCRIPT_SUFFIXES",
    "SKIPPED_FOLDERS",
    "SLACK_MS",
    "UNKNOWN_FOLDER",
    "ChangeOrCommit",
    "FolderView",
    "Ownership",
    "SessionWork",
    "UnpushedWork",
    "attribute_work",
    "decide",
    "decisions_file",
    "decisions_of",
    "disk",
    "family",
    "find_scratch_work",
    "has_lost_command",
    "is_branch_of",
    "ownership_of",
    "place_in_save",
    "save_branch",
    "scratch_folders",
    "tally",
    "worktree_branch",
]
