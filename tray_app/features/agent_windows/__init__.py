"""Finds out which session owns each of BrowserSkill's Agent Windows, and stops those that were left open."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
