from .decisions import UNKNOWN_FOLDER, decide, decisions_file, decisions_of
from .facts import DISK_LIMIT, disk, family, ownership_of, scratch_folders
from .outside_git import files_outside_git
from .ownership import Actor, FolderView, Ownership
from .repositories import attribute_work, has_lost_command, work_in
from .scratch import SCRIPT_SUFFIXES, SKIPPED_FOLDERS
from .scratch_work import find_scratch_work
from .session_work import SessionWork, is_branch_of, save_branch

__all__ = [
    "DISK_LIMIT",
    "SCRIPT_SUFFIXES",
    "SKIPPED_FOLDERS",
    "UNKNOWN_FOLDER",
    "Actor",
    "FolderView",
    "Ownership",
    "SessionWork",
    "attribute_work",
    "decide",
    "decisions_file",
    "decisions_of",
    "disk",
    "family",
    "files_outside_git",
    "find_scratch_work",
    "has_lost_command",
    "is_branch_of",
    "ownership_of",
    "save_branch",
    "scratch_folders",
    "work_in",
]
