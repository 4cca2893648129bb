"""Hosts, jobs, Agent Windows and leftovers, and what has happened since the user last looked."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from tray_app.model.pages import Page
from tray_app.model.state import State
from tray_app.model.text import Ago, Size, msg, tr
from tray_app.model.views import Offer, RecentEvent, RunningRow, RunningView
from tray_app.ui import icons
from tray_app.ui.context import WindowContext
from tray_app.ui.widgets import Label, OfferButton, button, label_of, row
from tray_app.ui.window.page import PageView
from tray_app.ui.window.table import Line, Table

_ICONS = {"host": "turn", "job": "job", "window": "window", "leftover": "server"}


def _running_line(running: RunningRow) -> Line[RunningRow]:
    kinds = {"host": tr("Host"), "job": tr("Job"), "window": tr("Agent Window"), "leftover": tr("Leftover")}
    memory = Size(running.memory_kb * 1024) if running.memory_kb else ""
    cells = (running.name, kinds[running.kind], running.note, running.ports, memory)
    return Line(key=running.key, value=running, cells=cells, icon=icons.line(_ICONS[running.kind]))


def _event_line(event: RecentEvent) -> Line[RecentEvent]:
    when = Ago(event.at) if event.at < math.inf else ""
    return Line(key=(event.at, event.text.template), value=event, cells=(event.text, when))


class RunningPageView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        columns = {tr("Running"): 0, tr("Kind"): 8, tr("About"): 0, tr("Ports"): 5, tr("Memory"): 5}
        self.table = Table[RunningRow](
            columns, tr("Nothing is running. DSH, its jobs, its Agent Windows and what it leaves behind appear here.")
        )
        self.past = Table[RecentEvent](
            {tr("Since you last looked"): 0, tr("When"): 9},
            tr("Nothing has happened. Crashes, turns that were cut off and outcomes appear here."),
        )
        self.stop = OfferButton(tr("&Stop"), self.perform)
        self.other = OfferButton("", self.perform)
        self.quit = button(tr("&Quit DSH…"), context.show_popup)
        self.carry_on = OfferButton(tr("&Carry on…"), self.perform)
        self.unread = Label(faint=True)
        self.table.menu_entries = self._menu_entries
        self.table.chosen.connect(self._update_buttons)
        self.past.chosen.connect(self._update_buttons)
        self.column.addWidget(self.table, 3)
        buttons = row(self.unread, None, self.other, self.quit, self.stop)
        self.column.addLayout(buttons)
        buttons.setStretch(0, 100)
        self.column.addWidget(self.past, 2)
        self.column.addLayout(row(None, self.carry_on))
        self.column.addWidget(self.bar)
        self._update_buttons()

    def enter(self, page: Page) -> None:
        self.table.setFocus()
        self.refresh()

    def leave(self) -> None:
        self.context.service.mark_running_page_seen()

    def refresh(self) -> None:
        self.context.service.refresh()
        if self.context.state:
            self.display(self.context.state)

    def display(self, state: State) -> None:
        self.read(partial(self.context.service.running, state), self._display)

    def _display(self, view: RunningView) -> None:
        self.table.fill(_running_line(running) for running in view.rows)
        outcomes = [event for event in self.context.performer.outcomes.past if event.at > view.looked_at]
        events = sorted([*view.recent_events, *outcomes], key=lambda event: event.at, reverse=True)
        self.past.fill(_event_line(event) for event in events)
        self.unread.show_text("\n".join(map(str, view.unread[:2])))

    def _update_buttons(self) -> None:
        selected = self.table.selected
        event = self.past.selected
        is_host = bool(selected and selected.kind == "host")
        other_action = selected.more[0] if selected and selected.more else None
        self.stop.present(selected.stop if selected else Offer(why_not=msg("Select what to stop first")))
        self.stop.setVisible(not is_host)
        self.quit.setVisible(is_host)
        self.other.present(Offer(other_action))
        self.other.setText(label_of(other_action) if other_action else "")
        self.other.setAccessibleName(self.other.text())
        self.other.setVisible(other_action is not None)
        self.carry_on.present(Offer(event.step if event else None, msg("Select a turn that was cut off first")))

    def _menu_entries(self) -> Iterator[tuple[str, Callable[[], object] | None]]:
        """Yields a context menu entry for each visible button of the selected row."""
        if not self.table.selected:
            return
        for push_button in (self.stop, self.quit, self.other):
            if push_button.isVisible():
                yield push_button.accessibleName(), push_button.click if push_button.isEnabled() else None
