from .bring_back import BringBack, OpenInWorktree
from .diff import saved_diff
from .dropping import DropSave
from .listing import find_save, list_saved
from .undoing import UndoBringBack

__all__ = ["BringBack", "DropSave", "OpenInWorktree", "UndoBringBack", "find_save", "list_saved", "saved_diff"]
