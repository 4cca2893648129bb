"""The one window. It remembers its size and its page."""

from collections import Counter
from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStackedWidget

from tray_app.model import pages
from tray_app.model.findings import Topic
from tray_app.model.pages import Page, SessionPage
from tray_app.model.state import State
from tray_app.model.text import tr
from tray_app.model.things import Section, Thing
from tray_app.model.views import Layout
from tray_app.ui import icons
from tray_app.ui.context import WindowContext
from tray_app.ui.widgets import Window, named, row
from tray_app.ui.window.page import PageView
from tray_app.ui.window.plugins_page import PluginsView
from tray_app.ui.window.running_page import RunningPageView
from tray_app.ui.window.sessions_page import SessionsView
from tray_app.ui.window.settings_page import SettingsView
from tray_app.ui.window.startup_page import StartupPageView

_VIEWS: dict[str, tuple[type[PageView], str]] = {
    "sessions": (SessionsView, "session"),
    "running": (RunningPageView, "server"),
    "startup": (StartupPageView, "restart"),
    "plugins": (PluginsView, "plugin"),
    "settings": (SettingsView, "settings"),
}


def _page_of(thing: Thing) -> str:
    first = thing.findings[0]
    if thing.section is Section.LEFT:
        return "running"
    if first.owner:
        return "sessions"
    return "plugins" if first.kind.topic is Topic.TRIALS else "startup"


class MainWindow(Window):
    closed = Signal()

    def __init__(self, context: WindowContext) -> None:
        super().__init__("Closeout", 80, 42, reusable=True)
        self._context = context
        self.page = ""
        layout = context.service.layout
        self._titles = dict(
            zip(_VIEWS, (tr("Sessions"), tr("Running"), tr("Startup"), tr("Plugins"), tr("Settings")), strict=True)
        )
        self.views: dict[str, PageView] = {}
        self.sidebar = named(QListWidget(), tr("Pages"))
        self._stack = QStackedWidget()
        unit = self.fontMetrics().height()
        self.sidebar.setIconSize(QSize(unit + 4, unit + 4))
        self.sidebar.setFixedWidth(unit * 9)
        self.sidebar.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for number, (name, (_, icon)) in enumerate(_VIEWS.items(), 1):
            item = QListWidgetItem(icons.line(icon), self._titles[name], self.sidebar)
            item.setSizeHint(QSize(unit, unit * 2))
            item.setToolTip(QKeySequence(f"Ctrl+{number}").toString(QKeySequence.SequenceFormat.NativeText))
            QShortcut(QKeySequence(f"Ctrl+{number}"), self).activated.connect(
                partial(self.show_page, pages.NAMED[name])
            )
        QShortcut(QKeySequence.StandardKey.Refresh, self).activated.connect(lambda: self.view.refresh())
        self.sidebar.currentRowChanged.connect(self._row_chosen)
        parts = row(self.sidebar, self._stack)
        self.column.addLayout(parts)
        parts.setSpacing(12)
        self.column.setContentsMargins(12, 12, 12, 12)
        room = self.screen().availableGeometry()
        self.resize((QSize(layout.width, layout.height) if layout.width else self.size()).boundedTo(room.size() * 0.94))
        self.move(room.center() - self.rect().center())

    @property
    def view(self) -> PageView:
        return self.views[self.page]

    def _row_chosen(self, position: int) -> None:
        name = list(_VIEWS)[position]
        if name != self.page:
            self.show_page(pages.NAMED[name])

    def show_page(self, page: Page | None) -> None:
        page = page or pages.NAMED.get(self.page or self._context.service.layout.page, SessionPage())
        name = next((name for name, named in pages.NAMED.items() if type(named) is type(page)), "sessions")
        if self.page and self.page != name and self.isVisible():
            self.view.leave()
        if name not in self.views:
            self.views[name] = _VIEWS[name][0](self._context)
            self._stack.addWidget(self.views[name])
        self.page = name
        self.setWindowTitle(f"Closeout – {self._titles[name]}")
        self.sidebar.setCurrentRow(list(_VIEWS).index(name))
        self._stack.setCurrentWidget(self.view)
        self.view.enter(page)
        if self._context.state:
            self._count(self._context.state)

    def _count(self, state: State) -> None:
        counts = Counter(_page_of(thing) for thing in state.things if thing.lights_badge)
        for position, (name, title) in enumerate(self._titles.items()):
            self.sidebar.item(position).setText(f"{title}  ({counts[name]})" if counts[name] else title)

    def display(self, state: State) -> None:
        self._count(state)
        self.view.display(state)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.page and self.isVisible():
            self.view.leave()
            self._context.service.remember(Layout(self.width(), self.height(), self.page))
        super().closeEvent(event)
        self.closed.emit()
