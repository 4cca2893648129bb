"""The Settings page. Nothing changes until the user clicks Save."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QGroupBox,
    QLineEdit,
    QSizePolicy,
    QVBoxLayout,
)

from tray_app import __version__
from tray_app.model.text import tr
from tray_app.model.views import Part, Setup
from tray_app.ui.context import WindowContext
from tray_app.ui.widgets import Label, button, row
from tray_app.ui.window.page import PageView


class SettingsView(PageView):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._shown: Setup | None = None
        self.language = QComboBox()
        for text, code in ((tr("As the system"), "system"), ("English", "en"), ("中文", "zh")):
            self.language.addItem(text, code)
        self.home = QLineEdit(placeholderText=tr("~/.dsh, and that of any running DSH"))
        self.home.setAccessibleName(tr("DSH's home"))
        self.switches = {
            "notifications": QCheckBox(tr("&Notify me when something new needs me")),
            "hold_ctrl_c": QCheckBox(tr("&Hold a Ctrl+C that would lose work")),
            "record_work": QCheckBox(tr("Record &which session changes what")),
            "guard_desktop_quit": QCheckBox(tr("Have DSH's &desktop app ask before it quits")),
            "guard_archive": QCheckBox(tr("Check a session before DSH &archives it")),
            "offer_rehearsals": QCheckBox(tr("&Offer a rehearsal when a plugin is added or updated")),
            "rehearse_automatically": QCheckBox(tr("&Rehearse a start after each change to the profile")),
        }
        self.set_ups = {
            Part.AUTOSTART: QCheckBox(tr("&Start at login")),
            Part.COMPANION: QCheckBox(tr("Companion &plugin in DSH, which these need:")),
            Part.SKILL: QCheckBox(tr("S&kill that tells DSH's agent how to use Closeout")),
        }
        self.save = button(tr("Sa&ve"), self._save)
        self._lay_out()

    def _lay_out(self) -> None:
        form = QFormLayout()
        self.language.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        form.addRow(tr("&Language"), self.language)
        form.addRow(tr("DSH's home"), row(self.home, button(tr("&Browse…"), self._browse)))
        self.column.addLayout(form)
        self._add_group(tr("Closeout"), self.set_ups[Part.AUTOSTART], self.switches["notifications"])
        guards = [self.switches[name] for name in ("hold_ctrl_c", "record_work", "guard_desktop_quit", "guard_archive")]
        group_layout = self._add_group(tr("Inside DSH"), self.set_ups[Part.COMPANION])
        for guard in guards:
            indented = row(guard)
            group_layout.addLayout(indented)
            indented.setContentsMargins(22, 0, 0, 0)
            guard.setEnabled(False)
            self.set_ups[Part.COMPANION].toggled.connect(guard.setEnabled)
        group_layout.addWidget(self.set_ups[Part.SKILL])
        self._add_group(tr("Rehearsals"), self.switches["offer_rehearsals"], self.switches["rehearse_automatically"])
        self.column.addStretch()
        self.column.addLayout(row(Label(f"Closeout\u00a0{__version__}", faint=True), None, self.save))
        self.column.addWidget(self.bar)

    def _add_group(self, title: str, *boxes: QCheckBox) -> QVBoxLayout:
        group = QGroupBox(title)
        self.column.addWidget(group)
        group_layout = QVBoxLayout(group)
        for box in boxes:
            group_layout.addWidget(box)
        return group_layout

    def refresh(self) -> None:
        self.save.setEnabled(False)
        self.read(self.context.service.setup, self._display)

    def _display(self, setup: Setup) -> None:
        self._shown = setup
        self.language.setCurrentIndex(self.language.findData(setup.settings.language))
        self.home.setText(setup.settings.dsh_home)
        for name, box in self.switches.items():
            box.setChecked(getattr(setup.settings, name))
        for part, box in self.set_ups.items():
            box.setChecked(part in setup.parts)
        self.save.setEnabled(True)

    def _browse(self) -> None:
        folder = QFileDialog.getExistingDirectory(self, tr("DSH's home"), str(self._shown.home if self._shown else ""))
        if folder:
            self.home.setText(str(Path(folder)))

    def _save(self) -> None:
        shown = self._shown
        if shown:
            switches = {name: box.isChecked() for name, box in self.switches.items()}
            settings = replace(
                shown.settings, language=self.language.currentData(), dsh_home=self.home.text(), **switches
            )
            parts = frozenset(part for part, box in self.set_ups.items() if box.isChecked())
            edited = replace(shown, settings=settings, parts=parts)
            self.context.performer.request(partial(self.context.service.save_setup, shown, edited), self.bar)
