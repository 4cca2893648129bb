from .actions import EmptyBin, MoveToBin, RestoreFromBin, list_bin, recovery_steps
from .entries import BinEntry
from .store import Bin

__all__ = ["Bin", "BinEntry", "EmptyBin", "MoveToBin", "RestoreFromBin", "list_bin", "recovery_steps"]
