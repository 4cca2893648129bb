"""The tray's menu. It holds everything, because some desktops never deliver a left click."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

from msgspec import Struct
from PySide6.QtWidgets import QMenu

from tray_app.model.actions import AnyAction
from tray_app.model.findings import Finding, NextStep, Topic, bulk_actions
from tray_app.model.pages import Page, PluginsPage, SessionPage, SettingsPage, StartupPage
from tray_app.model.state import State
from tray_app.model.text import msg, shortened, tr
from tray_app.service import TrayService
from tray_app.ui.widgets import for_menu

_LISTED = 20
_OPEN_MARK = "● "


class MenuCommands(Protocol):
    service: TrayService

    def show_popup(self) -> None: ...
    def open(self, page: Page | None) -> object: ...
    def follow(self, step: NextStep) -> object: ...
    def request(self, make: Callable[[], AnyAction]) -> None: ...
    def open_log(self) -> None: ...
    def quit_closeout(self) -> None: ...


def ways_to_quit(
    service: TrayService, state: State, also_stop: bool = False
) -> list[tuple[str, Callable[[], AnyAction]]]:
    return [
        (tr("Quit when idle…"), lambda: service.quit_when_idle(state, also_stop)),
        (tr("Restart…"), service.restart),
        (tr("Restart and carry on…"), lambda: service.restart(resumes=True)),
    ]


class MenuEntry(Struct, frozen=True):
    """With neither an action nor children it is disabled; with no text it is a separator."""

    text: str = ""
    act: Callable[[], object] | None = None
    children: list["MenuEntry"] = []
    key: str = ""  # tells two targets with the same text apart

    def outline(self) -> object:
        return self.text, self.key, bool(self.act), [child.outline() for child in self.children]


def _stop_entry(finding: Finding, commands: MenuCommands) -> MenuEntry:
    assert finding.next
    action = finding.action
    text = msg("Copy the command that stops {name}")
    if action:
        text = msg("Stop {name}") if action.is_bulk else msg("Stop {name}…")
    text = text.filled(name=action.target.name if action and action.target else finding.label)
    what = {Topic.WINDOWS: finding.note, Topic.JOBS: finding.label}.get(finding.kind.topic or Topic.LEFTOVERS)
    return MenuEntry(f"{text} · {what}" if what else str(text), partial(commands.follow, finding.next), key=finding.key)


def _stoppable(title: str, stop_all: str, topic: Topic, state: State, commands: MenuCommands) -> Iterator[MenuEntry]:
    findings = [finding for finding in state.report.topic(topic) if finding.next]
    entries = [_stop_entry(finding, commands) for finding in findings[:_LISTED]]
    bulk = bulk_actions(findings[:_LISTED])
    if bulk:
        entries += [
            MenuEntry(),
            MenuEntry(stop_all, partial(commands.follow, NextStep((), commands.service.stop_all(bulk)))),
        ]
    if findings:
        yield MenuEntry(f"{title} ({len(findings)})", children=entries)


def _workspaces(state: State | None, commands: MenuCommands) -> Iterator[MenuEntry]:
    for workspace in state.workspaces if state else ():
        whole = MenuEntry(
            tr("Check workspace…"), partial(commands.open, SessionPage(workspace.path)), key=str(workspace.path)
        )
        entries = [whole, MenuEntry()] if workspace.newest else [whole]
        for session in workspace.newest:
            text = _OPEN_MARK * session.is_open + shortened(session.name, 44)
            entries.append(
                MenuEntry(text, partial(commands.open, SessionPage(workspace.path, session.id)), key=session.id)
            )
        mark = _OPEN_MARK * any(session.is_open for session in workspace.newest)
        yield MenuEntry(mark + shortened(tr("{value}", value=workspace.title), 40), children=entries)
    yield MenuEntry()
    yield MenuEntry(tr("All sessions…"), partial(commands.open, SessionPage()))


def entries(state: State | None, commands: MenuCommands) -> Iterator[MenuEntry]:
    yield MenuEntry(str(state.headline) if state else tr("Checking…"))
    yield MenuEntry(tr("Check before quit…"), commands.show_popup)
    if state:
        yield from _stoppable(tr("Agent Windows"), tr("Stop orphans"), Topic.WINDOWS, state, commands)
    yield MenuEntry(tr("Workspaces"), children=list(_workspaces(state, commands)))
    if state:
        yield from _stoppable(tr("Leftover processes"), tr("Stop leftovers"), Topic.LEFTOVERS, state, commands)
        yield from _stoppable(tr("Jobs"), "", Topic.JOBS, state, commands)
    trials = len(state.report.topic(Topic.TRIALS)) if state else 0
    yield MenuEntry(tr("Trial plugins…") + (f" ({trials})" if trials else ""), partial(commands.open, PluginsPage()))
    yield MenuEntry(tr("Will DSH start again?"), partial(commands.open, StartupPage()))
    yield MenuEntry()
    if state and state.hosts:
        yield MenuEntry(tr("Quit DSH…"), commands.show_popup)
        ways = ways_to_quit(commands.service, state)
        yield from (MenuEntry(text, partial(commands.request, make)) for text, make in ways)
    else:
        yield MenuEntry(tr("Start DSH…"), partial(commands.request, commands.service.start_dsh))
    yield MenuEntry()
    yield MenuEntry(tr("Open Closeout"), partial(commands.open, None))
    yield MenuEntry(tr("Settings…"), partial(commands.open, SettingsPage()))
    yield MenuEntry(tr("Open the error log"), commands.open_log)
    yield MenuEntry(tr("Quit Closeout"), commands.quit_closeout)


def _fill(menu: QMenu, wanted: list[MenuEntry]) -> None:
    for entry in wanted:
        if not entry.text:
            menu.addSeparator()
        elif entry.children:
            submenu = QMenu(for_menu(entry.text), menu)
            menu.addMenu(submenu)
            _fill(submenu, entry.children)
        else:
            action = menu.addAction(for_menu(entry.text))
            action.setEnabled(entry.act is not None)
            action.triggered.connect(lambda _=False, act=entry.act: act())


class TrayMenu(QMenu):
    """Rebuilt when its content changes rather than as it opens: a Linux panel draws it from a copy of its own."""

    def __init__(self, commands: MenuCommands) -> None:
        super().__init__()
        self._commands = commands
        self._state: State | None = None
        self._outline: object = None
        self.aboutToShow.connect(self._rebuild)
        self._rebuild()

    def display(self, state: State) -> None:
        self._state = state
        if not self.isVisible():
            self._rebuild()

    def _rebuild(self) -> None:
        wanted = list(entries(self._state, self._commands))
        outline = [entry.outline() for entry in wanted]
        if outline != self._outline:
            self._outline = outline
            self.clear()
            for submenu in (child for child in self.children() if isinstance(child, QMenu)):
                submenu.deleteLater()
            _fill(self, wanted)
