"""The tray follows the system's language unless the settings say otherwise."""

from PySide6.QtCore import QLocale

from tray_app.model import text
from tray_app.model.settings import Settings


def _system_language() -> str:
    """Returns the first of the system's preferred languages that Closeout has, or English."""
    for locale_name in QLocale.system().uiLanguages():
        if locale_name.startswith(("zh", "en")):
            return locale_name[:2]
    return "en"


def apply(settings: Settings) -> None:
    language = _system_language() if settings.language == "system" else settings.language
    text.use_language("zh" if language == "zh" else "en")
