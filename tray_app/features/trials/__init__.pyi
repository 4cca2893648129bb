from .actions import (
    DiscardAllTrials,
    DiscardPlugin,
    KeepPlugin,
    RequestTrial,
    TryPlugin,
    find_plugins,
    summary,
    trial_entries,
)
from .consent import is_called_by_an_agent
from .rules import APP_CHECK, SESSION_CHECK, details

__all__ = [
    "APP_CHECK",
    "SESSION_CHECK",
    "DiscardAllTrials",
    "DiscardPlugin",
    "KeepPlugin",
    "RequestTrial",
    "TryPlugin",
    "details",
    "find_plugins",
    "is_called_by_an_agent",
    "summary",
    "trial_entries",
]
