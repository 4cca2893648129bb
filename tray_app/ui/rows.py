"""Shows findings as rows under headings. The list updates in place, and never moves a button from under the pointer."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from PySide6.QtCore import QCoreApplication, QEvent, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QContextMenuEvent, QCursor, QPixmap
from PySide6.QtWidgets import (
    QFrame,
    QGridLayout,
    QLabel,
    QMenu,
    QPushButton,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from tray_app.model.actions import Action, AnyAction
from tray_app.model.findings import Finding, NextStep, Weight, bulk_actions
from tray_app.model.pages import HandoffForm, PluginsPage, SessionPage, StartupPage
from tray_app.model.text import msg, tr
from tray_app.model.things import Section, TrayRow
from tray_app.ui import badge, icons
from tray_app.ui.context import WindowContext
from tray_app.ui.outcome_bar import OutcomeBar
from tray_app.ui.widgets import Label, NameLabel, as_tooltip, button, label_of, row, show_menu

MAX_ROWS = 60  # in each section; the copied report has them all
# Rows are made in batches, so that the UI thread does not stall. Batches are smaller once the list is visible,
# because each row then costs more and competes with a refresh.
_BATCH_WHILE_HIDDEN = 12
_BATCH_WHILE_VISIBLE = 6


def step_label(step: NextStep) -> str:
    """Returns the text of the button that takes this step."""
    if isinstance(step.remedy, Action):
        return label_of(step.remedy)
    labels: dict[type, str] = {
        SessionPage: tr("Show"),
        HandoffForm: tr("Write…"),
        StartupPage: tr("Mend…"),
        PluginsPage: tr("Decide…"),
    }
    return labels.get(type(step.remedy), tr("Open") if step.remedy else tr("Copy command"))


def _label_with_target(step: NextStep, finding: Finding) -> str:
    """Returns the step's label followed by what it acts on, to tell several findings of one row apart."""
    if not finding.label:
        return step_label(step)
    target = finding.action.target if finding.action else None
    name = target.name if target else finding.label
    return f"{step_label(step)} · {name}"


class FindingRow(QWidget):
    """One row, with an icon, a title, notes and a button for the next step."""

    def __init__(self, thing: TrayRow, listing: "RowList") -> None:
        super().__init__()
        self.thing = thing
        self._listing = listing
        self.mark = QLabel()
        self.icon = QLabel()
        self.title = NameLabel()
        self.note = Label(faint=True, scale=0.92)
        unit = self.fontMetrics().height()
        top = Qt.AlignmentFlag.AlignTop
        self.mark.setFixedSize(unit * 2 // 3, unit + 2)
        self.mark.setAccessibleName(tr("Counted on the badge"))
        self.act = button("", self._follow_step)
        self.act.setMinimumWidth(unit * 5)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 3, 0, 3)
        layout.setVerticalSpacing(0)
        layout.setColumnStretch(2, 1)
        layout.addWidget(self.mark, 0, 0, top)
        layout.addWidget(self.icon, 0, 1, 2, 1, top)
        layout.addWidget(self.title, 0, 2)
        layout.addWidget(self.note, 1, 2)
        layout.addWidget(self.act, 0, 3, 2, 1, top)

    def _follow_step(self) -> None:
        if self.thing.step:
            self._listing.follow(self.thing.step)

    def _show_icons(self) -> None:
        ratio = self.devicePixelRatio()
        if self.thing.lights_badge:
            self.mark.setPixmap(badge.icon("dot").pixmap(self.mark.size(), ratio))
            self.mark.setToolTip(self.mark.accessibleName())
        else:
            self.mark.setPixmap(QPixmap())
            self.mark.setToolTip("")
        size = self.fontMetrics().height() + 2
        self.icon.setPixmap(icons.of_thing(self.thing).pixmap(QSize(size, size), ratio))

    def display(self, thing: TrayRow, is_under_way: bool) -> None:
        self.thing = thing
        title = str(thing.title)
        self.setEnabled(True)
        self.setAccessibleName(title)
        # A row without a button takes the focus itself, so that the keyboard can reach "Seen" in its menu.
        needs_focus = not thing.step and thing.is_seen is not None
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus if needs_focus else Qt.FocusPolicy.NoFocus)
        self._show_icons()
        self.title.setWordWrap(not thing.has_name)
        self.title.setToolTip(as_tooltip(title) if thing.has_name else "")
        self.title.show_text(title)
        notes = [str(note) for note in thing.notes]
        if thing.is_seen:
            notes.append(tr("Seen"))
        self.note.show_text("\n".join(notes))
        if is_under_way:
            self.act.setText(tr("Working…"))
        else:
            self.act.setText(step_label(thing.step) if thing.step else "")
        self.act.setVisible(bool(thing.step))
        self.act.setAccessibleName(f"{self.act.text()}: {title}")
        self.act.setEnabled(not is_under_way)

    def entries(self) -> Iterator[tuple[str, Callable[[], object]]]:
        """Yields the entries of the row's context menu."""
        thing = self.thing
        listing = self._listing
        for finding in thing.findings[:12]:
            step = finding.next
            if step:
                label = step_label(step) if len(thing.findings) == 1 else _label_with_target(step, finding)
                yield label, partial(listing.follow, step)
        first = thing.findings[0]
        for action in first.more:
            yield label_of(action), partial(listing.follow, NextStep((), action))
        if first.owner:
            yield tr("Show its session"), partial(listing.context.open, SessionPage(session=first.owner))
        if thing.is_seen is not None:
            yield tr("Not seen") if thing.is_seen else tr("Seen"), partial(listing.set_seen, thing)
        if first.next and first.next.remedy:
            yield tr("Copy command"), partial(listing.follow, NextStep(first.next.command))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        show_menu(self, event.globalPos(), self.entries())


