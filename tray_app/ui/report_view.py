"""A report's verdict and findings. It updates in place and never moves a button from under the pointer."""

from collections.abc import Callable, Sequence, Set
from typing import Protocol

from msgspec import Struct
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCursor, QGuiApplication
from PySide6.QtWidgets import (
    QAbstractButton,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from tray_app.model import rendering
from tray_app.model.actions import Action, AnyAction
from tray_app.model.findings import Finding, Group, Step, Topic, Weight, bulk_actions
from tray_app.model.pages import HandoffForm, OpenPath, PluginsPage, QuitButton, SessionPage, StartupPage
from tray_app.model.reports import UNSAVED_HEADING, Report
from tray_app.model.text import Message, msg, tr
from tray_app.ui import badge
from tray_app.ui.widgets import Label, button

MAX_ROWS = 60  # in each section; "Copy report" has them all
# Making more rows in one go would stall the UI thread. On screen each costs more, and competes with a refresh.
_FIRST_ROWS, _FURTHER_ROWS = 14, 6


class Follower(Protocol):
    def follow(self, finding: Finding) -> None: ...


class Commands(Follower, Protocol):
    def perform_all(self, actions: Sequence[AnyAction]) -> None: ...
    def set_seen(self, finding: Finding, is_seen: bool) -> None: ...


def step_label(step: Step) -> str:
    if isinstance(step.remedy, Action):
        return str(step.remedy.label)
    labels: dict[type, str] = {
        OpenPath: tr("Open"),
        SessionPage: tr("Check"),
        QuitButton: "",  # the popup's own button does that
        HandoffForm: tr("Write…"),
        StartupPage: tr("Mend…"),
        PluginsPage: tr("Decide…"),
    }
    return labels.get(type(step.remedy), tr("Open") if step.remedy else tr("Copy command"))


def is_under_way(finding: Finding, under_way: Set[str]) -> bool:
    return finding.action is not None and finding.action.key in under_way


def copy_command(finding: Finding) -> str:
    """Returns what to tell the user."""
    QGuiApplication.clipboard().setText(command := rendering.next_text(finding) or "")
    return tr("Copied: {command}", command=command)


class _Kind(Struct, frozen=True):
    heading: Message
    holds: Callable[[Finding], bool]
    stop_all: Message | None = None
    starts_folded: bool = False


_KINDS = (
    _Kind(Group.MUST.heading, lambda f: f.group is Group.MUST),
    _Kind(
        msg("Orphaned Agent Windows"),
        lambda f: f.group is Group.GLANCE and f.kind.topic is Topic.WINDOWS,
        msg("Stop &orphans"),
    ),
    _Kind(
        msg("Leftover processes"),
        lambda f: f.group is Group.GLANCE and f.kind.topic is Topic.LEFTOVERS,
        msg("Stop &leftovers"),
    ),
    _Kind(Group.GLANCE.heading, lambda f: f.group is Group.GLANCE and f.kind.topic is not Topic.UNSAVED),
    _Kind(UNSAVED_HEADING, lambda f: f.kind.topic is Topic.UNSAVED),
    _Kind(Group.FINE.heading, lambda f: f.group is Group.FINE, starts_folded=True),
    _Kind(Group.SKIPPED.heading, lambda f: f.group is Group.SKIPPED, starts_folded=True),
)


class Row(QWidget):
    def __init__(self, finding: Finding, commands: Commands, follower: Follower) -> None:
        super().__init__()
        self.finding = finding
        self.text, self.details = Label(), Label(faint=True)
        self.act = button("", lambda: follower.follow(self.finding))
        self.seen = button(tr("Seen"), lambda: commands.set_seen(self.finding, self.seen.isChecked()))
        self.seen.setToolTip(tr("Take it off the badge until it changes"))
        self.seen.setCheckable(True)
        self.seen.setMaximumWidth(self.fontMetrics().horizontalAdvance(self.seen.text()) + 28)
        layout = QGridLayout(self)
        layout.setContentsMargins(22, 2, 0, 2)
        layout.setVerticalSpacing(2)
        layout.setColumnStretch(0, 1)
        layout.addWidget(self.text, 0, 0)
        layout.addWidget(self.details, 1, 0, 1, 3)
        layout.addWidget(self.seen, 0, 1, Qt.AlignmentFlag.AlignTop)
        layout.addWidget(self.act, 0, 2, Qt.AlignmentFlag.AlignTop)

    def display(self, finding: Finding, seen: Set[str] | None, under_way: Set[str]) -> None:
        self.finding, text, step = finding, str(finding.text), finding.next
        self.setEnabled(True)
        self.text.show_text(text)
        self.details.show_text("\n".join(map(str, finding.details)))
        self.seen.setVisible(
            seen is not None and finding.group is not Group.MUST and finding.weight is not Weight.QUIET
        )
        self.seen.setChecked(finding.signature in (seen or ()))
        self.seen.setAccessibleName(f"{self.seen.text()}: {text}")
        self.act.setText(step_label(step) if step else "")
        self.act.setVisible(bool(self.act.text()))
        self.act.setAccessibleName(f"{self.act.text()}: {text}")
        self.act.setEnabled(not is_under_way(finding, under_way))
        if is_under_way(finding, under_way):
            self.act.setText(tr("Working…"))


class Section(QWidget):
    def __init__(self, kind: _Kind, commands: Commands, follower: Follower, redraw: Callable[[], None]) -> None:
        super().__init__()
        self.kind, self._commands, self._follower = kind, commands, follower
        self.rows: dict[str, Row] = {}
        self._had_faults = self.has_rows_to_come = False
        self.toggle = QToolButton()
        self.toggle.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.toggle.setAutoRaise(True)
        self.toggle.setIconSize(self.toggle.iconSize() * 0.6)
        font = self.toggle.font()
        font.setBold(True)
        self.toggle.setFont(font)
        self.is_open = not kind.starts_folded
        self.toggle.clicked.connect(self._fold_or_unfold)
        self.toggle.clicked.connect(lambda: redraw())
        self.stop_all = button(str(kind.stop_all or ""), lambda: commands.perform_all(self._shown_orphans()))
        head = QHBoxLayout()
        head.addWidget(self.toggle)
        head.addStretch()
        head.addWidget(self.stop_all)
        self._list, self._more = QVBoxLayout(), Label(faint=True)
        self._more.setIndent(22)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 6)
        layout.setSpacing(2)
        layout.addLayout(head)
        layout.addLayout(self._list)
        layout.addWidget(self._more)

    def _fold_or_unfold(self) -> None:
        self.is_open = not self.is_open

    def _shown_orphans(self) -> list[AnyAction]:
        return bulk_actions(row.finding for row in self.rows.values() if row.isEnabled())

    def display(self, findings: list[Finding], seen: Set[str] | None, under_way: Set[str]) -> None:
        has_faults = any(
            finding.weight is Weight.FAULT and finding.signature not in (seen or ()) for finding in findings
        )
        self.is_open |= has_faults and not self._had_faults
        self._had_faults = has_faults
        self.setVisible(bool(findings))
        self.toggle.setText(f"{self.kind.heading} · {len(findings)}")
        self.toggle.setArrowType(Qt.ArrowType.DownArrow if self.is_open else Qt.ArrowType.RightArrow)
        wanted = {finding.key: finding for finding in findings[:MAX_ROWS]} if self.is_open else {}
        later = [key for key in wanted if key not in self.rows][_FURTHER_ROWS if self.isVisible() else _FIRST_ROWS :]
        shown, self.has_rows_to_come = {key: wanted[key] for key in wanted if key not in later}, bool(later)
        for key in set(self.rows) - set(shown):
            self._list.removeWidget(gone := self.rows.pop(key))
            gone.hide()
            gone.deleteLater()
        for position, (key, finding) in enumerate(shown.items()):
            if key not in self.rows:
                self.rows[key] = Row(finding, self._commands, self._follower)
            if self._list.indexOf(self.rows[key]) != position:
                self._list.insertWidget(position, self.rows[key])
            self.rows[key].display(finding, seen, under_way)
        self.rows = {key: self.rows[key] for key in shown}
        self.stop_all.setVisible(bool(self.kind.stop_all and self._shown_orphans()))
        left_out = len(findings) - MAX_ROWS
        self._more.show_text(msg("… and {count} more", count=left_out) if self.is_open and left_out > 0 else "")


