"""Closeout's own footprint: the companion, the skill, starting at login, and the settings."""

from tray_app.features.setup.changing import ChangeSettings
from tray_app.features.setup.parts import SetUp
from tray_app.features.setup.rules import CHECK

__all__ = ["CHECK", "ChangeSettings", "SetUp"]
