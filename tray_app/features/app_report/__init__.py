"""The check before a quit: its checks, its report, and what the user has seen of it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
