"""The tray and its windows: the only code that imports Qt. The UI thread does no I/O."""

import builtins

import PySide6.QtCore  # noqa: F401

# For `from __feature__ import …`, which Closeout never uses, PySide hooks every later import to read the module's
# source. Python then keeps all that text: 7 MB in the tray.
builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
