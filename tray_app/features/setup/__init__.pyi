from .changing import ChangeSettings
from .companion_files import adapt_earlier_patch
from .parts import SetUp, status, update_installed
from .rules import CHECK
from .settings_page import SaveSetup, current_setup
from .uninstall import Uninstall

__all__ = [
    "CHECK",
    "ChangeSettings",
    "SaveSetup",
    "SetUp",
    "Uninstall",
    "adapt_earlier_patch",
    "current_setup",
    "status",
    "update_installed",
]
