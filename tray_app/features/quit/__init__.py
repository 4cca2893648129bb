"""The check before quit, the watch that keeps it current, and the quit itself."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
