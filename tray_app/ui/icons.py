"""The small pictures in rows and lists. Line drawings take the colour of the text."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from tray_app.model.findings import Group, Topic
from tray_app.model.reports import Report, SessionReport, Standing
from tray_app.model.state import Badge
from tray_app.model.things import Thing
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
    palette = QApplication.palette()
    style = QApplication.style().name()
    selected = palette.windowText() if style.startswith("windows") else palette.highlightedText()  # as its text is
    return _tinted(name, palette.windowText().color().name(), selected.color().name())


def of_thing(thing: Thing) -> QIcon:
    first = thing.findings[0]
    if first.group is Group.MUST:
        return badge.icon(Badge.ALERT)
    if first.group is not Group.GLANCE:
        return line("check" if first.group is Group.FINE else "question")
    if first.kind.topic in _BY_TOPIC:
        return line(_BY_TOPIC[first.kind.topic])
    return line("session") if first.owner else badge.icon("look")


def of_standing(standing: Standing | None) -> QIcon:
    if standing in (None, Standing.RUNNING):
        return line("turn" if standing else "clock")
    names = {Standing.KEEP: Badge.ALERT, Standing.NEEDS_HANDOFF: "look", Standing.CAN_GO: Badge.PLAIN}
    return badge.icon(names.get(standing or Standing.NOT_CHECKED, Badge.UNKNOWN))


def of_report(report: Report) -> QIcon:
    """What is unknown never wears a green tick."""
    if isinstance(report, SessionReport):
        return badge.icon("look") if report.topic(Topic.CUT) and report.is_safe else of_standing(report.standing)
    if not report.is_safe:
        return badge.icon(Badge.ALERT if report.group(Group.MUST) else "look")
    return badge.icon(Badge.UNKNOWN if report.group(Group.SKIPPED) else Badge.PLAIN)
