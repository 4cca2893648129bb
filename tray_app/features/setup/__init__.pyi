from .changing import ChangeSettings
from .companion_files import carried_into
from .parts import SetUp, status
from .rules import CHECK
from .settings_page import SaveSetup, current_setup
from .uninstall import Uninstall

__all__ = ["CHECK", "ChangeSettings", "SaveSetup", "SetUp", "Uninstall", "carried_into", "current_setup", "status"]
