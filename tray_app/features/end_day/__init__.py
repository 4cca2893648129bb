"""End the day: saves the work, stops what would keep running, and quits DSH."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
