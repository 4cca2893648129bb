from .bring_back import BringBack
from .clean_up import DeleteLandedBranches, RemoveOldSaves
from .diff import changes_to, compare_with_folder, file_diff, saved_diff
from .dropping import DropSave
from .fetching import CheckRemotes
from .listing import SavedWork, find_save, list_saved
from .undoing import undo_for

__all__ = [
    "BringBack",
    "CheckRemotes",
    "DeleteLandedBranches",
    "DropSave",
    "RemoveOldSaves",
    "SavedWork",
    "changes_to",
    "compare_with_folder",
    "file_diff",
    "find_save",
    "list_saved",
    "saved_diff",
    "undo_for",
]
