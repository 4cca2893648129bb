from .facts import DISK_LIMIT, disk, family, ownership_of, scratch_folders
from .ownership import FolderView, Ownership
from .repositories import Attribution, attribute_work
from .scratch import SCRIPT_SUFFIXES, SKIPPED_FOLDERS, File
from .spans import SLACK_MS
from .unpushed_work import ChangeOrCommit, SessionWork, UnpushedWork, tally

__all__ = [
    "DISK_LIMIT",
    "SCRIPT_SUFFIXES",
    "SKIPPED_FOLDERS",
    "SLACK_MS",
    "Attribution",
    "ChangeOrCommit",
    "File",
    "FolderView",
    "Ownership",
    "SessionWork",
    "UnpushedWork",
    "attribute_work",
    "disk",
    "family",
    "ownership_of",
    "scratch_folders",
    "tally",
]
