"""Draws every screen from made-up homes, for looking at: python -m scripts.screenshots FOLDER [SCENE[-THEME-LANGUAGE]…]

The scenes are empty, ordinary, crowded, morning and broken. QT_SCALE_FACTOR=2 draws them at 200%. POSIX only.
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

from PySide6.QtCore import QEventLoop, QSize, QTimer
from PySide6.QtGui import QColor, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication

from tests.support import profile_states, repos
from tests.support.daemon import Bsk
from tests.support.logs import Log
from tray_app.dsh.crashes import crashes_folder
from tray_app.dsh.profile.faults import StartTarget
from tray_app.engine import stored
from tray_app.features.setup import companion_files
from tray_app.features.startup import snapshots
from tray_app.features.trials import records
from tray_app.model import pages, text
from tray_app.model.actions import Progress
from tray_app.model.options import SaveChoices
from tray_app.model.state import Badge
from tray_app.model.views import Suggestion, Suggestions
from tray_app.service import Service
from tray_app.ui import badge
from tray_app.ui.controller import Controller
from tray_app.ui.tray import Tray
from tray_app.ui.welcome import Welcome

SCENES = ("empty", "ordinary", "crowded", "morning", "broken")
WINDOW = QSize(980, 600)
SMALL_WINDOW = QSize(850, 490)  # With its title bar it fills a screen of 850 by 520 points.
TITLES = ("Fix login", "Migrate the database", "Add tests", "Landing page", "Price survey", "Tidy the docs")
PLUGINS = ("notes", "calendar", "search", "mail", "charts", "tickets", "speech", "maps")
LONG = "把订单服务的数据库迁移到新的集群并补齐所有回归测试和文档"


def say(log, request, answer):
    log.add("user/message", id=request, content=[{"type": "text", "text": request}], source={"kind": "user"})
    return log.add("assistant/message", message={"id": answer, "content": [{"type": "text", "text": answer}]})


def write_work(home, api, shop):
    """Two sessions with unsaved work, one of them with a secret. Returns the first."""
    for folder in (api, shop):
        repos.git(folder, "config", "user.name", "Example")
        repos.git(folder, "config", "user.email", "example@example.invalid")
    payments = Log(home, shop, "Add payments")
    for name, content in (("src/pay.py", "def pay(): ...\n" * 80), ("README.md", "Pay.\n" * 12), (".env", "KEY=1\n")):
        payments.write(shop / name, content)
    say(payments, "Take payments by card", "Cards work in the test mode.").end()
    (shop / "notes.md").write_text("By hand.\n")
    Log(home, home.parent / "thesis", "Rewrite chapter one", minutes_ago=90).write(home.parent / "thesis/one.md").end()
    tests = Log(home, api, TITLES[2]).write(api / "main.py").write(api / "tests" / "test_auth.py")
    (api / "main.py").write_text("import hmac\n\ndef is_valid(token):\n    return hmac.compare_digest(token, STORED)\n")
    (api / "tests" / "test_auth.py").write_text("def test_token(): ...\n" * 40)
    return say(tests, "Cover the token refresh too", "All 41 tests pass.").end()


def start_host(root, folder, spawn):
    script = root / "node_modules/@deepseek-ai/dsh/lib/bin.js"
    profile_states.write(script, "setTimeout(() => {}, 900000)")
    manifest = {"name": "@deepseek-ai/dsh", "version": "0.2.1-rc.2"}
    profile_states.write_json(script.parent.parent / "package.json", manifest)
    host = spawn("node", script, "web", cwd=folder)
    time.sleep(1.5)
    return host


def end_the_day(host):
    service = Service()
    action = service.end_day(SaveChoices(pushes=True), when_idle=False)
    service.run(action, action.plan(), Progress(), is_fresh=True)
    host.wait(10)


def furnish(root, scene, spawn):
    """A host with a running turn, a leftover server, an orphaned window, unsaved work and old sessions."""
    home = root / ".dsh"
    folders = [repos.make(root / name) for name in ("api", "shop")]
    case = profile_states.build("stock", home)
    companion_files.install(home)
    snapshots.save_snapshot(StartTarget(home, case.dir), "started")
    case.install("dsh-maps")
    snapshots.save_snapshot(StartTarget(home, case.dir), "rehearsed")
    is_crowded = scene == "crowded"
    titles = [f"{LONG * (1 + n % 3)} <b>{n}</b>" for n in range(50)] if is_crowded else TITLES
    for number, title in list(enumerate(titles))[3:]:
        log = Log(home, folders[number % 2], title, minutes_ago=4000 * number if number % 9 else 2).calls(number)
        log.end("error" if number % 7 == 0 else "completed")
    writer = write_work(home, *folders)
    host = start_host(root, folders[0], spawn)
    say(Log(home, folders[0], titles[0]), "The login fails after a reset", "I found the cause. Next I will").calls(3)
    marks = {"DSH_SESSION_ID": writer.id, "DSH_SHELL": "1"}
    spawn(sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "5173", env=marks, cwd=folders[1])
    bsk = Bsk(root / "bsk", spawn)
    bsk.seed(bsk.journalled("abcd", age_s=240))
    if is_crowded:
        for number in range(12):
            folder = repos.make(root / f"service-{number}")
            Log(home, folder, titles[number], minutes_ago=60).write(folder / "a.py").end()
        Log(home, folders[0], titles[1], minutes_ago=200).calls(60).end("error")
        put_on_trial(home, writer.id, 8)
        crowd(case, folders[1], marks, spawn)
    if scene in ("morning", "broken"):
        time.sleep(1)
        end_the_day(host)
        if scene == "broken":
            (folders[0] / "main.py").write_text("import hmac\n")
            shutil.rmtree(folders[1] / "src")
            (root / "thesis" / "one.md").write_text("A new first chapter.\n")
    else:  # Nothing is pushed in these scenes, and the address is only shown.
        for folder in folders:
            repos.git(folder, "remote", "set-url", "origin", f"https://example.com/team/{folder.name}.git")
    if scene == "broken":
        case.patch.write_text("- id: webserver\n  config:\n\tport: 3090\n")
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


def suggestions(is_crowded):
    """In place of a registry's answer."""
    about = LONG * 3 if is_crowded else "Lets the agent read and search your notes"
    numbers = range(20 if is_crowded else 2)
    return Suggestions(
        [Suggestion(f"dsh-notes-{n}", f"0.{n}.1", about, "example", "2026-11-02", not n) for n in numbers]
    )


