"""The tray's icon. Each state has a shape of its own, so that colour is never the only sign."""

import functools
import sys

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPainter, QPainterPath, QPixmap
from PySide6.QtSvg import QSvgRenderer

from tray_app.model.assets import RESOURCES
from tray_app.model.state import Badge

SIZES = (16, 20, 22, 24, 32, 44, 48, 64)
_GRID = 16  # of the drawings
_INK = QColor("#2b1d00")


@functools.cache
def drawing(name: str) -> bytes:
    return (RESOURCES / "icons" / f"{name}.svg").read_bytes()


def _digits(label: str) -> QPainterPath:
    """As an outline, fitted and centred by its ink rather than by the font's metrics."""
    font = QFont()
    path = QPainterPath()
    font.setPixelSize(100)
    font.setBold(True)
    path.addText(0, 0, font, label)
    return path.translated(-path.boundingRect().center())


def pixmap(name: str, size: int, label: str = "", as_template: bool = False) -> QPixmap:
    """macOS keeps only a template's outline, so there the sign is cut out of the shape."""
    picture = QPixmap(size, size)
    shape = QSvgRenderer(drawing(name))
    picture.fill(Qt.GlobalColor.transparent)
    painter = QPainter(picture)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.scale(size / _GRID, size / _GRID)
    painter.setOpacity(0.55 if as_template and name == Badge.DIMMED else 1)
    shape.render(painter, QRectF(0, 0, _GRID, _GRID))
    if as_template:
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_DestinationOut)
        if shape.elementExists("glyph"):
            shape.render(painter, "glyph", shape.boundsOnElement("glyph"))
    if label:
        digits = _digits(label)
        bounds = digits.boundingRect()
        painter.translate(_GRID / 2, _GRID / 2)
        painter.scale(min(9 / max(bounds.height(), 1), 12 / max(bounds.width(), 1)), 9 / max(bounds.height(), 1))
        painter.fillPath(digits, _INK)
    painter.end()
    return picture


@functools.cache
def icon(name: str, label: str = "", as_template: bool = False) -> QIcon:
    made = QIcon()
    for size in SIZES:
        picture = pixmap(name, size, label, as_template)
        made.addPixmap(picture)
        made.addPixmap(picture, QIcon.Mode.Selected)  # or Qt would tint a verdict with the selection's colour
    made.setIsMask(as_template)
    return made


def tray_icon(badge: Badge, count: int = 0) -> QIcon:
    label = (str(count) if count < 10 else "9+") if badge is Badge.NUMBER else ""
    return icon(badge.value, label, sys.platform == "darwin")


def app_icon() -> QIcon:
    return icon("closeout")
