"""Reports a session's work in repositories, in scratch folders, and where git does not look."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
