"""Will DSH start again? The file check, rehearsals, saved states, and what dsh-plugin-restart reports."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
