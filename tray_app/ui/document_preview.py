"""A handoff or report, shown and editable before anything is written."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from tray_app.actions import documents
from tray_app.actions.documents import Document
from tray_app.checks.session_facts import SessionFacts
from tray_app.dsh.home import as_folder
from tray_app.report import Report
from tray_app.text import clock, tr
from tray_app.ui.threads import in_background, on_ui_thread
from tray_app.ui.widgets import Label, Window, button, present, row, tell


class DocumentPreview(Window):
    def __init__(self, document: Document, written: Callable[[Path], None]) -> None:
        super().__init__(tr("Handoff") if document.kind == "handoff" else tr("Closing report"), 46, 36)
        self._document, self._written = document, written
        self.editor, self.path, self.problem = QPlainTextEdit(), QLineEdit(str(document.path)), Label(bold=True)
        self.editor.setPlainText(document.text)
        self.editor.setTabChangesFocus(True)
        self.editor.setAccessibleName(self.windowTitle())
        self.path.setAccessibleName(tr("File"))
        self.write = button(tr("&Write"), self._write)
        self.column.addWidget(self.editor)
        self.column.addLayout(row(Label(tr("File")), self.path))
        self.column.addWidget(self.problem)
        copy = button(tr("C&opy"), lambda: QGuiApplication.clipboard().setText(self.editor.toPlainText()))
        self.column.addLayout(row(copy, None, button(tr("&Cancel"), self.close), self.write))
        self.problem.hide()

    def _write(self) -> None:
        path = as_folder(self.path.text(), self._document.workspace.root)
        edited = replace(self._document, text=self.editor.toPlainText(), path=path)
        in_background(
            lambda: documents.write(edited), lambda _: (self._written(path), self.close()), self.problem.show_text, self
        )


def preview_document(
    facts: SessionFacts, report: Report, as_handoff: bool, written: Callable[[Path], None], owner: QWidget
) -> None:
    def compose() -> Document:
        if as_handoff:
            return documents.handoff(facts, report)
        return documents.closing_report(facts, report, out=f"closeout-report-{clock(facts.now, '%Y%m%d-%H%M')}.md")

    def show(document: Document) -> None:
        present(DocumentPreview(document, lambda path: on_ui_thread(lambda: written(path), owner)))

    in_background(compose, show, tell, owner)
