"""The tray's menu. It holds everything, because some desktops never deliver a left click."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from PySide6.QtWidgets import QMenu

from tray_app.browser.windows import Window
from tray_app.checks import leftovers
from tray_app.dsh.leftovers import Leftover
from tray_app.report import Action, Finding
from tray_app.text import shortened, tr
from tray_app.ui.report_view import Commands
from tray_app.ui.widgets import for_menu
from tray_app.watch.state import State

_LISTED = 20
_OPEN_MARK = "● "


class MenuCommands(Commands, Protocol):
    def show_popup(self) -> None: ...
    def open_workspace(self, folder: Path, session: str | None = None) -> None: ...
    def open_window(self, name: str) -> object: ...
    def open_log(self) -> None: ...
    def quit_closeout(self) -> None: ...


class Entry(Struct, frozen=True):
    """With neither an action nor children it is disabled; with no text it is a separator."""

    text: str = ""
    act: Callable[[], object] | None = None
    children: list["Entry"] = []
    key: str = ""  # tells two targets with the same text apart

    def outline(self) -> object:
        return self.text, self.key, bool(self.act), [child.outline() for child in self.children]


def _stop_entry(finding: Finding, commands: MenuCommands) -> Entry:
    assert finding.next
    target, action = finding.next.target, finding.next.action
    name = target.id if isinstance(target, Window) else leftovers.label(target) if isinstance(target, Leftover) else ""
    texts = {Action.STOP: tr("Stop {name}", name=name), Action.CONFIRM_STOP: tr("Stop {name}…", name=name)}
    text = texts.get(action) or tr("Copy the command that stops {name}", name=name)
    return Entry(text, partial(commands.perform, finding), key=finding.key)


def _stoppable(title: str, stop_all: str, kind: type, state: State, commands: MenuCommands) -> Iterator[Entry]:
    findings = [finding for finding in state.report.findings if finding.next and isinstance(finding.next.target, kind)]
    entries = [_stop_entry(finding, commands) for finding in findings[:_LISTED]]
    if bulk := [finding for finding in findings[:_LISTED] if finding.next and finding.next.action is Action.STOP]:
        entries += [Entry(), Entry(stop_all, partial(commands.stop_all, bulk))]
    if findings:
        yield Entry(f"{title} ({len(findings)})", children=entries)


def _workspaces(state: State | None, commands: MenuCommands) -> Iterator[Entry]:
    for workspace, sessions in state.workspaces if state else ():
        entries = [
            Entry(tr("Check workspace…"), partial(commands.open_workspace, workspace.path), key=str(workspace.path))
        ]
        entries += [Entry()] if sessions else []
        for session in sessions:
            text = _OPEN_MARK * session.is_open + shortened(session.name, 44)
            entries.append(Entry(text, partial(commands.open_workspace, workspace.path, session.id), key=session.id))
        mark = _OPEN_MARK * any(session.is_open for session in sessions)
        yield Entry(mark + shortened(tr("{value}", value=workspace.title), 40), children=entries)
    yield Entry()
    yield Entry(tr("All workspaces, or another folder…"), partial(commands.open_window, "workspaces"))


def entries(state: State | None, commands: MenuCommands) -> Iterator[Entry]:
    yield Entry(str(state.report.verdict_text) if state else tr("Checking…"))
    yield Entry(tr("Check before quit…"), commands.show_popup)
    if state:
        yield from _stoppable(tr("Agent Windows"), tr("Stop orphans"), Window, state, commands)
    yield Entry(tr("Workspaces"), children=list(_workspaces(state, commands)))
    if state:
        yield from _stoppable(tr("Leftover processes"), tr("Stop leftovers"), Leftover, state, commands)
    trials = sum(finding.id.startswith("trial") for finding in state.report.findings) if state else 0
    yield Entry(tr("Trial plugins…") + (f" ({trials})" if trials else ""), partial(commands.open_window, "trials"))
    yield Entry(tr("Will DSH start again?"), partial(commands.open_window, "profile"))
    yield Entry()
    yield Entry(tr("Quit DSH…"), commands.show_popup if state and state.hosts else None)
    yield Entry(tr("Settings…"), partial(commands.open_window, "settings"))
    yield Entry(tr("Open the error log"), commands.open_log)
    yield Entry(tr("Quit Closeout"), commands.quit_closeout)


def _fill(menu: QMenu, wanted: list[Entry]) -> None:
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
        if (outline := [entry.outline() for entry in wanted]) != self._outline:
            self._outline = outline
            self.clear()
            for submenu in (child for child in self.children() if isinstance(child, QMenu)):
                submenu.deleteLater()
            _fill(self, wanted)
