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
    """Opens the path. A file that the desktop might run is opened as text, or its folder is opened instead."""

    def choose_target() -> Path | None:
        """Returns what the desktop should open, or None if the file has been opened as text."""
        if not path.is_file():
            return next(folder for folder in (path, *path.parents) if folder.is_dir() and folder.suffix != ".app")
        if path.suffix.lower() in _HARMLESS:
            return path
        if sys.platform == "linux":
            # On Linux, opening can only run a launcher or a file that is marked as executable.
            could_run = path.suffix == ".desktop" or os.access(path, os.X_OK)
            return path.parent if could_run else path
        service.open_as_text(path)
        return None

    def open_on_desktop(target: Path | None) -> None:
        if target:
            QDesktopServices.openUrl(QUrl.fromLocalFile(target))

    in_background(choose_target, open_on_desktop, failed)
