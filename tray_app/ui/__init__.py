"""The tray and its windows: the only code that imports Qt. The UI thread does no I/O."""
