"""The tray's connections to the companions, through which it holds a quit and records tool calls."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
