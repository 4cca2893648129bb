"""`closeout-tray`."""

import argparse
import gc
import os
import signal
import socket
import sys
import threading

from PySide6.QtCore import QSocketNotifier
from PySide6.QtWidgets import QApplication

from tray_app import __version__, settings
from tray_app.dsh.digests import Digests
from tray_app.system import error_log, instance, memory, programs
from tray_app.system.lock import Busy
from tray_app.ui import badge, language
from tray_app.ui.controller import Controller
from tray_app.ui.threads import on_ui_thread


def _log_unexpected_errors() -> None:
    """The tray lives on after them."""
    sys.excepthook = lambda _kind, error, _traceback: error_log.record(error)
    threading.excepthook = lambda report: error_log.record(report.exc_value or report.exc_type())


def _quit_on_signals(app: QApplication) -> tuple[object, ...]:
    """Python only runs a handler when it has control, which the socket gives it without a timer."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    notifier = QSocketNotifier(reader.fileno(), QSocketNotifier.Type.Read)
    notifier.activated.connect(lambda: reader.recv(16))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: app.exit())
    return reader, writer, notifier


def main() -> int:
    parser = argparse.ArgumentParser("closeout-tray", description="Closeout's tray icon.")
    parser.add_argument("--login", action="store_true", help="wait for the panel and open no window")
    parser.add_argument("--quit", action="store_true", help="quit the tray that is running")
    parser.add_argument("--version", action="version", version=__version__)
    arguments = parser.parse_known_args()[0]  # a session manager adds its own
    if arguments.quit:
        return int(not instance.quit_running_tray())
    try:
        with instance.sole_tray():
            code = _run(arguments.login)
    except Busy:
        return int(not (arguments.login or instance.tell("show")))
    os._exit(code)  # readers may be stuck on a hung mount, and Qt's objects must not be torn down under them


def _run(at_login: bool) -> int:
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"} & set(os.environ):
        sys.exit("closeout-tray: there is no desktop to show the tray on. `closeout app` works without one.")

    memory.use_one_arena()
    sys.setswitchinterval(0.001)  # the UI thread must not queue behind threads that index logs
    Digests.leaves_heavy_work_to_helpers = True
    _log_unexpected_errors()
    app = QApplication(sys.argv)
    app.setApplicationName("Closeout")
    app.setDesktopFileName("closeout")
    app.setQuitOnLastWindowClosed(False)
    app.setWindowIcon(badge.app_icon())
    programs.restore_users_environment()
    language.apply(settings.load_or_default())

    controller = Controller()
    requests = {"show": controller.show_popup, "quit": app.exit}
    instance.listen(lambda request: on_ui_thread(requests.get(request, lambda: None)))
    _kept = _quit_on_signals(app)
    gc.freeze()  # or each full collection would stall the UI thread to walk all that was imported
    controller.start(at_login)
    code = app.exec()
    controller.stop()
    return code
