"""Things as rows under their headings. The list updates in place, and never moves a button from under the pointer."""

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
from tray_app.model.findings import NextStep, Weight, bulk_actions
from tray_app.model.pages import HandoffForm, PluginsPage, SessionPage, StartupPage
from tray_app.model.text import msg, tr
from tray_app.model.things import Section, Thing
from tray_app.ui import badge, icons
from tray_app.ui.context import WindowContext
from tray_app.ui.outcome_bar import OutcomeBar
from tray_app.ui.widgets import Label, NameLabel, as_tooltip, button, label_of, row, show_menu

MAX_ROWS = 60  # in each section; the copied report has them all
# Making more rows in one go would stall the UI thread. On screen each costs more, and competes with a refresh.
_FIRST_ROWS = 12
_FURTHER_ROWS = 6


def step_label(step: NextStep) -> str:
    if isinstance(step.remedy, Action):
        return label_of(step.remedy)
    labels: dict[type, str] = {
        SessionPage: tr("Show"),
        HandoffForm: tr("Write…"),
        StartupPage: tr("Mend…"),
        PluginsPage: tr("Decide…"),
    }
    return labels.get(type(step.remedy), tr("Open") if step.remedy else tr("Copy command"))


class ThingRow(QWidget):
    def __init__(self, thing: Thing, listing: "RowList") -> None:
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
        self.act = button("", lambda: self.thing.step and listing.follow(self.thing.step))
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

    def display(self, thing: Thing, is_under_way: bool) -> None:
        self.thing = thing
        title = str(thing.title)
        self.setEnabled(True)
        self.setAccessibleName(title)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus if thing.step or thing.is_seen is None else Qt.FocusPolicy.TabFocus)
        self.mark.setPixmap(
            badge.icon("dot").pixmap(self.mark.size(), self.devicePixelRatio()) if thing.lights_badge else QPixmap()
        )
        self.mark.setToolTip(self.mark.accessibleName() if thing.lights_badge else "")
        self.icon.setPixmap(
            icons.of_thing(thing).pixmap(QSize(1, 1) * (self.fontMetrics().height() + 2), self.devicePixelRatio())
        )
        self.title.setWordWrap(not thing.has_name)
        self.title.setToolTip(as_tooltip(title) if thing.has_name else "")
        self.title.show_text(title)
        self.note.show_text("\n".join(map(str, [*thing.notes, *[tr("Seen")] * bool(thing.is_seen)])))
        self.act.setText(tr("Working…") if is_under_way else step_label(thing.step) if thing.step else "")
        self.act.setVisible(bool(thing.step))
        self.act.setAccessibleName(f"{self.act.text()}: {title}")
        self.act.setEnabled(not is_under_way)

    def entries(self) -> Iterator[tuple[str, Callable[[], object]]]:
        thing = self.thing
        listing = self._listing
        for finding in thing.findings[:12]:
            step = finding.next
            if step:
                target = finding.action and finding.action.target
                name = (
                    f"{step_label(step)} · {target.name if target else finding.label}"
                    if finding.label
                    else step_label(step)
                )
                yield step_label(step) if len(thing.findings) == 1 else name, partial(listing.follow, step)
        first = thing.findings[0]
        yield from ((label_of(action), partial(listing.follow, NextStep((), action))) for action in first.more)
        if first.owner:
            yield tr("Show its session"), partial(listing.context.open, SessionPage(session=first.owner))
        if thing.is_seen is not None:
            yield tr("Not seen") if thing.is_seen else tr("Seen"), partial(listing.set_seen, thing)
        if first.next and first.next.remedy:
            yield tr("Copy command"), partial(listing.follow, NextStep(first.next.command))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        show_menu(self, event.globalPos(), self.entries())


