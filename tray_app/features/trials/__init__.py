"""Trial plugins. A trial runs in a copy of the profile, and never touches the user's own."""

from tray_app.dsh.facts import DshFacts
from tray_app.features.trials.rules import APP_CHECK, SESSION_CHECK, details

__all__ = ["APP_CHECK", "SESSION_CHECK", "details", "discard_all"]


def discard_all(dsh: DshFacts) -> None:
    from tray_app.features.trials import lifecycle  # which the checks do without

    lifecycle.discard_all(dsh)
