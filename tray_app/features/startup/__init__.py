"""Will DSH start again? The file check, rehearsals, saved states, and what dsh-plugin-restart reports."""

from tray_app.features.startup import last_restart, pending_restart
from tray_app.features.startup.background import Caretaker
from tray_app.features.startup.facts import none_found, profiles, targets
from tray_app.features.startup.rehearsal import rehearse
from tray_app.features.startup.rules import CHECK, STARTS, details
from tray_app.features.startup.snapshots import present_state
from tray_app.features.startup.snapshots import save as save_state

__all__ = [
    "CHECK",
    "STARTS",
    "Caretaker",
    "details",
    "last_restart",
    "none_found",
    "pending_restart",
    "present_state",
    "profiles",
    "rehearse",
    "save_state",
    "targets",
]
