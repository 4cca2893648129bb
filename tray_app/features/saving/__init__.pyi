from .actions import CHECKOUT_STAYS, SaveWork
from .deciding import dismiss_lost_command, keep_places
from .files import oldest_first
from .repository_save import Saved, SaveResult
from .save_later import SaveWhenDone
from .saved_in import repositories_saved_in
from .secret_detector import adds_secret, has_secret_name

__all__ = [
    "CHECKOUT_STAYS",
    "SaveResult",
    "SaveWhenDone",
    "SaveWork",
    "Saved",
    "adds_secret",
    "dismiss_lost_command",
    "has_secret_name",
    "keep_places",
    "oldest_first",
    "repositories_saved_in",
]
