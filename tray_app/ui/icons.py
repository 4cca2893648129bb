"""The small pictures in rows and lists. Line drawings take the colour of the text."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from tray_app.model.findings import Group, Topic
from tray_app.model.reports import Report, SessionReport, Standing
from tray_app.model.state import Badge
from tray_app.model.things import TrayRow
from tray_app.ui import badge

_BY_TOPIC = {
    Topic.TURNS: "turn",
    Topic.JOBS: "job",
    Topic.WINDOWS: "window",
    Topic.LEFTOVERS: "server",
    Topic.UNSAVED: "file",
    Topic.TRIALS: "plugin",
    Topic.RECENT: "clock",
    Topic.STARTUP: "restart",
    Topic.DOUBT: "question",
}


@functools.cache
def _tinted(name: str, colour: str, when_selected: str) -> QIcon:
    icon = QIcon()
    for mode, ink in ((QIcon.Mode.Normal, colour), (QIcon.Mode.Selected, when_selected)):
        drawing = QSvgRenderer(badge.drawing(f"line/{name}").replace(b"currentColor", ink.encode()))
        for size in (20, 40, 64):
            picture = QPixmap(size, size)
            picture.fill(Qt.GlobalColor.transparent)
            with QPainter(picture) as painter:
                drawing.render(painter)
            icon.addPixmap(picture, mode)
    return icon


def line(name: str) -> QIcon:
    """Returns the line drawing with this name, in the colour of the text."""
    palette = QApplication.palette()
    style = QApplication.style().name()
    # A selected icon takes the colour of selected text, which the Windows styles leave unchanged.
    selected = palette.windowText() if style.startswith("windows") else palette.highlightedText()
    return _tinted(name, palette.windowText().color().name(), selected.color().name())


def of_thing(thing: TrayRow) -> QIcon:
    finding = thing.findings[0]
    if finding.group is Group.MUST:
        return badge.icon(Badge.ALERT)
    if finding.group is not Group.GLANCE:
        return line("check" if finding.group is Group.FINE else "question")
    if finding.kind.topic in _BY_TOPIC:
        return line(_BY_TOPIC[finding.kind.topic])
    return line("session") if finding.owner else badge.icon("look")


def of_standing(standing: Standing | None) -> QIcon:
    if standing is None:
        return line("clock")
    if standing is Standing.RUNNING:
        return line("turn")
    names = {Standing.KEEP: Badge.ALERT, Standing.NEEDS_HANDOFF: "look", Standing.CAN_GO: Badge.PLAIN}
    return badge.icon(names.get(standing, Badge.UNKNOWN))


def of_report(report: Report) -> QIcon:
    """Returns the icon for a report's verdict. A result that is not known never gets the green tick."""
    if isinstance(report, SessionReport):
        if report.topic(Topic.CUT) and report.is_safe:
            return badge.icon("look")
        return of_standing(report.standing)
    if not report.is_safe:
        return badge.icon(Badge.ALERT if report.group(Group.MUST) else "look")
    return badge.icon(Badge.UNKNOWN if report.group(Group.SKIPPED) else Badge.PLAIN)
