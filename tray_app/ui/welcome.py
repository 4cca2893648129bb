"""The first start, in one screen."""

from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QPushButton, QVBoxLayout

from tray_app.model.text import msg, tr
from tray_app.model.views import Part, Setup
from tray_app.ui import badge
from tray_app.ui.context import WindowContext
from tray_app.ui.headline import Headline
from tray_app.ui.threads import in_background
from tray_app.ui.widgets import Label, Window, button, enable, row


class Welcome(Window):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(tr("Welcome to Closeout"), 36, 20)
        self._context = context
        self.bar = context.performer.new_bar()
        self.found = Label(bold=True)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)  # its bar may still be reported to
        headline = Headline()
        about = tr(
            "Before you quit DSH or delete a session, it tells you what would be lost or left running, and whether DSH "
            "will start again. Its icon is in the tray: open it before you quit."
        )
        headline.display(None, tr("Closeout watches DSH for you"), about)
        headline.icon.setPixmap(badge.app_icon().pixmap(QSize(40, 40), self.devicePixelRatio()))
        self.column.setSpacing(14)
        self.column.addWidget(headline)
        self.column.addWidget(self.found)
        companion = tr(
            "A small plugin in DSH. With it, a Ctrl+C that would lose work waits for you, Closeout knows which session "
            "changed what, and it can restart DSH and have sessions carry on. It adds one row to DSH's patch file."
        )
        self.buttons = {
            Part.COMPANION: self._part(Part.COMPANION, tr("The companion"), companion, tr("&Install")),
            Part.AUTOSTART: self._part(
                Part.AUTOSTART,
                tr("Start at login"),
                tr("Closeout can only step in at a quit while it runs."),
                tr("&Turn on"),
            ),
        }
        self.column.addWidget(self.bar)
        self.column.addStretch()
        foot = row(Label(tr("Both can be changed in Settings."), faint=True), button(tr("&Done"), self.close))
        self.column.addLayout(foot)
        foot.setStretch(0, 1)
        self.bar.finished.connect(self._read)
        self._read()

    def _part(self, part: Part, name: str, why: str, verb: str) -> QPushButton:
        make = partial(self._context.service.set_up, part, True)
        yes = button(verb, lambda: self._context.performer.request(make, self.bar, has_consent=True))
        why_label = Label(why)
        part_column = QVBoxLayout()
        self.column.addLayout(part_column)
        part_column.setSpacing(2)
        head = row(Label(name, bold=True), yes)
        part_column.addLayout(head)
        part_column.addWidget(why_label)
        head.setStretch(0, 1)
        return yes

    def _read(self) -> None:
        in_background(self._context.service.setup, self._display, self.bar.tell, self)

    def _display(self, setup: Setup) -> None:
        missing = msg(
            "No DSH was found at {home}. Closeout notices when one starts; Settings can name another home.",
            home=setup.home,
        )
        self.found.show_text(msg("DSH was found at {home}.", home=setup.home) if setup.has_home else missing)
        for part, yes in self.buttons.items():
            is_there = part in setup.parts
            enable(
                yes,
                not is_there and (setup.has_home or part is Part.AUTOSTART),
                tr("It is set up.") if is_there else missing,
            )
            if is_there:
                yes.setText(tr("In place"))
        self.resize(self.width(), self.column.totalHeightForWidth(self.width()))
