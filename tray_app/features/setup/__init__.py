"""Closeout's own footprint: the companion, the skill, starting at login, and the settings."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
