"""The one dialog that confirms a plan."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit, QPlainTextEdit, QWidget

from tray_app.model.actions import Consent, Plan
from tray_app.model.text import shortened, tr
from tray_app.ui.widgets import Label, Window, button, named, row

_UNSCROLLED = 12


class PlanDialog(Window):
    """Enter never agrees. `answered` is called once: with the plan as agreed to, or with None."""

    def __init__(self, plan: Plan, answered: Callable[[Plan | None], object], over: QWidget) -> None:
        super().__init__(shortened(plan.title, 80), 36, 6)
        flags = Qt.WindowType.Dialog | Qt.WindowType.WindowStaysOnTopHint
        self.setParent(over if over.isVisible() else None, flags)  # above its window, even the popup
        self._plan, self._answered = plan, answered
        self._agreed: Plan | None = None
        self._is_closed = False
        self.go, cancel = (
            button(str(next(iter(plan.choices), plan.verb)), self._agree),
            button(tr("&Cancel"), self.close),
        )
        self.word, self.option = QLineEdit(), QCheckBox(str(plan.option or ""))
        self.column.addWidget(Label(plan.title, bold=True))
        text = "\n".join(map(str, plan.lines))
        if len(plan.lines) > _UNSCROLLED:
            listing = named(QPlainTextEdit(text, readOnly=True, tabChangesFocus=True), plan.title)
            listing.setMinimumHeight(self.fontMetrics().height() * (_UNSCROLLED + 4))
            self.column.addWidget(listing)
        elif plan.lines:
            self.column.addWidget(Label(text))
        if plan.consent is Consent.TYPED:  # typing the name shows that the user has read it
            self.word.setAccessibleName(tr("Type its name to go on:"))
            self.word.textChanged.connect(lambda typed: self.go.setEnabled(typed.strip() == plan.word))
            self.go.setEnabled(False)
            self.column.addWidget(Label(self.word.accessibleName()))
            self.column.addWidget(self.word)
        if plan.option:
            self.column.addWidget(self.option)
        others = [button(str(text), partial(self._agree, number)) for number, text in enumerate(plan.choices) if number]
        self.column.addLayout(row(None, cancel, *reversed(others), self.go))
        (self.word if plan.consent is Consent.TYPED else cancel).setFocus()
        self.resize(self.width(), self.column.totalHeightForWidth(self.width()))
        if over.isVisible():
            self.move(over.geometry().center() - self.rect().center())

    def _agree(self, choice: int = 0) -> None:
        has_option = self.option.isChecked() if self._plan.option else self._plan.has_option
        self._agreed = replace(self._plan, has_option=has_option, choice=choice)
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        was_closed, self._is_closed = self._is_closed, True
        super().closeEvent(event)
        if not was_closed:
            self._answered(self._agreed)
