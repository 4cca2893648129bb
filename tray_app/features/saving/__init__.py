"""Saves a session's work on a branch of its own, and can push that branch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
