"""The Settings page. Each change applies at once."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtWidgets import QComboBox, QFileDialog, QLayout, QLineEdit, QWidget

from tray_app import __version__
from tray_app.model.pages import OpenPath
from tray_app.model.text import tr
from tray_app.model.views import Part, Setup
from tray_app.ui.context import WindowContext
from tray_app.ui.kit.buttons import Button, ButtonLook
from tray_app.ui.kit.cards import Card
from tray_app.ui.kit.rows import TickRow
from tray_app.ui.kit.text import Label, heading_label, named, note_label
from tray_app.ui.kit.windows import Scroller, column, row
from tray_app.ui.window.page import PageView, page_column

_NEED_THE_COMPANION = ("hold_ctrl_c", "guard_desktop_quit", "record_work", "guard_archive")


def _switches() -> dict[str, TickRow]:
    return {
        "notifications": TickRow(tr("Notify me when something needs me")),
        "hold_ctrl_c": TickRow(tr("Ask before Ctrl+C quits DSH, if something would be lost")),
        "guard_desktop_quit": TickRow(tr("Ask before the desktop app quits, if something would be lost")),
        "record_work": TickRow(tr("Record which session changes which file")),
        "guard_archive": TickRow(tr("Check a session before DSH archives it")),
        "offer_rehearsals": TickRow(tr("Offer a test start when a plugin is added or updated")),
        "rehearse_automatically": TickRow(
            tr("Run a test start after each change to the profile"), tr("This runs your plugins without asking.")
        ),
    }


def _set_ups() -> dict[Part, TickRow]:
    return {
        Part.AUTOSTART: TickRow(tr("Start Closeout at login")),
        Part.COMPANION: TickRow(tr("Install the companion plugin"), tr("The next four settings need it.")),
        Part.SKILL: TickRow(tr("Install the skill"), tr("It tells DSH's agent how to use Closeout.")),
    }


def _section(heading: str, rows: Iterable[QWidget | QLayout]) -> QLayout:
    card = Card()
    for content in rows:
        block = column(content)
        block.setContentsMargins(12, 7, 10, 7)
        card.rows.addLayout(block)
    return column(heading_label(heading), card, spacing=5)


class SettingsView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._shown: Setup | None = None
        self.language = named(QComboBox(), tr("Language"))
        for text, code in ((tr("Same as the system"), "system"), ("English", "en"), ("中文", "zh")):
            self.language.addItem(text, code)
        self.home = named(QLineEdit(placeholderText=tr("Found automatically")), tr("DSH's home folder"))
        self.home.setTextMargins(4, 3, 4, 3)
        self._never_saved = note_label()
        self._save_again = Button(tr("Save them again"), self._switch_saving_on, ButtonLook.LINK)
        self.switches = _switches()
        self.set_ups = _set_ups()
        self.language.activated.connect(self._apply)
        self.home.editingFinished.connect(self._apply)
        for tick_row in (*self.switches.values(), *self.set_ups.values()):
            tick_row.box.clicked.connect(self._apply)
        self._lay_out()

    def _lay_out(self) -> None:
        language = Label(self.language.accessibleName())
        home = row(
            Label(self.home.accessibleName()), self.home, Button(tr("&Browse…"), self._browse), stretch=self.home
        )
        general = (
            row(language, self.language, stretch=language),
            home,
            self.set_ups[Part.AUTOSTART],
            self.switches["notifications"],
        )
        guards = [self.switches[name] for name in _NEED_THE_COMPANION]
        for guard in guards:
            guard.setContentsMargins(28, 0, 0, 0)
        rehearsals = (self.switches["offer_rehearsals"], self.switches["rehearse_automatically"])
        self._scroller = Scroller()
        self._scroller.setEnabled(False)
        self._scroller.column.addLayout(_section(tr("General"), general))
        self._scroller.column.addLayout(
            _section(tr("Inside DSH"), (self.set_ups[Part.COMPANION], *guards, self.set_ups[Part.SKILL]))
        )
        self._scroller.column.addLayout(_section(tr("Test starts"), rehearsals))
        self._scroller.column.addLayout(row(self._never_saved, self._save_again, stretch=self._never_saved))
        log = Button(tr("Open the error &log"), self._open_log, ButtonLook.LINK)
        foot = row(note_label(f"Closeout\u00a0{__version__}"), None, log)
        self.setLayout(page_column(self._scroller, self.bar, foot, stretch=self._scroller))

    def refresh(self) -> None:
        self.read(self.context.service.setup, self._display)

    def leave(self) -> None:
        self._apply()
        super().leave()

    def _display(self, setup: Setup) -> None:
        if self.bar.running:  # A later change is still being saved, and the page is read again after it.
            return
        self._shown = setup
        self.language.setCurrentIndex(self.language.findData(setup.settings.language))
        if not self.home.isModified():
            self.home.setText(setup.settings.dsh_home)
        for name, tick_row in self.switches.items():
            tick_row.box.setChecked(getattr(setup.settings, name))
            tick_row.setEnabled(name not in _NEED_THE_COMPANION or Part.COMPANION in setup.parts)
        for part, tick_row in self.set_ups.items():
            tick_row.box.setChecked(part in setup.parts)
        folders = tuple(map(Path, setup.settings.unsaved_folders))
        self._never_saved.show_text(tr("These folders are never saved: {folders}", folders=folders) if folders else "")
        self._save_again.setVisible(bool(folders))
        self._scroller.setEnabled(True)

    def _switch_saving_on(self) -> None:
        if self._shown:
            wanted = replace(self._shown, settings=replace(self._shown.settings, unsaved_folders=()))
            self.perform(self.context.service.save_setup(self._shown, wanted))

    def _browse(self) -> None:
        start = str(self._shown.home if self._shown else "")
        folder = QFileDialog.getExistingDirectory(self, self.home.accessibleName(), start)
        if folder:
            self.home.setText(str(Path(folder)))
            self._apply()

    def _open_log(self) -> None:
        self.read(lambda: OpenPath(self.context.service.error_log()), self.context.open)

    def _apply(self) -> None:
        shown = self._shown
        if shown is None:
            return
        switches = {name: tick_row.box.isChecked() for name, tick_row in self.switches.items()}
        settings = replace(shown.settings, language=self.language.currentData(), dsh_home=self.home.text(), **switches)
        parts = frozenset(part for part, tick_row in self.set_ups.items() if tick_row.box.isChecked())
        self._shown = replace(shown, settings=settings, parts=parts)
        self.home.setModified(False)
        if self._shown != shown:
            self.perform(self.context.service.save_setup(shown, self._shown))
