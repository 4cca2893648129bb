"""Draws the badges, the popup and each page from made-up homes, for looking at: python -m scripts.screenshots FOLDER

QT_SCALE_FACTOR=2 draws them at 200%. POSIX only.
"""

import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PySide6.QtCore import QEventLoop, QRect, QTimer
from PySide6.QtGui import QColor, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication

from tests.support import profile_states, repos
from tests.support.daemon import Bsk
from tests.support.logs import Log
from tray_app.dsh.crashes import crashes_folder
from tray_app.dsh.profile.faults import StartTarget
from tray_app.engine import stored
from tray_app.features.startup import snapshots
from tray_app.features.trials import records
from tray_app.model import pages, text
from tray_app.model.state import Badge
from tray_app.model.views import Suggestion, Suggestions
from tray_app.ui import badge
from tray_app.ui.controller import Controller
from tray_app.ui.tray import Tray
from tray_app.ui.welcome import Welcome

TITLES = ("Fix login", "Migrate the database", "Add tests", "Landing page", "Price survey", "Tidy the docs")
PLUGINS = ("notes", "calendar", "search", "mail", "charts", "tickets", "speech", "maps")
LONG = "把订单服务的数据库迁移到新的集群并补齐所有回归测试和文档"


def furnish(root, count, spawn):
    """A host with a running turn, a leftover server, an orphaned window, unsaved work and old sessions."""
    home = root / ".dsh"
    folders = [repos.make(root / name) for name in ("api", "site")]
    case = profile_states.build("stock", home)
    snapshots.save_snapshot(StartTarget(home, case.dir), "started")
    case.install()
    snapshots.save_snapshot(StartTarget(home, case.dir), "rehearsed")
    titles = [TITLES[n] if count <= len(TITLES) else f"{LONG * (1 + n % 3)} <b>{n}</b>" for n in range(count)]
    for number, title in list(enumerate(titles))[3:]:
        Log(home, folders[number % 2], title, minutes_ago=4000 * number if number % 9 else 2).calls(number).end(
            "error" if number % 7 == 0 else "completed"
        )
    Log(home, folders[0], titles[1], minutes_ago=200).calls(60).end("error")
    writer = (
        Log(home, folders[0], titles[2])
        .write(folders[0] / "main.py")
        .write(folders[0] / "tests" / "test_auth.py")
        .end()
    )
    script = root / "node_modules/@deepseek-ai/dsh/lib/bin.js"
    profile_states.write(script, "setTimeout(() => {}, 300000)")
    profile_states.write_json(
        script.parent.parent / "package.json", {"name": "@deepseek-ai/dsh", "version": "0.2.1-rc.2"}
    )
    spawn("node", script, "web", cwd=folders[0])
    time.sleep(1.5)
    Log(home, folders[0], titles[0]).calls(3)
    marks = {"DSH_SESSION_ID": writer.id, "DSH_SHELL": "1"}
    spawn(sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "5173", env=marks, cwd=folders[1])
    bsk = Bsk(root / "bsk", spawn)
    bsk.seed(bsk.journalled("abcd", age_s=240))
    put_on_trial(home, writer.id, 8 if count > len(TITLES) else 2)
    if count > len(TITLES):
        crowd(case, folders[1], marks, spawn)
    return writer.id


def put_on_trial(home, session, count):
    names = [f"dsh-plugin-{word}" + "-for-the-order-service" * (n % 3 == 2) for n, word in enumerate(PLUGINS[:count])]
    plugins = tuple(records.Plugin(name, f"1.{n}.0", name) for n, name in enumerate(names[1:]))
    trial = records.Trial("demo", str(home), "web", session, time.time() * 1000, (), plugins)
    shutil.copytree(home / "profiles" / "web", trial.dir, symlinks=True)
    for record in (trial, records.TrialRequest("asked", str(home), names[0], session)):
        stored.save(record.record, record)


def crowd(case, folder, marks, spawn):
    """More leftovers than the screen has room for, crashes, a long history, and a start that would fail."""
    for number in range(9):
        spawn("sleep", str(3000 + number), env=marks, cwd=folder, start_new_session=True)
    for number in range(3):
        crash = {"pid": 4100 + number, "startedAt": 0, "at": (time.time() - 7200 * number) * 1000}
        profile_states.write_json(crashes_folder(case.home) / f"{number}.json", crash)
    for word in PLUGINS:
        case.install(f"dsh-{word}")
        snapshots.save_snapshot(StartTarget(case.home, case.dir), "started")
    case.patch.write_text("- id: 'open\n")
    snapshots.save_snapshot(StartTarget(case.home, case.dir), "undo")


def suggestions(count):
    """In place of a registry's answer."""
    about = LONG * 3 if count > len(TITLES) else "Lets the agent read and search your notes"
    hits = (Suggestion(f"dsh-notes-{n}", f"0.{n}.1", about, "example", "2026-11-02", not n) for n in range(count))
    return Suggestions(list(hits))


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


def wait(milliseconds):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def dark_palette():
    """Qt's own needs a desktop that asks for it."""
    palette = QPalette(QColor("#3a3a3a"), QColor("#323232"))
    role = QPalette.ColorRole
    palette.setColor(role.Base, QColor("#242424"))
    for ink in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, ink, QColor("#828282"))
    return palette


def draw(folder, name, session, count):
    def save(widget, what):
        wait(600)
        widget.grab().save(str(folder / f"{what}-{name}.png"))

    tray = Controller()
    tray.service.find_plugins = lambda _: suggestions(count)
    tray.service.mark_running_page_seen = lambda: None  # so that each theme has the same past
    tray.service.start()
    tray.show_popup()
    wait(1800)
    tray.popup.open_near(QRect())
    save(tray.popup, "popup")
    for what, page in (pages.NAMED | {"sessions": pages.SessionPage(session=session)}).items():
        window = tray.open(page)
        wait(1500 if what == "sessions" else 0)
        if what == "plugins" and count:
            window.view.words.setText("notes")
            window.view.search.click()
        save(window, what)
    welcome = Welcome(tray)
    welcome.show()
    save(welcome, "welcome")
    welcome.close()
    tray.stop()


def main(folder, *scenes):
    app = QApplication([])
    Tray.is_available = True
    badges().save(str(folder / "badges.png"))
    counts = {"empty": 0, "ordinary": len(TITLES), "crowded": 50}
    for scene, count in ((scene, counts[scene]) for scene in scenes or counts):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as made, contextlib.ExitStack() as stack:

            def spawn(*command, env=None, stack=stack, **options):
                child = subprocess.Popen(command, env=os.environ | (env or {}), stdout=subprocess.DEVNULL, **options)
                stack.callback(child.kill)
                return child

            os.environ.update(
                HOME=made, DSH_HOME=f"{made}/.dsh", BSK_HOME=f"{made}/bsk", CLOSEOUT_HOME=f"{made}/closeout"
            )
            os.environ["XDG_CONFIG_HOME"] = f"{made}/config"
            session = furnish(Path(made), count, spawn) if count else None
            for theme, language in itertools.product(("light", "dark"), ("en", "zh")):
                app.setPalette(dark_palette() if theme == "dark" else app.style().standardPalette())
                text.use_language(language)
                draw(folder, f"{scene}-{theme}-{language}", session, count)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
