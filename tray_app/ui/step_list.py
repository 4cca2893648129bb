"""Draws the steps of a plan as cards of tick boxes."""

import itertools
from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from tray_app.model.actions import Plan, Touches
from tray_app.model.text import Message, tr, verbatim
from tray_app.ui.kit.buttons import Button, Look, TickBox
from tray_app.ui.kit.cards import Card, marks
from tray_app.ui.kit.rows import TickRow
from tray_app.ui.kit.text import as_tooltip, heading_label, note_label, without_quotes
from tray_app.ui.kit.windows import column

_INDENT = 28
_SHOWN_AT_FIRST = 30  # steps side by side; the others that need no attention are behind a link


def _only_action_in(step: Plan) -> Plan | None:
    """Returns the one step below this one, if this one does nothing else. The two then share a tick box."""
    if len(step.steps) != 1 or step.touches != Touches():
        return None
    [inner] = step.steps
    return inner if inner.action and inner.selected and not inner.is_note else None


def _sharing_a_box(steps: Sequence[Plan]) -> dict[str, list[Plan]]:
    """Groups the steps below these ones that share a tick box."""
    groups: dict[str, list[Plan]] = {}
    below = [inner for step in steps for inner in step.steps]
    while below:
        step = below.pop(0)
        below += step.steps
        if step.appearance.shared_as:
            groups.setdefault(step.appearance.shared_as, []).append(step)
    return groups


def _needs_attention(step: Plan) -> bool:
    return bool(step.appearance.tags) or not step.selected or step.is_note


class StepList(QWidget):
    """`said` holds the lines that the dialog has shown above the list. They are not repeated."""

    grown = Signal()

    def __init__(self, plan: Plan, said: Sequence[Message]) -> None:
        super().__init__()
        self.boxes: dict[int, TickBox] = {}  # by the identity of the step, since ids repeat across levels
        self._rows: dict[int, TickRow] = {}
        self._plan = plan
        self._said = said
        layout = column(spacing=5)
        self.setLayout(layout)
        for heading, steps in itertools.groupby(plan.steps, lambda step: step.appearance.heading):
            if heading:
                layout.addWidget(heading_label(heading))
            layout.addWidget(self._card(list(steps)))
            layout.addSpacing(5)
        self._update()

    def _card(self, steps: list[Plan]) -> Card:
        card = Card()
        for step in steps:
            block = column(spacing=4)
            block.setContentsMargins(10, 8, 12, 8)
            card.rows.addLayout(block)
            self._add_step(step, block, depth=0)
        for sharing in _sharing_a_box(steps).values():
            lines = dict.fromkeys(line for step in sharing for line in step.lines)
            tick_row = TickRow(sharing[0].appearance.title, "\n".join(map(str, lines)))
            tick_row.setContentsMargins(10, 8, 12, 8)
            tick_row.box.setChecked(all(step.selected for step in sharing))
            self.boxes |= {id(step): tick_row.box for step in sharing}
            card.rows.addWidget(tick_row)
        return card

    def _row(self, step: Plan, inner: Plan | None) -> QWidget:
        look = step.appearance
        notes = [*filter(None, [look.note])]
        lines = [*step.lines]
        if inner:
            short = (inner.appearance.title or inner.title, inner.appearance.note)
            notes.append(verbatim(" · ".join(str(part) for part in short if part)))
            lines += inner.lines
        if not look.tags:  # Tags say the same in short, and the lines are then the tooltip.
            notes += [line for line in lines if line not in self._said]
        if step.is_note:
            return note_label("\n".join(map(str, [step.title, *notes])))
        title = without_quotes(str(look.title or step.title))
        tick_row = TickRow(title, "\n".join(map(str, notes)), *marks(look.tags, look.line_counts))
        tick_row.setToolTip(as_tooltip(" ".join(map(str, lines))) if look.tags else "")
        tick_row.box.setAccessibleDescription(" ".join(map(str, lines)))
        tick_row.box.setChecked(step.selected)
        tick_row.box.toggled.connect(self._update)
        if look.is_for_the_rest:
            tick_row.hide()
        self.boxes[id(step)] = tick_row.box
        self._rows[id(step)] = tick_row
        return tick_row

    def _add_step(self, step: Plan, block: QVBoxLayout, depth: int) -> None:
        inner = _only_action_in(step)
        widget = self._row(step, inner)
        widget.setContentsMargins(depth * _INDENT, 0, 0, 0)
        block.addWidget(widget)
        self._add_steps((inner or step).steps, block, depth + 1)

    def _add_steps(self, steps: Sequence[Plan], block: QVBoxLayout, depth: int) -> None:
        def show_rest() -> None:
            link.hide()
            for step in behind_link:
                self._add_step(step, rest, depth)
            self._update()
            self.grown.emit()

        behind_link = []
        for position, step in enumerate(step for step in steps if not step.appearance.shared_as):
            if position < _SHOWN_AT_FIRST or _needs_attention(step):
                self._add_step(step, block, depth)
            else:
                behind_link.append(step)
        if behind_link:
            link = Button(tr("Show {count} more, which are all ticked", count=len(behind_link)), show_rest, Look.LINK)
            rest = column(link, spacing=4)
            block.addLayout(rest)

    def _update(self) -> None:
        self._update_below(self._plan, True)

    def _update_below(self, plan: Plan, is_enabled: bool) -> None:
        """Enables each optional step if all the steps above it are ticked, and reveals the steps that now matter."""
        has_rest = any(step.appearance.counts_for_the_rest and not self._is_ticked(step) for step in plan.steps)
        for step in plan.steps:
            tick_row = self._rows.get(id(step))
            if tick_row:
                tick_row.setEnabled(is_enabled)
                tick_row.box.setEnabled(step.is_optional)
                if tick_row.isHidden() and step.appearance.is_for_the_rest and (has_rest or step.selected):
                    tick_row.show()
                    self.grown.emit()
            self._update_below(step, is_enabled and self._is_ticked(step))

    def _is_ticked(self, step: Plan) -> bool:
        box = self.boxes.get(id(step))
        return box.isChecked() if box else step.selected

    def chosen_plan(self) -> Plan:
        return self._plan.with_selection(self._is_ticked)
