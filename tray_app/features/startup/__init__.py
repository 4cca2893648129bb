"""Checks whether DSH will start again.

It reads the profile's files, rehearses starts, keeps saved states, and passes on what dsh-plugin-restart reports.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
