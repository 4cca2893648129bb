from .actions import SaveWork
from .contents import Contents, read_contents
from .coverage import all_workspaces_to_save, remembered_folders, workspaces_to_save
from .deciding import dismiss_lost_command, keep_places
from .push import Push, PushPlan, computer_name, remember_ticks
from .push_choices import choices_for
from .pushes import day_pushes
from .save_folder import Saved, SaveDetails, SaveFolder, SavePlan, save_steps
from .secret_detector import adds_secret, has_secret_name
from .workspaces import Workspace, Workspaces, is_gone

__all__ = [
    "Contents",
    "Push",
    "PushPlan",
    "SaveDetails",
    "SaveFolder",
    "SavePlan",
    "SaveWork",
    "Saved",
    "Workspace",
    "Workspaces",
    "adds_secret",
    "all_workspaces_to_save",
    "choices_for",
    "computer_name",
    "day_pushes",
    "dismiss_lost_command",
    "has_secret_name",
    "is_gone",
    "keep_places",
    "read_contents",
    "remember_ticks",
    "remembered_folders",
    "save_steps",
    "workspaces_to_save",
]
