"""The one dialog that confirms a plan."""

import itertools
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QCheckBox, QFrame, QLineEdit, QScrollArea, QVBoxLayout, QWidget

from tray_app.model.actions import Consent, Plan
from tray_app.model.plan_outline import OutlineRow, outline
from tray_app.model.text import shortened, tr
from tray_app.ui.widgets import Label, Window, button, named, row

_MAX_LINES = 20  # A longer plan scrolls.
_INDENT = 22


class _StepList(QWidget):
    """A tick box for each step, with its explanations below it."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.boxes: dict[int, QCheckBox] = {}  # by the identity of the step, since ids repeat across levels
        self._plan = plan
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        groups = itertools.groupby(outline(plan), key=lambda line: (line.depth, line.step is not None))
        for (depth, is_step), rows in groups:
            if is_step:
                for step_row in rows:
                    self._add_step(step_row)
            else:
                self._add(depth, Label("\n".join(str(line.text) for line in rows)))
        self._column.addStretch()
        self._update_enabled()

    def _add(self, depth: int, *widgets: QWidget) -> None:
        line = row(*widgets)
        line.setContentsMargins(depth * _INDENT, 0, 0, 0)
        line.setStretch(len(widgets) - 1, 1)
        self._column.addLayout(line)

    def _add_step(self, step_row: OutlineRow) -> None:
        assert step_row.step
        box = named(QCheckBox(), step_row.text)
        box.setChecked(step_row.step.selected)
        box.toggled.connect(self._update_enabled)
        self.boxes[id(step_row.step)] = box
        self._add(step_row.depth, box, _BoxLabel(step_row.text, box))

    def _update_enabled(self) -> None:
        self._enable_below(self._plan, True)

    def _enable_below(self, plan: Plan, is_enabled: bool) -> None:
        """Enables the box of each optional step, provided that all the steps that contain it are ticked."""
        for step in plan.steps:
            box = self.boxes.get(id(step))
            if box:
                box.setEnabled(is_enabled and step.is_optional)
            self._enable_below(step, is_enabled and self._is_ticked(step))

    def _is_ticked(self, step: Plan) -> bool:
        box = self.boxes.get(id(step))
        return box.isChecked() if box else step.selected

    def chosen_plan(self) -> Plan:
        return self._plan.with_selection(self._is_ticked)


class _BoxLabel(Label):
    """The text beside a tick box. The box's own text cannot wrap, and reads an ampersand as a shortcut key."""

    def __init__(self, text: object, box: QCheckBox) -> None:
        super().__init__(text)
        self._box = box

    def mouseReleaseEvent(self, event: object) -> None:
        self._box.click()


class PlanDialog(Window):
    """Asks the user to confirm a plan. The Enter key never confirms it.

    `answered` is called once, with the plan that the user agreed to or with None.
    """

    def __init__(self, plan: Plan, answered: Callable[[Plan | None], object], over: QWidget) -> None:
        super().__init__(shortened(plan.question, 80), width=36, height=6)
        flags = Qt.WindowType.Dialog | Qt.WindowType.WindowStaysOnTopHint
        # The parent keeps the dialog above its window, even if that is the popup.
        self.setParent(over if over.isVisible() else None, flags)
        self._answered = answered
        self._agreed: Plan | None = None
        self._is_closed = False
        self.go = button(str(plan.verb), self._agree)
        cancel = button(tr("&Cancel"), self.close)
        self.word = QLineEdit()
        self.steps = _StepList(plan)
        self.column.addWidget(Label(plan.question, bold=True))
        self._add_steps(plan)
        needs_word = plan.needed_consent is Consent.TYPED
        if needs_word:
            self._ask_for_word(plan.needed_word)
        self.column.addLayout(row(None, cancel, self.go))
        if needs_word:
            self.word.setFocus()
        else:
            cancel.setFocus()
        self.resize(self.width(), self.column.totalHeightForWidth(self.width()))
        if over.isVisible():
            self.move(over.geometry().center() - self.rect().center())

    def _add_steps(self, plan: Plan) -> None:
        max_height = self.fontMetrics().height() * _MAX_LINES
        if self.steps.heightForWidth(self.width()) <= max_height:
            self.column.addWidget(self.steps)
            return
        scroller = named(QScrollArea(widgetResizable=True), plan.title)
        scroller.setFrameShape(QFrame.Shape.NoFrame)
        scroller.setWidget(self.steps)
        scroller.setMinimumHeight(max_height)
        self.column.addWidget(scroller)

    def _ask_for_word(self, word: str) -> None:
        """Adds a field in which the user must type the name, to show that they have read it."""
        self.word.setAccessibleName(tr("Type its name to go on:"))
        self.word.textChanged.connect(lambda typed: self.go.setEnabled(typed.strip() == word))
        self.go.setEnabled(False)
        self.column.addWidget(Label(self.word.accessibleName()))
        self.column.addWidget(self.word)

    def _agree(self) -> None:
        self._agreed = self.steps.chosen_plan()
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        was_closed = self._is_closed
        self._is_closed = True
        super().closeEvent(event)
        if not was_closed:
            self._answered(self._agreed)
