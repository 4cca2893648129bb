"""Decides which changes are a session's, and finds its work that exists only on this disk."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
