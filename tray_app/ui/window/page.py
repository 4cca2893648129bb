"""What the pages have in common."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtWidgets import QVBoxLayout, QWidget

from tray_app.model.actions import AnyAction
from tray_app.model.pages import Page
from tray_app.model.state import State
from tray_app.ui.context import WindowContext
from tray_app.ui.threads import in_background

T = TypeVar("T")


class PageView(QWidget):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self.context = context
        self.bar = context.performer.new_bar()
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(8)
        self.bar.finished.connect(lambda: self.refresh() if self.isVisible() else None)

    def perform(self, action: AnyAction) -> None:
        self.context.performer.perform(action, self.bar)

    def read(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        in_background(work, done, self.bar.tell, self)

    def enter(self, page: Page) -> None:
        self.refresh()

    def leave(self) -> None:
        pass

    def refresh(self) -> None:
        raise NotImplementedError

    def display(self, state: State) -> None:
        """The check before quit has a new answer."""
