"""A notification on a Linux desktop that has no tray, as GNOME has none by default."""

import json

from PySide6.QtCore import QProcess


def notify(title: str, body: str) -> None:
    """Through gdbus, since PySide cannot send the unsigned number that the call takes."""
    name = "org.freedesktop.Notifications"
    target = ["--dest", name, "--object-path", f"/{name.replace('.', '/')}", "--method", f"{name}.Notify"]
    texts = [json.dumps(text, ensure_ascii=False) for text in ("closeout", title, body)]
    call = ["Closeout", "0", *texts, "[]", "{'urgency': <byte 2>}", "30000"]
    QProcess.startDetached("gdbus", ["call", "--session", *target, *call])