class SectionView(QWidget):
    """A heading and its rows. A folded section opens by itself when a new fault appears in it."""

    def __init__(self, section: Section, listing: "RowList") -> None:
        super().__init__()
        self.section = section
        self._listing = listing
        self.is_open = not section.is_folded
        self.rows: dict[str, FindingRow] = {}
        self.has_rows_to_come = False
        self._had_faults = False
        self.heading: Label | QToolButton = Label(bold=True)
        if section.is_folded:
            self.heading = QToolButton(autoRaise=True, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            self.heading.setIconSize(self.heading.iconSize() * 0.6)
            self.heading.clicked.connect(self._fold_or_unfold)
        self.stop_all = button(tr("Stop &all"), self._stop_all)
        self._list = QVBoxLayout()
        self._more = Label(faint=True)
        self._more.setIndent(self.fontMetrics().height() * 2)
        layout = QVBoxLayout(self)
        head = row(self.heading, None, self.stop_all)
        head.setStretch(0, 0 if section.is_folded else 100)
        layout.setContentsMargins(0, 0, 0, 0 if section.is_folded else 8)
        layout.setSpacing(1)
        layout.addLayout(head)
        layout.addLayout(self._list)
        layout.addWidget(self._more)

    def _fold_or_unfold(self) -> None:
        self.is_open = not self.is_open
        self._listing.draw()

    def _bulk_actions(self) -> list[AnyAction]:
        return bulk_actions(row.thing.findings[0] for row in self.rows.values() if row.isEnabled())

    def _stop_all(self) -> None:
        for action in self._bulk_actions():
            self._listing.follow(NextStep((), action))

    def display(self, things: list[TrayRow], dsh_runs: bool) -> None:
        has_faults = any(thing.findings[0].weight is Weight.FAULT and not thing.is_seen for thing in things)
        if has_faults and not self._had_faults:
            self.is_open = True
        self._had_faults = has_faults
        self.setVisible(bool(things))
        self.heading.setText(str(self.section.heading(len(things), dsh_runs)))
        if isinstance(self.heading, QToolButton):
            self.heading.setArrowType(Qt.ArrowType.DownArrow if self.is_open else Qt.ArrowType.RightArrow)
        self._update_rows(things[:MAX_ROWS] if self.is_open else [])
        self.stop_all.setVisible(self.section is Section.LEFT and len(self._bulk_actions()) > 1)
        left_out = len(things) - MAX_ROWS
        self._more.show_text(msg("… and {count} more", count=left_out) if self.is_open and left_out > 0 else "")

    def _update_rows(self, things: list[TrayRow]) -> None:
        """Makes the rows match the things. It adds one batch at most, and sets `has_rows_to_come` if more remain."""
        wanted = {thing.key: thing for thing in things}
        batch_size = _BATCH_WHILE_VISIBLE if self.isVisible() else _BATCH_WHILE_HIDDEN
        new_keys = [key for key in wanted if key not in self.rows]
        postponed = new_keys[batch_size:]
        shown = {key: thing for key, thing in wanted.items() if key not in postponed}
        self.has_rows_to_come = bool(postponed)
        for key in set(self.rows) - set(shown):
            old_row = self.rows.pop(key)
            self._list.removeWidget(old_row)
            old_row.hide()
            old_row.deleteLater()
        for position, (key, thing) in enumerate(shown.items()):
            if key not in self.rows:
                self.rows[key] = FindingRow(thing, self._listing)
            if self._list.indexOf(self.rows[key]) != position:
                self._list.insertWidget(position, self.rows[key])
            self.rows[key].display(thing, self._listing.is_under_way(thing))
        self.rows = {key: self.rows[key] for key in shown}


class RowList(QScrollArea):
    """A scrolling list of sections. `follow` replaces the usual handling of a click on a row's button."""

    drawn = Signal()

    def __init__(
        self, context: WindowContext, bar: OutcomeBar, follow: Callable[[NextStep], object] | None = None
    ) -> None:
        super().__init__()
        self.context = context
        self.follow = follow or (lambda step: context.follow(step, bar))
        self.setAccessibleName(tr("Findings"))
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.sections: dict[Section, SectionView] = {}
        self._body = QWidget()
        self._column = QVBoxLayout(self._body)
        self._column.setContentsMargins(0, 0, 0, 0)
        self.verticalScrollBar().rangeChanged.connect(self._leave_room_for_scroll_bar)
        self._column.setSpacing(2)
        self._column.addStretch()
        self.setWidget(self._body)
        self._things: Sequence[TrayRow] = ()
        self._dsh_runs = True
        self._retry = QTimer(self, singleShot=True)
        self._retry.timeout.connect(self._draw_unless_pointed_at)
        context.performer.changed.connect(self._draw_unless_pointed_at)

    @property
    def rows(self) -> list[FindingRow]:
        return [row for section in self.sections.values() for row in section.rows.values()]

    def _leave_room_for_scroll_bar(self, _: int, overflow: int) -> None:
        self._column.setContentsMargins(0, 0, 6 if overflow else 0, 0)

    def is_under_way(self, thing: TrayRow) -> bool:
        action = thing.step.remedy if thing.step else None
        return isinstance(action, Action) and action.key in self.context.performer.under_way

    def set_seen(self, thing: TrayRow) -> None:
        """Marks the thing as seen, or removes that mark if it has it."""
        for finding in thing.findings:
            self.context.service.dismiss(finding, not thing.is_seen)

    def display(self, things: Sequence[TrayRow], dsh_runs: bool = True) -> None:
        self._things = things
        self._dsh_runs = dsh_runs
        self._draw_unless_pointed_at()

    def is_pointed_at(self) -> bool:
        """Returns whether the pointer is on one of the list's buttons, or one of its menus is open."""
        pointer = QCursor.pos()
        is_inside = self.isVisible() and self.viewport().rect().contains(self.viewport().mapFromGlobal(pointer))
        widget = self._body.childAt(self._body.mapFromGlobal(pointer)) if is_inside else None
        return isinstance(widget, QPushButton) or any(menu.isVisible() for menu in self.findChildren(QMenu))

    def _draw_unless_pointed_at(self) -> None:
        if not self.is_pointed_at():
            self.draw()
            return
        current_keys = {thing.key for thing in self._things}
        # Rows that no longer apply are greyed out until the pointer leaves.
        for thing_row in self.rows:
            thing_row.setEnabled(thing_row.thing.key in current_keys)
            thing_row.act.setEnabled(not self.is_under_way(thing_row.thing))
        self._retry.start(200)

    def draw(self) -> None:
        previous_rows = self.rows
        for section in {thing.section for thing in self._things} - self.sections.keys():
            position = sum(other.value < section.value for other in self.sections)
            self.sections[section] = SectionView(section, self)
            self._column.insertWidget(position, self.sections[section])
        self.sections = dict(sorted(self.sections.items(), key=lambda pair: pair[0].value))
        for section, view in self.sections.items():
            view.display([thing for thing in self._things if thing.section is section], self._dsh_runs)
        if self.rows != previous_rows:
            self._order_tabs()
        if any(view.has_rows_to_come for view in self.sections.values()):
            self._retry.start(40)
        self.drawn.emit()

    def _order_tabs(self) -> None:
        """Makes the Tab key go through the list from top to bottom."""
        widgets: list[QWidget] = []
        for view in self.sections.values():
            widgets += [view.heading, view.stop_all]
            for thing_row in view.rows.values():
                widgets += [thing_row, thing_row.act]
        focusable = [widget for widget in widgets if widget.focusPolicy() != Qt.FocusPolicy.NoFocus]
        for earlier, later in itertools.pairwise(focusable):
            self.setTabOrder(earlier, later)

    def wanted_height(self, width: int) -> int:
        # Rows that were just added only count once their layout requests have been handled.
        QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        return self._body.heightForWidth(width) if self._body.hasHeightForWidth() else self._body.sizeHint().height()
