"""Every workspace that DSH knows, with a filter, and a way to any other folder."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit

from tray_app.model.pages import SessionPage
from tray_app.model.text import Ago, tr
from tray_app.model.views import WorkspaceEntry
from tray_app.ui.desk import Desk
from tray_app.ui.table import Table
from tray_app.ui.threads import in_background
from tray_app.ui.widgets import Window, button, row, tell


class WorkspaceChooser(Window):
    def __init__(self, desk: Desk) -> None:
        super().__init__(tr("Workspaces"), 44, 28)
        self._desk = desk
        self._workspaces: list[WorkspaceEntry] = []
        self.filter = QLineEdit(placeholderText=tr("Filter"), clearButtonEnabled=True)
        self.filter.setAccessibleName(tr("Filter"))
        self.table = Table[WorkspaceEntry](tr("Workspace"), tr("Sessions"), tr("Last active"), tr("Folder"))
        self.filter.textChanged.connect(self._draw)
        self.filter.returnPressed.connect(self._open_selected)
        self.table.itemActivated.connect(self._open_selected)
        self.column.addWidget(self.filter)
        self.column.addWidget(self.table)
        others = button(tr("&Another folder…"), self._browse)
        self.column.addLayout(
            row(others, None, button(tr("&Close"), self.close), button(tr("Chec&k"), self._open_selected))
        )

    def refresh(self) -> None:
        in_background(self._desk.service.workspaces, self._display, tell, self)

    def _display(self, workspaces: list[WorkspaceEntry]) -> None:
        self._workspaces = workspaces
        self._draw()

    def _draw(self) -> None:
        wanted = self.filter.text().strip().casefold()
        self.table.fill(
            (entry, (entry.title, entry.count, Ago(entry.written_at) if entry.written_at else "", entry.path))
            for entry in self._workspaces
            if wanted in f"{entry.title} {entry.path}".casefold()
        )

    def _open_selected(self) -> None:
        if entry := self.table.selected:
            self._open(entry.path)

    def _browse(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, tr("Workspace")):
            self._open(Path(folder))

    def _open(self, folder: Path) -> None:
        self._desk.open(SessionPage(folder))
        self.close()
