"""Draws every badge and the popup in several states, for looking at: python -m scripts.screenshots FOLDER"""

import itertools
import sys
import time
from pathlib import Path
from unittest.mock import Mock

from PySide6.QtCore import QRect
from PySide6.QtGui import QColor, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication, QMenu

from tray_app.features.agent_windows.attribution import Attribution
from tray_app.features.agent_windows.attribution import State as Whose
from tray_app.features.agent_windows.daemon import Daemon, Identity
from tray_app.features.agent_windows.rules import describe
from tray_app.features.agent_windows.windows import Window
from tray_app.features.leftovers.rules import NO_LEFTOVERS
from tray_app.features.sessions import TURN_RUNNING
from tray_app.features.startup.pending_restart import NONE_PENDING
from tray_app.model import text
from tray_app.model.findings import check_step
from tray_app.model.reports import Report
from tray_app.model.state import Badge, State
from tray_app.model.text import msg
from tray_app.ui import badge
from tray_app.ui.popup import Popup


def window(name, whose):
    identity = Identity(name, "browser", int(time.time() * 1000) - 240_000, 1)
    return describe(Window(Daemon(1, ""), identity, Attribution(whose, msg("“{title}”", title="Price survey"))), None)


def turn(title):
    return TURN_RUNNING.found(title, check_step(title), session=msg("“{title}”", title=text.shortened(title)))


def scenes():
    fine = [NO_LEFTOVERS.found(), NONE_PENDING.found()]
    return {
        "empty": fine,
        "typical": [
            window("abcd", Whose.ORPHAN),
            window("qrst", Whose.LIKELY_ORPHAN),
            turn("Fix login"),
            *fine,
            window("wxyz", Whose.UNKNOWN),
        ],
        "fifty": [turn(f"Task {number}") for number in range(50)] + fine,
        "long": [turn("很长的标题" * 30), turn("W" * 200), turn("<b>Tom & Jerry</b> " * 8), *fine],
    }


def badges():
    kinds = [(kind.value, "") for kind in Badge if kind is not Badge.NUMBER] + [("number", "3"), ("number", "9+")]
    sheet = QPixmap(1140, 228)
    with QPainter(sheet) as painter:
        for line, (panel, as_template) in enumerate((("#f2f2f2", False), ("#202124", False), ("#b9c3cf", True))):
            painter.fillRect(0, line * 76, 1140, 76, QColor(panel))
            left = 8
            for (name, label), size in itertools.product(kinds, (16, 24, 32, 64)):
                painter.drawPixmap(left, line * 76 + 38 - size // 2, badge.pixmap(name, size, label, as_template))
                left += size + 13
    return sheet


def main(folder):
    app = QApplication([])
    badges().save(str(folder / "badges.png"))
    for (theme, colour), language in itertools.product({"light": "#efefef", "dark": "#323232"}.items(), ("en", "zh")):
        app.setPalette(QPalette(QColor(colour)))
        text.use_language(language)
        for name, findings in scenes().items():
            popup = Popup(Mock(), QMenu())
            about = msg("{dsh} · {profiles}", dsh="DSH 0.2.1-rc.2", profiles="web")
            popup.display(
                State(Report(findings=tuple(findings), checked_at=time.time() * 1000, about=about), hosts=(1,))
            )
            popup.open_near(QRect())
            app.processEvents()
            popup.grab().save(str(folder / f"popup-{name}-{theme}-{language}.png"))
            popup.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
