"""The main window. It remembers its size and its page."""

from functools import partial

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QCloseEvent, QKeySequence, QPainter, QPaintEvent, QResizeEvent, QShortcut
from PySide6.QtWidgets import QStackedWidget

from tray_app.model import pages
from tray_app.model.pages import Page, SessionPage
from tray_app.model.state import State
from tray_app.model.views import Layout
from tray_app.ui.context import WindowContext
from tray_app.ui.kit import theme
from tray_app.ui.kit.windows import Window, column, row
from tray_app.ui.window.page import PageView
from tray_app.ui.window.plugins_page import PluginsView
from tray_app.ui.window.running_page import RunningPageView
from tray_app.ui.window.saved_page import SavedView
from tray_app.ui.window.sessions_page import SessionsView
from tray_app.ui.window.settings_page import SettingsView
from tray_app.ui.window.sidebar import PAGE_NAMES, Sidebar, shortcut_of, title_of
from tray_app.ui.window.startup_page import StartupPageView

_VIEWS: dict[str, type[PageView]] = {
    "sessions": SessionsView,
    "saved": SavedView,
    "running": RunningPageView,
    "startup": StartupPageView,
    "plugins": PluginsView,
    "settings": SettingsView,
}
_WIDE = 62  # the width, in lines of text, from which the sidebar has room for its titles


def _name_of(page: Page) -> str:
    for name, named_page in pages.NAMED.items():
        if type(named_page) is type(page):
            return name
    return "sessions"


class MainWindow(Window):
    closed = Signal()

    def __init__(self, context: WindowContext) -> None:
        super().__init__("Closeout", width=68, height=41, reusable=True)
        self._context = context
        self.page = ""
        self.views: dict[str, PageView] = {}
        self.sidebar = Sidebar()
        self.sidebar.chosen.connect(self._page_chosen)
        self._stack = QStackedWidget()
        side = column(self.sidebar)
        side.setContentsMargins(7, 9, 7, 0)
        self.column.addLayout(row(side, self._stack, stretch=self._stack, spacing=1))
        self.column.setContentsMargins(0, 0, 0, 0)
        for name in PAGE_NAMES:
            QShortcut(shortcut_of(name), self).activated.connect(partial(self.show_page, pages.NAMED[name]))
        QShortcut(QKeySequence.StandardKey.Refresh, self).activated.connect(lambda: self.view.refresh())
        self._restore_size(context.service.layout)

    def _restore_size(self, layout: Layout) -> None:
        """Gives the window its saved size, as far as the screen allows, and centres it."""
        available = self.screen().availableGeometry()
        size = QSize(layout.width, layout.height) if layout.width else self.size()
        self.resize(size.boundedTo(QSize(available.width() - 4, self.tallest)))
        self.move(available.center() - self.rect().center())

    @property
    def view(self) -> PageView:
        return self.views[self.page]

    def _page_chosen(self, name: str) -> None:
        if name != self.page:
            self.show_page(pages.NAMED[name])

    def show_page(self, page: Page | None) -> None:
        """Shows this page, or the last page used if none is given."""
        if page is None:
            last_name = self.page or self._context.service.layout.page
            page = pages.NAMED.get(last_name, SessionPage())
        name = _name_of(page)
        if self.page and self.page != name and self.isVisible():
            self.view.leave()
        if name not in self.views:
            self.views[name] = _VIEWS[name](self._context)
            self._stack.addWidget(self.views[name])
        self.page = name
        self.setWindowTitle(f"Closeout – {title_of(name)}")
        self.sidebar.select(name)
        self._stack.setCurrentWidget(self.view)
        self.view.enter(page)
        if self._context.state:
            self.sidebar.display(self._context.state)

    def display(self, state: State) -> None:
        self.sidebar.display(state)
        self.view.display(state)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.sidebar.set_narrow(self.width() < _WIDE * self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self._stack.x() - 1, 0, 1, self.height(), theme.border())

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.page and self.isVisible():
            self.view.leave()
            self._context.service.remember(Layout(self.width(), self.height(), self.page))
        super().closeEvent(event)
        self.closed.emit()
