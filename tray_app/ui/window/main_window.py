"""The main window. It remembers its size and its page."""

from collections import Counter
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStackedWidget

from tray_app.model import pages
from tray_app.model.findings import Topic
from tray_app.model.pages import Page, SessionPage
from tray_app.model.state import State
from tray_app.model.text import tr
from tray_app.model.things import Section, TrayRow
from tray_app.model.views import Layout
from tray_app.ui import icons
from tray_app.ui.context import WindowContext
from tray_app.ui.widgets import Window, named, row
from tray_app.ui.window.page import PageView
from tray_app.ui.window.plugins_page import PluginsView
from tray_app.ui.window.running_page import RunningPageView
from tray_app.ui.window.saved_page import SavedView
from tray_app.ui.window.sessions_page import SessionsView
from tray_app.ui.window.settings_page import SettingsView
from tray_app.ui.window.startup_page import StartupPageView


class _PageKind(NamedTuple):
    view_class: type[PageView]
    icon: str


_VIEWS = {
    "sessions": _PageKind(SessionsView, icon="session"),
    "saved": _PageKind(SavedView, icon="branch"),
    "running": _PageKind(RunningPageView, icon="server"),
    "startup": _PageKind(StartupPageView, icon="restart"),
    "plugins": _PageKind(PluginsView, icon="plugin"),
    "settings": _PageKind(SettingsView, icon="settings"),
}


def _page_of(thing: TrayRow) -> str:
    """Returns the name of the page on which the user can deal with this thing."""
    first = thing.findings[0]
    if thing.section is Section.LEFT:
        return "running"
    if first.owner:
        return "sessions"
    return "plugins" if first.kind.topic is Topic.TRIALS else "startup"


def _name_of(page: Page) -> str:
    for name, named_page in pages.NAMED.items():
        if type(named_page) is type(page):
            return name
    return "sessions"


class MainWindow(Window):
    closed = Signal()

    def __init__(self, context: WindowContext) -> None:
        super().__init__("Closeout", width=80, height=42, reusable=True)
        self._context = context
        self.page = ""
        self._titles = {
            "sessions": tr("Sessions"),
            "saved": tr("Saved work"),
            "running": tr("Running"),
            "startup": tr("Startup"),
            "plugins": tr("Plugins"),
            "settings": tr("Settings"),
        }
        self.views: dict[str, PageView] = {}
        self.sidebar = named(QListWidget(), tr("Pages"))
        self._stack = QStackedWidget()
        self._fill_sidebar()
        QShortcut(QKeySequence.StandardKey.Refresh, self).activated.connect(lambda: self.view.refresh())
        self.sidebar.currentRowChanged.connect(self._row_chosen)
        parts = row(self.sidebar, self._stack)
        self.column.addLayout(parts)
        parts.setSpacing(12)
        self.column.setContentsMargins(12, 12, 12, 12)
        self._restore_size(context.service.layout)

    def _fill_sidebar(self) -> None:
        unit = self.fontMetrics().height()
        self.sidebar.setIconSize(QSize(unit + 4, unit + 4))
        self.sidebar.setFixedWidth(unit * 9)
        self.sidebar.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for number, (name, kind) in enumerate(_VIEWS.items(), start=1):
            keys = QKeySequence(f"Ctrl+{number}")
            item = QListWidgetItem(icons.line(kind.icon), self._titles[name], self.sidebar)
            item.setSizeHint(QSize(unit, unit * 2))
            item.setToolTip(keys.toString(QKeySequence.SequenceFormat.NativeText))
            QShortcut(keys, self).activated.connect(partial(self.show_page, pages.NAMED[name]))

    def _restore_size(self, layout: Layout) -> None:
        """Gives the window its saved size, as far as the screen allows, and centres it."""
        available = self.screen().availableGeometry()
        size = QSize(layout.width, layout.height) if layout.width else self.size()
        self.resize(size.boundedTo(available.size() * 0.94))
        self.move(available.center() - self.rect().center())

    @property
    def view(self) -> PageView:
        return self.views[self.page]

    def _row_chosen(self, position: int) -> None:
        name = list(_VIEWS)[position]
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
            self.views[name] = _VIEWS[name].view_class(self._context)
            self._stack.addWidget(self.views[name])
        self.page = name
        self.setWindowTitle(f"Closeout – {self._titles[name]}")
        self.sidebar.setCurrentRow(list(_VIEWS).index(name))
        self._stack.setCurrentWidget(self.view)
        self.view.enter(page)
        if self._context.state:
            self._show_counts(self._context.state)

    def _show_counts(self, state: State) -> None:
        counts = Counter(_page_of(thing) for thing in state.things if thing.lights_badge)
        for position, (name, title) in enumerate(self._titles.items()):
            self.sidebar.item(position).setText(f"{title}  ({counts[name]})" if counts[name] else title)

    def display(self, state: State) -> None:
        self._show_counts(state)
        self.view.display(state)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.page and self.isVisible():
            self.view.leave()
            self._context.service.remember(Layout(self.width(), self.height(), self.page))
        super().closeEvent(event)
        self.closed.emit()
