from .actions import SaveWork
from .deciding import dismiss_lost_command, keep_places
from .saved_in import repositories_saved_in
from .secret_detector import adds_secret, has_secret_name

__all__ = ["SaveWork", "adds_secret", "dismiss_lost_command", "has_secret_name", "keep_places", "repositories_saved_in"]
