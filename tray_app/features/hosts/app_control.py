"""Quits and starts the desktop app. Its host is never ended alone, since the app would take that for a crash."""

import sys
import time

from tray_app.dsh import desktop_app
from tray_app.dsh.crashes import crashed_apps
from tray_app.dsh.facts import DshFacts
from tray_app.dsh.hosts import AppWindow
from tray_app.engine.jobs import attempt
from tray_app.model.actions import Progress
from tray_app.model.problems import Refused
from tray_app.model.text import Message, msg
from tray_app.system import programs

PATIENCE = 300.0  # seconds for which Closeout waits until the user has quit the app


def quit_note() -> Message:
    """Says, for a plan, who quits the app."""
    if sys.platform == "darwin":
        return msg("Closeout asks the desktop app to quit. Confirm there if it asks.")
    return msg("Closeout cannot quit the desktop app, and will ask you to do it. {how}", how=desktop_app.how_to_quit())


def quit_app(window: AppWindow, progress: Progress) -> None:
    """Returns once the app has gone. Only macOS lets another program quit it, so elsewhere the user is asked to."""
    if sys.platform == "darwin":
        script = 'ignoring application responses\ntell application "DeepSeek Harness" to quit\nend ignoring'
        attempt(lambda: programs.run(["/usr/bin/osascript", "-e", script], timeout=60), None)
    progress.say(desktop_app.how_to_quit())
    deadline = time.monotonic() + PATIENCE
    with progress.waiting():
        while not window.is_gone:
            if time.monotonic() > deadline:
                raise Refused(msg("the desktop app is still open. {how}", how=desktop_app.how_to_quit()))
            progress.pause()


def quit_crashed_apps(dsh: DshFacts, progress: Progress) -> None:
    """An app that has lost its host starts no new one, so it must be quit before it can be started."""
    for window in crashed_apps(dsh.fresh()):
        quit_app(window, progress)
