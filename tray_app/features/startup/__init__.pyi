from .actions import Restore, saved_states, view_startup
from .background import AutoRehearser, save_started_states
from .facts import (
    no_profile_message,
    presets_in,
    presets_of_other_profiles,
    profiles,
    restart_folder,
    targets,
)
from .failing_turns import TURNS_CHECK, starts_to_test, turns_work_in
from .history import Failure
from .last_restart import LAST_RESTART_CHECK, last_restart_details
from .plugins import SwitchPlugins, installed_plugins
from .profile_fixes import AskAgentToFix
from .rehearsal import rehearse
from .rehearsing import (
    Rehearse,
    RequireStartable,
    describe_gap,
    explain_failed_start,
    explain_failure,
    rehearse_without_storing,
)
from .rules import CHECK, STARTS, check_profile, details
from .safe_mode import prepare_safe_mode, safe_modes
from .snapshots import save_snapshot, take_back_install

__all__ = [
    "CHECK",
    "LAST_RESTART_CHECK",
    "STARTS",
    "TURNS_CHECK",
    "AskAgentToFix",
    "AutoRehearser",
    "Failure",
    "Rehearse",
    "RequireStartable",
    "Restore",
    "SwitchPlugins",
    "check_profile",
    "describe_gap",
    "details",
    "explain_failed_start",
    "explain_failure",
    "installed_plugins",
    "last_restart_details",
    "no_profile_message",
    "prepare_safe_mode",
    "presets_in",
    "presets_of_other_profiles",
    "profiles",
    "rehearse",
    "rehearse_without_storing",
    "restart_folder",
    "safe_modes",
    "save_snapshot",
    "save_started_states",
    "saved_states",
    "starts_to_test",
    "take_back_install",
    "targets",
    "turns_work_in",
    "view_startup",
]
