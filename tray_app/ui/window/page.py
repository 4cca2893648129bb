"""What the pages have in common."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtWidgets import QLayout, QVBoxLayout, QWidget

from tray_app.model.actions import AnyAction
from tray_app.model.pages import Page
from tray_app.model.state import State
from tray_app.ui.context import WindowContext
from tray_app.ui.finding_rows import action_choice
from tray_app.ui.kit.buttons import Choice
from tray_app.ui.kit.row_list import RowList
from tray_app.ui.kit.windows import MARGIN, column
from tray_app.ui.threads import in_background

T = TypeVar("T")


def page_column(*parts: QWidget | QLayout, stretch: QWidget) -> QVBoxLayout:
    layout = column(*parts, stretch=stretch, spacing=12)
    layout.setContentsMargins(MARGIN, MARGIN, MARGIN, MARGIN - 4)
    return layout


class PageView(QWidget):
    """The base class of the main window's pages. Each puts its bar above its buttons, so that those never move."""

    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self.context = context
        self.bar = context.performer.new_bar()
        self.bar.finished.connect(lambda: self._refresh_if_visible())

    def _refresh_if_visible(self) -> None:
        if self.isVisible():
            self.refresh()

    def new_list(self, *above: QWidget) -> RowList:
        rows = RowList(self.context.performer, *above)
        self.context.performer.changed.connect(rows.redraw)
        return rows

    def perform(self, action: AnyAction) -> None:
        self.context.performer.perform(action, self.bar)

    def choice(self, action: AnyAction | None, text: str = "") -> Choice | None:
        """Returns the choice that performs the action, or None if there is no action."""
        return action_choice(action, self.perform, text) if action else None

    def read(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Runs `work` in the background and passes its result to `done`. A failure is shown in the page's bar."""
        in_background(work, done, self.bar.fail, self)

    def enter(self, page: Page) -> None:
        """Is called when the page is shown."""
        self.refresh()

    def leave(self) -> None:
        """Is called when the user goes to another page or closes the window."""
        self.bar.clear()

    def refresh(self) -> None:
        """Reads the page's content again."""
        raise NotImplementedError

    def display(self, state: State) -> None:
        """Is called when the check before quit has a new result."""
