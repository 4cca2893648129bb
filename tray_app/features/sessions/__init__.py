"""Finds the sessions that are still open before a quit, and checks whether a session is safe to delete."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
