"""The tray's menu. It reaches everything, because some desktops never deliver a left click."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

from msgspec import Struct
from PySide6.QtWidgets import QMenu

from tray_app.model.actions import AnyAction
from tray_app.model.findings import Finding, NextStep, Topic, bulk_actions
from tray_app.model.pages import Page, SessionPage
from tray_app.model.state import State
from tray_app.model.text import msg, shortened, tr
from tray_app.service import TrayService
from tray_app.ui.kit.text import for_menu
from tray_app.ui.performer import Performer

_MAX_ENTRIES = 20
_OPEN_MARK = "● "


class MenuCommands(Protocol):
    """What the menu may ask of the controller."""

    service: TrayService
    performer: Performer

    def show_popup(self) -> None: ...
    def open(self, page: Page | None) -> object: ...
    def follow(self, step: NextStep) -> object: ...
    def request(self, make: Callable[[], AnyAction]) -> None: ...
    def quit_closeout(self) -> None: ...


class MenuEntry(Struct, frozen=True):
    """One entry of the menu. With neither an action nor children it is disabled. With no text it is a separator."""

    text: str = ""
    act: Callable[[], object] | None = None
    children: list["MenuEntry"] = []
    key: str = ""  # tells two targets with the same text apart

    def outline(self) -> object:
        """Returns a value that can be compared to see whether the entry has changed."""
        return self.text, self.key, bool(self.act), [child.outline() for child in self.children]


def _stop_entry(finding: Finding, commands: MenuCommands) -> MenuEntry:
    assert finding.next
    action = finding.action
    if not action:
        template = msg("Copy the command that stops {name}")
    elif action.is_bulk:
        template = msg("Stop {name}")
    else:
        template = msg("Stop {name}…")
    name = action.target.name if action and action.target else finding.label
    text = str(template.filled(name=name))
    if finding.note:
        text += f" · {finding.note}"
    return MenuEntry(text, partial(commands.follow, finding.next), key=finding.key)


def _agent_windows(state: State, commands: MenuCommands) -> Iterator[MenuEntry]:
    """Yields a submenu for stopping Agent Windows, or nothing if there are none."""
    findings = [finding for finding in state.report.topic(Topic.WINDOWS) if finding.next]
    entries = [_stop_entry(finding, commands) for finding in findings[:_MAX_ENTRIES]]
    orphans = bulk_actions(findings)
    if len(orphans) > 1:
        step = NextStep((), commands.service.stop_all(orphans))
        entries.append(MenuEntry())
        entries.append(MenuEntry(tr("Stop all orphans"), partial(commands.follow, step)))
    if findings:
        yield MenuEntry(f"{tr('Agent Windows')} ({len(findings)})", children=entries)


def _marked(text: str, is_open: bool) -> str:
    return _OPEN_MARK + text if is_open else text


def _workspace_submenus(state: State, commands: MenuCommands) -> Iterator[MenuEntry]:
    """Yields a submenu for each workspace, with its newest sessions."""
    for workspace in state.workspaces:
        open_workspace = partial(commands.open, SessionPage(workspace.path))
        children = [MenuEntry(tr("Check workspace…"), open_workspace, key=str(workspace.path))]
        if workspace.newest:
            children.append(MenuEntry())
        for session in workspace.newest:
            text = _marked(shortened(session.name, 44), session.is_open)
            open_session = partial(commands.open, SessionPage(workspace.path, session.id))
            children.append(MenuEntry(text, open_session, key=session.id))
        title = shortened(tr("{value}", value=workspace.title), 40)
        has_open_session = any(session.is_open for session in workspace.newest)
        yield MenuEntry(_marked(title, has_open_session), children=children)


def _workspace_entries(state: State | None, commands: MenuCommands) -> Iterator[MenuEntry]:
    if state:
        yield from _workspace_submenus(state, commands)
    yield MenuEntry()
    yield MenuEntry(tr("All sessions…"), partial(commands.open, SessionPage()))


def _dsh_entries(state: State, commands: MenuCommands) -> Iterator[MenuEntry]:
    service = commands.service
    if state.hosts:
        yield MenuEntry(tr("Open DSH"), lambda: commands.follow(NextStep((), service.open_dsh())))
        yield MenuEntry(tr("Quit DSH…"), commands.show_popup)
    elif state.to_continue:
        make = partial(service.start_and_resume, state.to_continue)
        yield MenuEntry(tr("Start DSH and continue"), partial(commands.request, make), key=" ".join(state.to_continue))
    else:
        yield MenuEntry(tr("Start DSH…"), partial(commands.request, service.start_dsh))


def entries(state: State | None, commands: MenuCommands) -> Iterator[MenuEntry]:
    """Yields the whole menu, from top to bottom. The state is None until the first check has ended."""
    yield MenuEntry(str(state.headline) if state else tr("Checking…"))
    yield MenuEntry(tr("Show status…"), commands.show_popup)
    if commands.performer.waiting:
        yield MenuEntry(tr("Cancel the wait, and keep DSH running"), commands.performer.cancel_waits)
    else:
        yield MenuEntry(tr("End the day…"), partial(commands.request, commands.service.end_day_in_tray))
    yield MenuEntry()
    if state:
        yield from _agent_windows(state, commands)
    yield MenuEntry(tr("Workspaces"), children=list(_workspace_entries(state, commands)))
    yield MenuEntry()
    if state:
        yield from _dsh_entries(state, commands)
    yield MenuEntry(tr("Open Closeout"), partial(commands.open, None))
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
    """The tray's menu.

    It is rebuilt whenever its content changes, not just as it opens, because a Linux panel draws it from a copy of its
    own.
    """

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
            for child in self.children():
                if isinstance(child, QMenu):
                    child.deleteLater()
            _fill(self, wanted)
