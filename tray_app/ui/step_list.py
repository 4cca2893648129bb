"""Draws the steps of a plan as cards of tick boxes. What needs no decision is behind the row that it belongs to."""

import itertools
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from tray_app.model.actions import Plan, Touches
from tray_app.model.text import Message, shortened, tr, verbatim
from tray_app.ui.kit.buttons import Button, ButtonLook, TickBox
from tray_app.ui.kit.cards import Card, marks
from tray_app.ui.kit.rows import TickRow
from tray_app.ui.kit.text import Label, heading_label, note_label, without_quotes
from tray_app.ui.kit.windows import column, row

_INDENT = 28
_IN_SIGHT = 3  # steps under one heading
_PAGE = 30  # rows that are made at once, so that the window does not stall


def _only_action_in(step: Plan) -> Plan | None:
    """Returns the one step below this one, if this one does nothing else. The two then share a tick box."""
    if len(step.steps) != 1 or step.touches != Touches():
        return None
    [inner] = step.steps
    return inner if inner.action and inner.selected and not inner.is_note else None


class StepList(QWidget):
    """`said` holds the lines that the dialog has shown above the list. They are not repeated."""

    grown = Signal()

    def __init__(self, plan: Plan, said: Sequence[Message]) -> None:
        super().__init__()
        self.boxes: dict[int, TickBox] = {}  # by the identity of the step, since ids repeat across levels
        self.openers: dict[int, Button] = {}
        self._plan = plan
        self._said = said
        layout = column(spacing=5)
        self.setLayout(layout)
        for heading, steps in itertools.groupby(plan.steps, lambda step: step.appearance.heading):
            if heading:
                layout.addWidget(heading_label(heading))
            card = Card()
            layout.addWidget(card)
            layout.addSpacing(5)
            members = list(steps)
            if heading and len(members) > _IN_SIGHT:
                self._add_summary(members, card.rows)
            else:
                self._add_steps(members, card.rows, depth=0)

    def _add_summary(self, steps: Sequence[Plan], layout: QVBoxLayout) -> None:
        """One row stands for many steps until it is opened, so that the plan fits on the screen."""

        def show_all() -> None:
            summary.hide()
            self._add_steps(steps, layout, depth=0)
            self.grown.emit()

        names = tuple(shortened(it.appearance.name or it.appearance.title or it.title, 40) for it in steps[:2])
        title = Label(tr("{names} and {count} more", names=names, count=len(steps) - len(names)))
        note = tr("{count} of {total} are ticked", count=sum(step.selected for step in steps), total=len(steps))
        opener = Button("›", show_all, ButtonLook.LINK)
        opener.setAccessibleName(tr("Show or hide the details of {name}", name=steps[0].appearance.heading))
        texts = column(title, note_label(note), spacing=0)
        summary = QWidget()
        summary.setLayout(row(texts, opener, stretch=texts))
        summary.setContentsMargins(12, 8, 12, 8)
        layout.addWidget(summary)

    def _row(self, step: Plan, inner: Plan | None, opener: Button) -> QWidget:
        look = step.appearance
        notes = [*filter(None, [look.note])]
        lines = [*step.lines]
        if inner:
            short = (inner.appearance.title or inner.title, inner.appearance.note)
            notes.append(verbatim(" · ".join(str(part) for part in short if part)))
            lines += inner.lines
        if not look.tags:  # Tags say the same in short.
            notes += [line for line in lines if line not in self._said]
        if step.is_note:
            return note_label("\n".join(map(str, [step.title, *notes])))
        title = without_quotes(str(look.title or step.title))
        tick_row = TickRow(title, "\n".join(map(str, notes)), *marks(look.tags, None), opener)
        tick_row.box.setAccessibleDescription(" ".join(map(str, lines)))
        tick_row.box.setChecked(step.selected)
        tick_row.box.setEnabled(step.is_optional)
        self.boxes[id(step)] = tick_row.box
        return tick_row

    def _step_widget(self, step: Plan, depth: int) -> QWidget:
        """What is in sight below a step is shown only while that step is ticked."""
        inner = _only_action_in(step)
        below = (inner or step).steps
        folded = [it for it in below if it.appearance.is_folded]
        in_sight = QWidget()
        behind = QWidget()
        toggle = partial(self._toggle, step, folded, behind, depth)
        opener = Button("›" if folded or step.appearance.more else "", toggle, ButtonLook.LINK)
        opener.setAccessibleName(tr("Show or hide the details of {name}", name=step.appearance.title or step.title))
        self.openers[id(step)] = opener
        block = QWidget()
        block.setLayout(column(self._row(step, inner, opener), in_sight, behind, spacing=4))
        block.setContentsMargins(*((_INDENT, 0, 0, 0) if depth else (10, 8, 12, 8)))
        behind.hide()
        layout = column(spacing=4)
        in_sight.setLayout(layout)
        self._add_steps([it for it in below if not it.appearance.is_folded], layout, depth + 1)

        def follow_tick(is_ticked: bool) -> None:
            in_sight.setVisible(is_ticked and layout.count() > 0)
            behind.setEnabled(is_ticked)
            self.grown.emit()

        follow_tick(step.selected)
        if id(step) in self.boxes:
            self.boxes[id(step)].toggled.connect(follow_tick)
        return block

    def _toggle(self, step: Plan, folded: Sequence[Plan], behind: QWidget, depth: int) -> None:
        if behind.layout() is None:
            lines = note_label("\n".join(map(str, step.appearance.more)))
            lines.setContentsMargins(_INDENT, 0, 0, 0)
            layout = column(lines, spacing=4)
            behind.setLayout(layout)
            self._add_steps(folded, layout, depth + 1)
        behind.setVisible(behind.isHidden())
        self.openers[id(step)].setText("›" if behind.isHidden() else "‹")
        self.grown.emit()

    def _add_steps(self, steps: Sequence[Plan], layout: QVBoxLayout, depth: int) -> None:
        def show_more() -> None:
            link.hide()
            self._add_steps(steps[_PAGE:], layout, depth)
            self.grown.emit()

        for step in steps[:_PAGE]:
            layout.addWidget(self._step_widget(step, depth))
        if len(steps) > _PAGE:
            link = Button(tr("Show {count} more", count=len(steps) - _PAGE), show_more, ButtonLook.LINK)
            layout.addWidget(link)

    def _is_ticked(self, step: Plan) -> bool:
        box = self.boxes.get(id(step))
        return box.isChecked() if box else step.selected

    def chosen_plan(self) -> Plan:
        return self._plan.with_selection(self._is_ticked)
