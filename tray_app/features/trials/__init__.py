"""Lets the user try plugins. A trial runs in a copy of the profile, and never touches the user's own."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
