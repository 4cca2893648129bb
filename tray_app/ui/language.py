"""The tray follows the system's language unless the settings say otherwise."""

from PySide6.QtCore import QLocale

from tray_app.model import text
from tray_app.model.settings import Settings


def apply(settings: Settings) -> None:
    preferred = (name[:2] for name in QLocale.system().uiLanguages())
    system = next((name for name in preferred if name in ("zh", "en")), "en")
    text.use_language("zh" if (system if settings.language == "system" else settings.language) == "zh" else "en")
