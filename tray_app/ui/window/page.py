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
    """The base class of the main window's pages."""

    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self.context = context
        self.bar = context.performer.new_bar()
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(8)
        self.bar.finished.connect(lambda: self._refresh_if_visible())

    def _refresh_if_visible(self) -> None:
        if self.isVisible():
            self.refresh()

    def perform(self, action: AnyAction) -> None:
        self.context.performer.perform(action, self.bar)

    def read(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Runs `work` in the background and passes its result to `done`. A failure is shown in the page's bar."""
        in_background(work, done, self.bar.tell, self)

    def enter(self, page: Page) -> None:
        """Is called when the page is shown."""
        self.refresh()

    def leave(self) -> None:
        """Is called when the user goes to another page or closes the window."""

    def refresh(self) -> None:
        """Reads the page's content again."""
        raise NotImplementedError

    def display(self, state: State) -> None:
        """Is called when the check before quit has a new result."""
