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
        self.table.chosen.connect(self._enable)
        self.past.chosen.connect(self._enable)
        self.column.addWidget(self.table, 3)
        buttons = row(self.unread, None, self.other, self.quit, self.stop)
        self.column.addLayout(buttons)
        buttons.setStretch(0, 100)
        self.column.addWidget(self.past, 2)
        self.column.addLayout(row(None, self.carry_on))
        self.column.addWidget(self.bar)
        self._enable()

    def enter(self, page: Page) -> None:
        self.table.setFocus()
        self.refresh()

    def leave(self) -> None:
        self.context.service.note_looked()

    def refresh(self) -> None:
        self.context.service.refresh()
        if self.context.state:
            self.display(self.context.state)

    def display(self, state: State) -> None:
        self.read(partial(self.context.service.running, state), self._display)

    def _display(self, view: RunningView) -> None:
        kinds = {"host": tr("Host"), "job": tr("Job"), "window": tr("Agent Window"), "leftover": tr("Leftover")}
        self.table.fill(
            Line(
                it.key,
                it,
                (it.name, kinds[it.kind], it.note, it.ports, Size(it.memory_kb << 10) if it.memory_kb else ""),
                icons.line(_ICONS[it.kind]),
            )
            for it in view.rows
        )
        outcomes = (it for it in self.context.performer.outcomes.past if it.at > view.looked_at)
        newest = sorted([*view.recent_events, *outcomes], key=lambda it: -it.at)
        self.past.fill(
            Line((it.at, it.text.template), it, (it.text, Ago(it.at) if it.at < math.inf else "")) for it in newest
        )
        self.unread.show_text("\n".join(map(str, view.unread[:2])))

    def _enable(self) -> None:
        chosen = self.table.selected
        happening = self.past.selected
        is_host = bool(chosen and chosen.kind == "host")
        other = next(iter(chosen.more), None) if chosen else None
        self.stop.present(chosen.stop if chosen else Offer(why_not=msg("Select what to stop first")))
        self.stop.setVisible(not is_host)
        self.quit.setVisible(is_host)
        self.other.present(Offer(other))
        self.other.setText(label_of(other) if other else "")
        self.other.setAccessibleName(self.other.text())
        self.other.setVisible(other is not None)
        self.carry_on.present(Offer(happening.step if happening else None, msg("Select a turn that was cut off first")))

    def _menu_entries(self) -> Iterator[tuple[str, Callable[[], object] | None]]:
        shown = (it for it in (self.stop, self.quit, self.other) if it.isVisible() and self.table.selected)
        return ((it.accessibleName(), it.click if it.isEnabled() else None) for it in shown)
