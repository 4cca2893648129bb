"""Settings. Nothing changes until Save."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QFormLayout, QLineEdit

from tray_app import __version__, settings
from tray_app.actions import autostart, companion, skill
from tray_app.checks.sources import attempt
from tray_app.dsh.home import as_folder, default_home
from tray_app.problems import Refused
from tray_app.settings import Settings
from tray_app.text import msg, tr
from tray_app.ui.threads import in_background
from tray_app.ui.widgets import Label, Window, button, row

if TYPE_CHECKING:
    from tray_app.ui.controller import Controller


class SettingsWindow(Window):
    def __init__(self, controller: "Controller") -> None:
        super().__init__(tr("Closeout settings"), 34, 24)
        self._monitor = controller.monitor
        self._home, self._was_set_up = default_home(), dict[str, bool]()
        self.language = QComboBox()
        for text, code in ((tr("As the system"), "system"), ("English", "en"), ("中文", "zh")):
            self.language.addItem(text, code)
        self.home = QLineEdit(placeholderText=tr("~/.dsh, and that of any running DSH"))
        self.home.setAccessibleName(tr("DSH's home"))
        self.switches = {
            "notifications": QCheckBox(tr("&Notify me when something new needs me")),
            "hold_ctrl_c": QCheckBox(tr("&Hold a Ctrl+C that would lose work")),
            "guard_desktop_quit": QCheckBox(tr("Have DSH's &desktop app ask before it quits")),
            "guard_archive": QCheckBox(tr("Check a session before DSH &archives it")),
            "rehearse_automatically": QCheckBox(tr("&Rehearse a start after each change to the profile")),
        }
        self.set_ups = {
            "autostart": QCheckBox(tr("&Start at login")),
            "companion": QCheckBox(tr("Companion &plugin in DSH, which these three need:")),
            "skill": QCheckBox(tr("S&kill that tells DSH's agent how to use Closeout")),
        }
        self.problem, self.save = Label(bold=True), button(tr("Sa&ve"), self._save)
        form = QFormLayout()
        form.addRow(tr("&Language"), self.language)
        form.addRow(tr("DSH's home"), row(self.home, button(tr("&Browse…"), self._browse)))
        self.column.addLayout(form)
        for box in (self.set_ups["autostart"], self.switches["notifications"], self.set_ups["companion"]):
            self.column.addWidget(box)
        for name in ("hold_ctrl_c", "guard_desktop_quit", "guard_archive"):
            self.column.addLayout(indented := row(self.switches[name]))
            indented.setContentsMargins(22, 0, 0, 0)
            self.switches[name].setEnabled(False)
            self.set_ups["companion"].toggled.connect(self.switches[name].setEnabled)
        for widget in (self.set_ups["skill"], self.switches["rehearse_automatically"], self.problem):
            self.column.addWidget(widget)
        self.column.addStretch()
        self.column.addLayout(
            row(Label(f"Closeout\u00a0{__version__}", faint=True), None, button(tr("&Cancel"), self.close), self.save)
        )
        self.problem.hide()

    def refresh(self) -> None:
        def read() -> tuple[Settings, Path, dict[str, bool]]:
            home = self._monitor.fresh_facts().active_home
            set_up = {
                "autostart": attempt(autostart.is_enabled, False),
                "companion": attempt(lambda: bool(companion.status(home)["installed"]), False),
                "skill": attempt(lambda: bool(skill.status(home)["installed"]), False),
            }
            return settings.load_or_default(), home, set_up

        if not self.isVisible():  # what the user has typed stays
            self.save.setEnabled(False)
            in_background(read, lambda found: self._display(*found), self.problem.show_text, self)

    def _display(self, current: Settings, home: Path, set_up: dict[str, bool]) -> None:
        self._home, self._was_set_up = home, set_up
        self.language.setCurrentIndex(self.language.findData(current.language))
        self.home.setText(current.dsh_home)
        for name, box in self.switches.items():
            box.setChecked(getattr(current, name))
        for name, box in self.set_ups.items():
            box.setChecked(set_up[name])
        self.save.setEnabled(True)

    def _browse(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, tr("DSH's home"), str(self._home)):
            self.home.setText(str(Path(folder)))

    def _save(self) -> None:
        typed = self.home.text().strip()
        values = {name: box.isChecked() for name, box in self.switches.items()}
        language, home = self.language.currentData(), as_folder(typed) if typed else self._home
        steps: dict[str, tuple[Callable[[], None], Callable[[], None]]] = {
            "autostart": (autostart.remove, autostart.install),
            "companion": (partial(companion.remove, home), partial(companion.install, home)),
            "skill": (partial(skill.remove, home), partial(skill.install, home)),
        }
        changed = [
            steps[name][box.isChecked()]
            for name, box in self.set_ups.items()
            if box.isChecked() != self._was_set_up[name]
        ]

        def save() -> None:
            if home.exists() and not home.is_dir():
                raise Refused(msg("{path} is a file, and DSH's home is a folder", path=home))
            settings.change(language=language, dsh_home=str(home) if typed else "", **values)
            for step in changed:
                step()
            self._monitor.refresh_for_user()

        in_background(save, lambda _: self.close(), self.problem.show_text, self)
