"""A notification on a Linux desktop that has no tray, as GNOME has none by default."""

import json

from PySide6.QtCore import QProcess


def notify(title: str, body: str) -> None:
    """Sends an urgent notification.

    It uses gdbus, because PySide cannot send the unsigned number that the call takes.
    """
    interface = "org.freedesktop.Notifications"
    target = [
        "--dest",
        interface,
        "--object-path",
        f"/{interface.replace('.', '/')}",
        "--method",
        f"{interface}.Notify",
    ]
    texts = [json.dumps(text, ensure_ascii=False) for text in ("closeout", title, body)]
    arguments = ["Closeout", "0", *texts, "[]", "{'urgency': <byte 2>}", "30000"]
    QProcess.startDetached("gdbus", ["call", "--session", *target, *arguments])
