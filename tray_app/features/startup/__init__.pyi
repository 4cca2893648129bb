from .actions import Rehearse, Restore, require_startable, saved_states, view_startup
from .background import AutoRehearser, save_started_states
from .facts import no_profile_message, profiles, restart_folder, targets
from .last_restart import LAST_RESTART_CHECK, last_restart_details
from .profile_fixes import AskAgentToFix
from .rehearsal import rehearse
from .rules import CHECK, STARTS, check_profile, details
from .snapshots import save_snapshot

__all__ = [
    "CHECK",
    "LAST_RESTART_CHECK",
    "STARTS",
    "AskAgentToFix",
    "AutoRehearser",
    "Rehearse",
    "Restore",
    "check_profile",
    "details",
    "last_restart_details",
    "no_profile_message",
    "profiles",
    "rehearse",
    "require_startable",
    "restart_folder",
    "save_snapshot",
    "save_started_states",
    "saved_states",
    "targets",
    "view_startup",
]