class SectionView(QWidget):
    def __init__(self, section: Section, listing: "RowList") -> None:
        super().__init__()
        self.section = section
        self._listing = listing
        self.is_open = not section.is_folded
        self.rows: dict[str, ThingRow] = {}
        self.has_rows_to_come = self._had_faults = False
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

    def _bulk(self) -> list[AnyAction]:
        return bulk_actions(row.thing.findings[0] for row in self.rows.values() if row.isEnabled())

    def _stop_all(self) -> None:
        for action in self._bulk():
            self._listing.follow(NextStep((), action))

    def display(self, things: list[Thing], dsh_runs: bool) -> None:
        has_faults = any(thing.findings[0].weight is Weight.FAULT and not thing.is_seen for thing in things)
        self.is_open |= has_faults and not self._had_faults
        self._had_faults = has_faults
        self.setVisible(bool(things))
        self.heading.setText(str(self.section.heading(len(things), dsh_runs)))
        if isinstance(self.heading, QToolButton):
            self.heading.setArrowType(Qt.ArrowType.DownArrow if self.is_open else Qt.ArrowType.RightArrow)
        wanted = {thing.key: thing for thing in things[:MAX_ROWS]} if self.is_open else {}
        later = [key for key in wanted if key not in self.rows][_FURTHER_ROWS if self.isVisible() else _FIRST_ROWS :]
        shown = {key: wanted[key] for key in wanted if key not in later}
        self.has_rows_to_come = bool(later)
        for key in set(self.rows) - set(shown):
            gone = self.rows.pop(key)
            self._list.removeWidget(gone)
            gone.hide()
            gone.deleteLater()
        for position, (key, thing) in enumerate(shown.items()):
            if key not in self.rows:
                self.rows[key] = ThingRow(thing, self._listing)
            if self._list.indexOf(self.rows[key]) != position:
                self._list.insertWidget(position, self.rows[key])
            self.rows[key].display(thing, self._listing.is_under_way(thing))
        self.rows = {key: self.rows[key] for key in shown}
        self.stop_all.setVisible(self.section is Section.LEFT and len(self._bulk()) > 1)
        left_out = len(things) - MAX_ROWS
        self._more.show_text(msg("… and {count} more", count=left_out) if self.is_open and left_out > 0 else "")


class RowList(QScrollArea):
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
        self.verticalScrollBar().rangeChanged.connect(self._clear_scroll_bar)
        self._column.setSpacing(2)
        self._column.addStretch()
        self.setWidget(self._body)
        self._things: Sequence[Thing] = ()
        self._dsh_runs = True
        self._retry = QTimer(self, singleShot=True)
        self._retry.timeout.connect(self._draw_unless_pointed_at)
        context.performer.changed.connect(self._draw_unless_pointed_at)

    @property
    def rows(self) -> list[ThingRow]:
        return [row for section in self.sections.values() for row in section.rows.values()]

    def _clear_scroll_bar(self, _: int, overflow: int) -> None:
        self._column.setContentsMargins(0, 0, 6 if overflow else 0, 0)

    def is_under_way(self, thing: Thing) -> bool:
        action = thing.step and thing.step.remedy
        return isinstance(action, Action) and action.key in self.context.performer.under_way

    def set_seen(self, thing: Thing) -> None:
        for finding in thing.findings:
            self.context.service.dismiss(finding, not thing.is_seen)

    def display(self, things: Sequence[Thing], dsh_runs: bool = True) -> None:
        self._things = things
        self._dsh_runs = dsh_runs
        self._draw_unless_pointed_at()

    def is_pointed_at(self) -> bool:
        pointer = QCursor.pos()
        inside = self.isVisible() and self.viewport().rect().contains(self.viewport().mapFromGlobal(pointer))
        under = self._body.childAt(self._body.mapFromGlobal(pointer)) if inside else None
        return isinstance(under, QPushButton) or any(menu.isVisible() for menu in self.findChildren(QMenu))

    def _draw_unless_pointed_at(self) -> None:
        if not self.is_pointed_at():
            self.draw()
            return
        current = {thing.key for thing in self._things}
        for shown in self.rows:  # what is no longer true is greyed out until the pointer leaves
            shown.setEnabled(shown.thing.key in current)
            shown.act.setEnabled(not self.is_under_way(shown.thing))
        self._retry.start(200)

    def draw(self) -> None:
        before = self.rows
        for section in {thing.section for thing in self._things} - self.sections.keys():
            position = sum(other.value < section.value for other in self.sections)
            self.sections[section] = SectionView(section, self)
            self._column.insertWidget(position, self.sections[section])
        self.sections = dict(sorted(self.sections.items(), key=lambda pair: pair[0].value))
        for section, view in self.sections.items():
            view.display([thing for thing in self._things if thing.section is section], self._dsh_runs)
        if self.rows != before:
            self._order_tabs()
        if any(view.has_rows_to_come for view in self.sections.values()):
            self._retry.start(40)
        self.drawn.emit()

    def _order_tabs(self) -> None:
        stops: list[QWidget] = []
        for view in self.sections.values():
            stops += (view.heading, view.stop_all, *(it for row in view.rows.values() for it in (row, row.act)))
        for pair in itertools.pairwise(it for it in stops if it.focusPolicy() != Qt.FocusPolicy.NoFocus):
            self.setTabOrder(*pair)

    def wanted_height(self, width: int) -> int:
        QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)  # or rows just added would not count yet
        return self._body.heightForWidth(width) if self._body.hasHeightForWidth() else self._body.sizeHint().height()
