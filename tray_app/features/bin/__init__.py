"""The bin. All that Closeout removes from DSH's home goes there, and only emptying it destroys anything."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
