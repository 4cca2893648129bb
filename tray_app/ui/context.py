"""What a window may ask of the controller."""

from typing import Protocol

from tray_app.model.findings import NextStep
from tray_app.model.pages import Page
from tray_app.model.state import State
from tray_app.service import TrayService
from tray_app.ui.outcome_bar import OutcomeBar
from tray_app.ui.performer import Performer


class WindowContext(Protocol):
    service: TrayService
    performer: Performer
    state: State | None

    def open(self, page: Page | None) -> object:
        """Opens the main window on this page, or on the last page used if none is given."""

    def show_popup(self) -> None: ...
    def follow(self, step: NextStep, bar: OutcomeBar) -> None: ...
