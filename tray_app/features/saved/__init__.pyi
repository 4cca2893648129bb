from .bring_back import BringBack, OpenInWorktree
from .diff import as_text, file_diff, saved_diff
from .dropping import DropSave
from .listing import find_save, list_saved
from .undoing import UndoBringBack

__all__ = [
    "BringBack",
    "DropSave",
    "OpenInWorktree",
    "UndoBringBack",
    "as_text",
    "file_diff",
    "find_save",
    "list_saved",
    "saved_diff",
]
