"""The welcome window, which is shown at the first start."""

from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import Qt, QTimer

from tray_app.model.actions import Tag, Tone
from tray_app.model.pages import NAMED
from tray_app.model.text import msg, tr
from tray_app.model.views import Part, Setup
from tray_app.ui.context import WindowContext
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice
from tray_app.ui.kit.cards import Card, StatusHeader
from tray_app.ui.kit.rows import Line, Row
from tray_app.ui.kit.text import Label
from tray_app.ui.kit.windows import Window, row
from tray_app.ui.threads import in_background


def _lines() -> dict[Part, tuple[Line, str]]:
    """Returns the row of each part, and the text of the button that sets it up."""
    companion = tr(
        "A small plugin for DSH. It lets Closeout stop a quit that would lose work, see which session changed which "
        "file, and continue an interrupted turn. It adds one entry to DSH's patch file."
    )
    autostart = tr("Closeout can only protect a quit while it is running.")
    return {
        Part.COMPANION: (Line(key="", title=tr("Companion plugin"), note=companion, icon="plugin"), tr("&Install")),
        Part.AUTOSTART: (Line(key="", title=tr("Start at login"), note=autostart, icon="restart"), tr("&Turn on")),
    }


class Welcome(Window):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(tr("Welcome to Closeout"), width=33, height=10)
        self._context = context
        # An action may still report to the bar after the window has closed.
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)
        self.bar = context.performer.new_bar()
        self.header = StatusHeader()
        self.header.display(Tone.NEUTRAL, tr("Welcome to Closeout"))
        about = tr(
            "Closeout sits in the tray and watches DSH. Before you quit, it shows what would be lost or left running, "
            "and whether DSH will start again. When you are done for today, click its icon and choose End the day."
        )
        card = Card()
        self.rows = {part: Row(line) for part, (line, _) in _lines().items()}
        for part_row in self.rows.values():
            card.rows.addWidget(part_row)
        self.done = Button(tr("&Done"), self.close)
        for widget in (self.header, Label(about), card, self.bar):
            self.column.addWidget(widget)
        self.column.addStretch()
        settings = Button(tr("&Settings"), partial(context.open, NAMED["settings"]), ButtonLook.LINK)
        self.column.addLayout(row(settings, None, self.done))
        self.bar.finished.connect(self.refresh)
        self.bar.resized.connect(lambda: QTimer.singleShot(0, self, self._fit))
        self.refresh()

    def refresh(self) -> None:
        in_background(self._context.service.setup, self._display, self.bar.fail, self)

    def _set_up(self, part: Part) -> None:
        self._context.performer.request(partial(self._context.service.set_up, part, True), self.bar, has_consent=True)

    def _display(self, setup: Setup) -> None:
        found = tr("DSH was found at {home}.", home=setup.home)
        missing = tr("DSH was not found at {home}. Start it once, or name its folder in Settings.", home=setup.home)
        self.header.display(
            Tone.GOOD if setup.has_home else Tone.NEUTRAL, self.windowTitle(), found if setup.has_home else missing
        )
        buttons = []
        for part, (line, verb) in _lines().items():
            if part in setup.parts:
                line = replace(line, tone=Tone.GOOD, tags=(Tag(msg("On"), Tone.GOOD),))
            elif setup.has_home or part is Part.AUTOSTART:
                line = replace(line, button=Choice(verb, partial(self._set_up, part)))
                buttons.append(self.rows[part].button)
            self.rows[part].display(line, self._context.performer)
        for position, button in enumerate([*buttons, self.done]):
            button.set_look(ButtonLook.NORMAL if position else ButtonLook.PRIMARY)
        QTimer.singleShot(0, self, self._fit)  # By then the rows have laid out their new texts.

    def _fit(self) -> None:
        self.resize(self.width(), max(self.height(), self.column.totalHeightForWidth(self.width())))
