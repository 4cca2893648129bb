import pytest
from PySide6.QtWidgets import QApplication

from tray_app.ui.controller import Controller
from tray_app.ui.tray import Tray


@pytest.fixture
def tray(qtbot, monkeypatch, home):
    monkeypatch.setattr(Tray, "is_available", True)
    controller = Controller()
    controller.told = []
    controller.tray.notify = lambda title, lines, clicked=None: controller.told.append([title, *lines])
    controller.wait = lambda probe: qtbot.waitUntil(lambda: bool(probe()), timeout=20_000)
    controller.service.start()
    controller.wait(lambda: controller.state)
    yield controller
    controller.stop()
    QApplication.processEvents()
    for window in QApplication.topLevelWidgets():
        window.close()
