"""The welcome window, which is shown at the first start."""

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
        super().__init__(tr("Welcome to Closeout"), width=36, height=20)
        self._context = context
        self.bar = context.performer.new_bar()
        self.found = Label(bold=True)
        # An action may still report to the bar after the window has closed.
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)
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
            Part.COMPANION: self._add_part(Part.COMPANION, tr("The companion"), companion, tr("&Install")),
            Part.AUTOSTART: self._add_part(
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

    def _add_part(self, part: Part, name: str, why: str, verb: str) -> QPushButton:
        """Adds a part's name, its explanation and the button that sets it up. Returns the button."""
        make = partial(self._context.service.set_up, part, True)
        install_button = button(verb, lambda: self._context.performer.request(make, self.bar, has_consent=True))
        why_label = Label(why)
        part_column = QVBoxLayout()
        self.column.addLayout(part_column)
        part_column.setSpacing(2)
        head = row(Label(name, bold=True), install_button)
        part_column.addLayout(head)
        part_column.addWidget(why_label)
        head.setStretch(0, 1)
        return install_button

    def _read(self) -> None:
        in_background(self._context.service.setup, self._display, self.bar.tell, self)

    def _display(self, setup: Setup) -> None:
        missing = msg(
            "No DSH was found at {home}. Closeout notices when one starts; Settings can name another home.",
            home=setup.home,
        )
        self.found.show_text(msg("DSH was found at {home}.", home=setup.home) if setup.has_home else missing)
        for part, install_button in self.buttons.items():
            is_installed = part in setup.parts
            can_install = not is_installed and (setup.has_home or part is Part.AUTOSTART)
            why_not = tr("It is set up.") if is_installed else missing
            enable(install_button, can_install, why_not)
            if is_installed:
                install_button.setText(tr("In place"))
        self.resize(self.width(), self.column.totalHeightForWidth(self.width()))
