"""The entry point of `closeout-tray`."""

import argparse
import gc
import os
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSocketNotifier
from PySide6.QtWidgets import QApplication

from tray_app import __version__, service
from tray_app.model import pages
from tray_app.model.pages import Page
from tray_app.model.problems import Refused
from tray_app.ui import badge, language
from tray_app.ui.controller import Controller
from tray_app.ui.threads import on_ui_thread


def _quit_on_signals(app: QApplication) -> tuple[object, ...]:
    """Makes SIGINT and SIGTERM quit the app. Returns objects that the caller must keep alive.

    Python runs a signal handler only when it has control. The socket gives it control without the need for a timer.
    """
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
    parser.add_argument(
        "--open", choices=pages.NAMED, metavar="PAGE", help=f"open the window: {', '.join(pages.NAMED)}"
    )
    parser.add_argument("--quit", action="store_true", help="quit the tray that is running")
    parser.add_argument("--version", action="version", version=__version__)
    # A session manager adds arguments of its own.
    arguments = parser.parse_known_args()[0]
    if arguments.quit:
        return int(not service.quit_running_tray())
    request = arguments.open
    if not request and not arguments.login:
        request = "show"
    try:
        code = service.run_as_sole_tray(lambda: _run(arguments.login, pages.NAMED.get(arguments.open)), request)
    except Refused:
        return 1
    if code is None:
        return 0
    # Reading threads may be stuck on a hung mount, and Qt's objects must not be destroyed while they run.
    os._exit(code)


def _run(at_login: bool, page: Page | None) -> int:
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"} & set(os.environ):
        sys.exit("closeout-tray: there is no desktop to show the tray on. `closeout app` works without one.")

    # One paint needs the interpreter lock hundreds of times, and must not wait long each time.
    sys.setswitchinterval(0.0002)
    # An unexpected error is logged, and the tray keeps running.
    sys.excepthook = lambda _kind, error, _traceback: service.explain(error, "ui")
    app = QApplication(sys.argv)
    app.setApplicationName("Closeout")
    app.setDesktopFileName("closeout")
    app.setQuitOnLastWindowClosed(False)
    app.setWindowIcon(badge.app_icon())
    service.restore_users_environment()
    language.apply(service.Service().settings())

    controller = Controller()
    requests: dict[str, Callable[[], object]] = {"show": controller.show_popup, "quit": app.exit}
    requests |= {name: partial(controller.open, named_page) for name, named_page in pages.NAMED.items()}
    service.answer_later_launches(lambda request: on_ui_thread(requests.get(request, lambda: None)))
    _kept_alive = _quit_on_signals(app)
    # Otherwise each full garbage collection would stall the UI thread to walk everything that was imported.
    gc.freeze()
    controller.start(at_login, page)
    code = app.exec()
    controller.stop()
    return code
