"""Will DSH start again? The file check, rehearsals, saved states, and what dsh-plugin-restart reports."""

from tray_app.dsh.profile.faults import Target
from tray_app.features.startup import last_restart
from tray_app.features.startup.background import Caretaker
from tray_app.features.startup.facts import none_found, profiles, restart_folder, targets
from tray_app.features.startup.history import Rehearsal
from tray_app.features.startup.rules import CHECK, STARTS, details
from tray_app.model.actions import Progress

__all__ = [
    "CHECK",
    "STARTS",
    "Caretaker",
    "details",
    "last_restart",
    "none_found",
    "profiles",
    "require_startable",
    "restart_folder",
    "save_for_undo",
    "targets",
    "try_start",
]


# These import their modules when called, since a check does without them.


def try_start(target: Target, progress: Progress) -> Rehearsal:
    """A rehearsal that is not remembered."""
    from tray_app.features.startup import rehearsal

    return rehearsal.rehearse(target, progress, remember=False)


def save_for_undo(target: Target, files: dict[str, bytes | None]) -> None:
    from tray_app.features.startup import snapshots

    snapshots.save(target, "undo", files)


def require_startable(target: Target, progress: Progress) -> None:
    """Raises Refused unless a rehearsal comes up with working tools."""
    from tray_app.features.startup import actions

    actions.require_startable(target, progress)
