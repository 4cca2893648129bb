"""Lists saved work, shows it, brings it back and drops it. The branches themselves are the record."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
