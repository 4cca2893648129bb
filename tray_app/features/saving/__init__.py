"""Saves workspaces on this computer, and pushes the files that the user has seen listed."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
