"""The Running page, which lists DSH, its jobs, its Agent Windows and the processes that it has left."""

from functools import partial

from tray_app.model.actions import Tone
from tray_app.model.state import State
from tray_app.model.text import Size, tr
from tray_app.model.views import RunningRow, RunningView
from tray_app.ui.context import WindowContext
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice
from tray_app.ui.kit.row_list import RowGroup
from tray_app.ui.kit.rows import Line
from tray_app.ui.kit.text import note_label
from tray_app.ui.kit.windows import row
from tray_app.ui.window.page import PageView, page_column

_ICONS = {"host": "turn", "job": "job", "window": "window", "leftover": "server"}


def _note(running: RunningRow) -> str:
    parts: list[object] = [running.note]
    if running.ports:
        parts.append(tr("port {ports}", ports=running.ports))
    if running.memory_kb:
        parts.append(Size(running.memory_kb * 1024))
    return " · ".join(map(str, parts))


class RunningPageView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self.list = self.new_list()
        self._unread = note_label()
        self._primary = Button(look=ButtonLook.PRIMARY)
        self.setLayout(page_column(self.list, self._unread, self.bar, row(None, self._primary), stretch=self.list))

    def refresh(self) -> None:
        self.context.service.refresh()
        if self.context.state:
            self.display(self.context.state)

    def display(self, state: State) -> None:
        service = self.context.service
        self.read(partial(service.running, state), self._display)
        request = partial(self.context.performer.request, bar=self.bar)
        if state.hosts:
            self._primary.offer(Choice(tr("&End the day…"), partial(request, service.end_day_in_tray)))
        else:
            self._primary.offer(
                Choice(tr("&Start DSH…"), partial(request, service.start_dsh)) if state.can_start else None
            )

    def _line(self, running: RunningRow) -> Line:
        others = [choice for choice in map(self.choice, running.more) if choice]
        button = self.choice(running.stop)
        if running.kind == "host":
            button, *others = [*others, Choice(tr("Quit DSH…"), self.context.show_popup)]
        return Line(
            key=running.key,
            title=str(running.name),
            note=_note(running),
            icon=_ICONS[running.kind],
            tone=Tone.ACTIVE if running.kind in ("host", "job") else Tone.NEUTRAL,
            button=button,
            menu=tuple(others),
            has_menu_button=True,
        )

    def _display(self, view: RunningView) -> None:
        def group(kind: str, heading: str, when_empty: str = "") -> RowGroup:
            lines = [self._line(running) for running in view.rows if running.kind == kind]
            return RowGroup(kind, heading, lines, when_empty=when_empty)

        self.list.display(
            [
                group("host", tr("DSH"), tr("DSH is not running.")),
                group("job", tr("Jobs")),
                group("window", tr("Agent Windows")),
                group("leftover", tr("Leftover processes")),
            ]
        )
        self._unread.show_text("\n".join(map(str, view.unread[:2])))
