"""The bin. All that Closeout removes from DSH's home goes there, and only emptying it destroys anything."""

from tray_app.features.bin.actions import EmptyBin, MoveToBin, RestoreFromBin, list_bin, recovery_steps
from tray_app.features.bin.entries import BinEntry
from tray_app.features.bin.store import Bin

__all__ = ["Bin", "BinEntry", "EmptyBin", "MoveToBin", "RestoreFromBin", "list_bin", "recovery_steps"]
