"""Opening a file or folder for the user, without ever running it."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from tray_app.model.text import Message
from tray_app.service import TrayService
from tray_app.ui.threads import in_background

_HARMLESS = (".log", ".md", ".txt", ".json", ".yml", ".yaml", ".png", ".jpg", ".jpeg", ".gif", ".pdf", ".csv")


def open_path(path: Path, service: TrayService, failed: Callable[[Message], object]) -> None:
    def choose() -> Path | None:
        if not path.is_file():
            return next(it for it in (path, *path.parents) if it.is_dir() and it.suffix != ".app")
        if path.suffix.lower() in _HARMLESS:
            return path
        if sys.platform == "linux":  # where only a launcher, or a file marked as a program, can be run this way
            return path.parent if path.suffix == ".desktop" or os.access(path, os.X_OK) else path
        service.open_as_text(path)
        return None

    in_background(choose, lambda found: found and QDesktopServices.openUrl(QUrl.fromLocalFile(found)), failed)
