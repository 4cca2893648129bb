"""A verdict in large type, with its picture and a quieter line below."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from tray_app.model.reports import Report
from tray_app.model.text import tr
from tray_app.ui import icons
from tray_app.ui.widgets import Label


class Headline(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.icon = QLabel()
        self.verdict = Label(bold=True, scale=1.25)
        self.about = Label(faint=True)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 2)
        layout.setHorizontalSpacing(12)
        layout.setVerticalSpacing(2)
        layout.setColumnStretch(1, 1)
        layout.addWidget(self.icon, 0, 0, 2, 1, Qt.AlignmentFlag.AlignTop)
        layout.addWidget(self.verdict, 0, 1)
        layout.addWidget(self.about, 1, 1)
        self.display(None, tr("Checking…"), "")

    def display(self, report: Report | None, verdict: object, about: object) -> None:
        icon = icons.of_report(report) if report else icons.line("clock")
        self.icon.setPixmap(icon.pixmap(QSize(32, 32), self.devicePixelRatio()))
        self.verdict.show_text(verdict)
        self.about.show_text(about)