class Headline(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.icon, self.verdict, self.about = QLabel(), Label(bold=True, scale=1.25), Label(faint=True)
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
        self.icon.setPixmap((badge.verdict_icon(report) if report else badge.app_icon()).pixmap(32))
        self.verdict.show_text(verdict)
        self.about.show_text(about)


class FindingList(QScrollArea):
    def __init__(self, commands: Commands, follower: Follower | None = None) -> None:
        """A window that has its own way with the rows' buttons passes itself as `follower`."""
        super().__init__()
        self.setAccessibleName(tr("Findings"))
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.sections = [Section(kind, commands, follower or commands, self._draw) for kind in _KINDS]
        self._body = QWidget()
        layout = QVBoxLayout(self._body)
        layout.setContentsMargins(0, 0, 4, 0)
        layout.setSpacing(2)
        for section in self.sections:
            layout.addWidget(section)
            section.hide()
        layout.addStretch()
        self.setWidget(self._body)
        self.keeps_unfolded = False
        self._findings: tuple[Finding, ...] = ()
        self._seen: Set[str] | None = None
        self._under_way: Set[str] = frozenset()
        self._retry = QTimer(self, singleShot=True)
        self._retry.timeout.connect(self._draw_unless_pointed_at)

    @property
    def rows(self) -> list[Row]:
        return [row for section in self.sections for row in section.rows.values()]

    def display(self, report: Report, seen: Set[str] | None = None, under_way: Set[str] = frozenset()) -> None:
        """Without `seen`, findings cannot be marked as seen."""
        if not self._findings or not self.isVisible():  # with nothing to act on, show what was checked
            for section in (section for section in self.sections if section.kind.starts_folded):
                section.is_open = (
                    report.is_safe
                    or self.keeps_unfolded
                    or (section.kind is _KINDS[-1] and bool(report.unseen_faults(seen or set())))
                )
        self._findings, self._seen, self._under_way = report.findings + report.unsaved, seen, under_way
        self._draw_unless_pointed_at()

    def is_pointed_at(self) -> bool:
        pointer = QCursor.pos()
        inside = self.isVisible() and self.viewport().rect().contains(self.viewport().mapFromGlobal(pointer))
        under = self._body.childAt(self._body.mapFromGlobal(pointer)) if inside else None
        return isinstance(under, QAbstractButton) and not any(under is section.toggle for section in self.sections)

    def _draw_unless_pointed_at(self) -> None:
        if not self.is_pointed_at():
            self._draw()
            return
        current = {finding.key for finding in self._findings}
        for row in self.rows:  # what is no longer true is greyed out until the pointer leaves
            row.setEnabled(row.finding.key in current)
            row.act.setEnabled(not is_under_way(row.finding, self._under_way))
        self._retry.start(200)

    def _draw(self) -> None:
        sorted_out: list[list[Finding]] = [[] for _ in self.sections]
        for finding in self._findings:
            sorted_out[next(n for n, kind in enumerate(_KINDS) if kind.holds(finding))].append(finding)
        before = self.rows
        for section, findings in zip(self.sections, sorted_out, strict=True):
            section.display(findings, self._seen, self._under_way)
        if self.rows != before:
            self._order_tabs()
        if any(section.has_rows_to_come for section in self.sections):
            self._retry.start(40)

    def _order_tabs(self) -> None:
        previous: QWidget = self
        for section in self.sections:
            buttons = (widget for row in section.rows.values() for widget in (row.seen, row.act))
            for widget in (section.toggle, section.stop_all, *buttons):
                self.setTabOrder(previous, widget)
                previous = widget

    def wanted_height(self, width: int) -> int:
        return self._body.heightForWidth(width) if self._body.hasHeightForWidth() else self._body.sizeHint().height()