def badges():
    kinds = [(kind.value, "") for kind in Badge if kind is not Badge.NUMBER] + [("number", "3"), ("number", "9+")]
    sheet = QPixmap(1330, 228)
    with QPainter(sheet) as painter:
        for line, (panel, as_template) in enumerate((("#f2f2f2", False), ("#202124", False), ("#b9c3cf", True))):
            painter.fillRect(0, line * 76, 1330, 76, QColor(panel))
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
    palette = QPalette(QColor("#3a3a3a"), QColor("#242528"))
    role = QPalette.ColorRole
    palette.setColor(role.Accent, QColor("#2f7de1"))
    palette.setColor(role.PlaceholderText, QColor("#999999"))
    palette.setColor(role.Base, QColor("#242424"))
    for ink in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, ink, QColor("#828282"))
    return palette


def draw(folder, name, session, scene):
    def save(widget, what, milliseconds=500):
        wait(milliseconds)
        widget.grab().save(str(folder / f"{what}-{name}.png"))

    def save_dialog(action, what):
        tray.performer.perform(action, tray.popup.bar)
        while tray.performer.under_way:
            wait(50)
        for dialog in list(tray.performer.dialogs.values()):
            save(dialog, what)
            dialog.close()

    tray = Controller()
    tray.service.find_plugins = lambda _: suggestions(scene == "crowded")
    tray.service.start()
    tray.show_popup()
    while not (tray.state and tray.state.has_read_unsaved):
        wait(50)
    save(tray.popup, "popup", 800)
    if scene == "broken":
        save_dialog(tray.service.restore(None, False), "plan")
    elif tray.state.hosts:
        save_dialog(tray.service.end_day_in_tray(), "plan")
    for what, page in (pages.NAMED | {"sessions": pages.SessionPage(session=session)}).items():
        window = tray.open(page)
        if what == "plugins" and session:
            window.view.words.setText("notes")
            window.view.search.click()
        window.resize(WINDOW)
        save(window, what, 1800 if what in ("sessions", "saved") else 600)
        window.resize(SMALL_WINDOW)
        save(window, f"{what}-small", 100)
    welcome = Welcome(tray)
    welcome.show()
    save(welcome, "welcome")
    welcome.close()
    tray.stop()


def main(folder, *scenes):
    app = QApplication([])
    Tray.is_available = True
    badges().save(str(folder / "badges.png"))
    for wanted in scenes or SCENES:
        scene, *look = wanted.split("-")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as made, contextlib.ExitStack() as stack:

            def spawn(*command, env=None, stack=stack, **options):
                child = subprocess.Popen(command, env=os.environ | (env or {}), stdout=subprocess.DEVNULL, **options)
                stack.callback(child.kill)
                return child

            os.environ.update(
                HOME=made, DSH_HOME=f"{made}/.dsh", BSK_HOME=f"{made}/bsk", CLOSEOUT_HOME=f"{made}/closeout"
            )
            os.environ["XDG_CONFIG_HOME"] = f"{made}/config"
            text.use_language("en")
            session = None if scene == "empty" else furnish(Path(made), scene, spawn)
            for theme, language in [look] if look else itertools.product(("light", "dark"), ("en", "zh")):
                app.setPalette(dark_palette() if theme == "dark" else app.style().standardPalette())
                text.use_language(language)
                draw(folder, f"{scene}-{theme}-{language}", session, scene)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
