"""Keeps the check before a quit current in the tray, and announces what is new."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
