"""A handoff or report, shown and editable before anything is written."""

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit

from tray_app.model.actions import Action, Result, Tone
from tray_app.model.options import typed_path
from tray_app.model.text import tr
from tray_app.model.views import DocumentPlan
from tray_app.ui.context import WindowContext
from tray_app.ui.kit.buttons import Button, ButtonLook
from tray_app.ui.kit.text import Label
from tray_app.ui.kit.windows import Window, row
from tray_app.ui.outcome_bar import OutcomeBar
from tray_app.ui.threads import on_ui_thread


class DocumentPreview(Window):
    def __init__(
        self, context: WindowContext, action: Action[DocumentPlan], plan: DocumentPlan, bar: OutcomeBar
    ) -> None:
        super().__init__(str(plan.title), width=46, height=36)
        self.setParent(bar.window(), Qt.WindowType.Dialog)
        self._context = context
        self._action = action
        self._plan = plan
        self._bar = bar
        self.editor = QPlainTextEdit()
        self.path = QLineEdit(str(plan.path))
        self.problem = Label(tone=Tone.DANGER)
        self.editor.setPlainText(plan.text)
        self.editor.setTabChangesFocus(True)
        self.editor.setAccessibleName(self.windowTitle())
        self.path.setAccessibleName(tr("File"))
        self.write = Button(str(plan.verb), self._write, ButtonLook.PRIMARY)
        self.column.addWidget(self.editor)
        self.column.addLayout(row(Label(tr("File")), self.path, stretch=self.path))
        self.column.addWidget(self.problem)
        copy = Button(tr("C&opy"), lambda: QGuiApplication.clipboard().setText(self.editor.toPlainText()))
        self.column.addLayout(row(copy, None, Button(tr("Cancel"), self.close), self.write))
        self.problem.hide()

    def _write(self) -> None:
        def close_or_show_problem(result: Result) -> None:
            if result.outcome.succeeded:
                self.close()
            else:
                self.problem.show_text(result.text)

        edited = replace(self._plan, text=self.editor.toPlainText(), path=typed_path(self.path.text(), self._plan.root))
        self._context.performer.perform(
            self._action,
            self._bar,
            plan=edited,
            then=lambda result: on_ui_thread(lambda: close_or_show_problem(result), self),
        )
