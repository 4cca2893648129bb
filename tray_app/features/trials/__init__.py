"""Trial plugins. A trial runs in a copy of the profile, and never touches the user's own."""

from tray_app.dsh.facts import DshFacts
from tray_app.features.trials.rules import APP_CHECK, SESSION_CHECK, details
from tray_app.model.actions import AnyAction

__all__ = ["APP_CHECK", "SESSION_CHECK", "details", "discard_all"]


def discard_all(dsh: DshFacts) -> AnyAction:
    from tray_app.features.trials.actions import DiscardAllTrials  # which the checks do without

    return DiscardAllTrials(dsh)
