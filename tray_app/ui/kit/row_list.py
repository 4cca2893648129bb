"""Cards of rows under headings. The list updates in place, and never moves a button from under the pointer."""

import itertools
from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from tray_app.model.text import tr
from tray_app.ui.kit.buttons import Button, ButtonLook, Choice
from tray_app.ui.kit.cards import Card
from tray_app.ui.kit.diff_view import DiffView
from tray_app.ui.kit.rows import ActionStates, Line, Row
from tray_app.ui.kit.text import heading_label, note_label
from tray_app.ui.kit.windows import Scroller, column, row

_PAGE = 30  # rows of one group, until the user asks for more
# Rows are made in batches, so that the UI thread does not stall. Batches are smaller once the list is visible,
# because each row then costs more and competes with a refresh.
_BATCH_WHILE_HIDDEN = 12
_BATCH_WHILE_VISIBLE = 6


class RowGroup(Struct, frozen=True):
    key: str
    heading: str
    lines: Sequence[Line]
    link: Choice | None = None  # stands beside the heading
    is_folded: bool = False  # Its heading is a link that shows the rows.
    when_empty: str = ""  # Without this text, an empty group is hidden.


class _GroupView(QWidget):
    changed = Signal()

    def __init__(self, activity: ActionStates) -> None:
        super().__init__()
        self._activity = activity
        self._is_unfolded = False
        self._limit = _PAGE
        self._selected_key = ""
        self._diff: DiffView | None = None
        self.rows: dict[str, Row] = {}
        self.has_rows_to_come = False
        self._heading = heading_label()
        self._fold = Button(look=ButtonLook.LINK)
        self._link = Button(look=ButtonLook.LINK)
        self._card = Card()
        self._empty = note_label()
        self._more = Button(look=ButtonLook.LINK)
        head = row(self._heading, self._fold, None, self._link, spacing=0)
        self._heading.setWordWrap(False)
        self._column = column(head, self._card, self._empty, self._more, spacing=5)
        self.setLayout(self._column)

    def _toggle_fold(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self.changed.emit()

    def _show_more(self) -> None:
        self._limit *= 4
        self.changed.emit()

    def _select(self, key: str) -> None:
        self._selected_key = key
        self._show_diff()

    def _show_diff(self) -> None:
        """Shows the diff of the selected row, or else of the first row that has one."""
        with_diff = {key: item for key, item in self.rows.items() if item.line.diff}
        selected = with_diff.get(self._selected_key) or next(iter(with_diff.values()), None)
        for item in self.rows.values():
            item.is_selected = item is selected and len(self.rows) > 1
        if selected and not self._diff:
            self._diff = DiffView(max_lines=16)
            self._column.addWidget(self._diff)
        if self._diff:
            self._diff.show_diff(selected.line.diff if selected else "")
            self._card.update()

    def display(self, group: RowGroup, batch_size: int) -> int:
        """Shows the group. Makes at most `batch_size` new rows, and returns how many it has made."""
        lines = group.lines if self._is_unfolded or not group.is_folded else ()
        self.setVisible(bool(group.lines or group.when_empty))
        self._heading.show_text("" if group.is_folded else group.heading)
        self._fold.offer(Choice(group.heading, self._toggle_fold) if group.is_folded else None)
        self._link.offer(group.link)
        self._empty.show_text("" if group.lines else group.when_empty)
        left_out = len(lines) - self._limit
        self._more.offer(Choice(tr("Show {count} more", count=left_out), self._show_more) if left_out > 0 else None)
        made = self._update_rows(lines[: self._limit], batch_size)
        self._card.setVisible(bool(self.rows))
        self._show_diff()
        return made

    def _update_rows(self, lines: Sequence[Line], batch_size: int) -> int:
        new_keys = [line.key for line in lines if line.key not in self.rows]
        postponed = set(new_keys[batch_size:])
        shown = {line.key: line for line in lines if line.key not in postponed}
        self.has_rows_to_come = bool(postponed)
        for key in self.rows.keys() - shown.keys():
            old_row = self.rows.pop(key)
            self._card.rows.removeWidget(old_row)
            old_row.hide()
            old_row.deleteLater()
        for position, (key, line) in enumerate(shown.items()):
            if key not in self.rows:
                self.rows[key] = Row(line)
                self.rows[key].selected.connect(partial(self._select, key))
            if self._card.rows.indexOf(self.rows[key]) != position:
                self._card.rows.insertWidget(position, self.rows[key])
            self.rows[key].display(line, self._activity)
            self.rows[key].show()
        self.rows = {key: self.rows[key] for key in shown}
        return len(new_keys) - len(postponed)

    def in_tab_order(self) -> list[QWidget]:
        widgets: list[QWidget] = [self._fold, self._link]
        for item in self.rows.values():
            widgets += [item, item.more, item.button]
        return [*widgets, self._more, *filter(None, [self._diff])]


class RowList(Scroller):
    """A scrolling list of groups. The widgets in `above` scroll with it."""

    drawn = Signal()

    def __init__(self, activity: ActionStates, *above: QWidget) -> None:
        super().__init__()
        self._activity = activity
        self._groups: Sequence[RowGroup] = ()
        self._views: dict[str, _GroupView] = {}
        self._above = above
        for widget in above:
            self.column.addWidget(widget)
        self._retry = QTimer(self, singleShot=True)
        self._retry.timeout.connect(self.redraw)

    @property
    def rows(self) -> list[Row]:
        views = (self._views[group.key] for group in self._groups if group.key in self._views)
        return [item for view in views for item in view.rows.values()]

    def display(self, groups: Sequence[RowGroup]) -> None:
        self._groups = groups
        self.redraw()

    def is_pointed_at(self) -> bool:
        """Returns whether the pointer is on a button of a row, or one of the list's menus is open."""
        pointer = QCursor.pos()
        is_inside = self.isVisible() and self.viewport().rect().contains(self.viewport().mapFromGlobal(pointer))
        widget = self.body.childAt(self.body.mapFromGlobal(pointer)) if is_inside else None
        is_on_button = isinstance(widget, QPushButton) and isinstance(widget.parent(), Row)
        return is_on_button or any(menu.isVisible() for menu in self.findChildren(QMenu))

    def redraw(self) -> None:
        if not self.is_pointed_at():
            self._draw()
            return
        current = {line.key: line for group in self._groups for line in group.lines}
        # A row that no longer applies, or now has another button, is greyed out until the pointer leaves.
        for view in self._views.values():
            for key, item in view.rows.items():
                item.setEnabled(key in current and _button_text(current[key]) == _button_text(item.line))
                item.show_activity(self._activity)
        self._retry.start(200)

    def _draw(self) -> None:
        previous_order = self._in_tab_order()
        room = _BATCH_WHILE_VISIBLE if self.isVisible() else _BATCH_WHILE_HIDDEN
        for key in self._views.keys() - {group.key for group in self._groups}:
            self._views[key].display(RowGroup(key, "", ()), 0)
        for position, group in enumerate(self._groups, start=len(self._above)):
            if group.key not in self._views:
                self._views[group.key] = _GroupView(self._activity)
                self._views[group.key].changed.connect(self._draw)
            view = self._views[group.key]
            if self.column.indexOf(view) != position:
                self.column.insertWidget(position, view)
            room -= view.display(group, room)
        order = self._in_tab_order()
        if order != previous_order:
            self.settle()
            for earlier, later in itertools.pairwise(order):
                self.setTabOrder(earlier, later)
        if any(view.has_rows_to_come for view in self._views.values()):
            self._retry.start(40)
        self.drawn.emit()

    def _in_tab_order(self) -> list[QWidget]:
        views = (self._views[group.key] for group in self._groups if group.key in self._views)
        widgets = (widget for view in views for widget in view.in_tab_order())
        return [widget for widget in widgets if widget.focusPolicy() != Qt.FocusPolicy.NoFocus]


def _button_text(line: Line) -> str:
    return line.button.text if line.button else ""
