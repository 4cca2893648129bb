"""The tray's icon. Each state has a shape of its own, so that colour is never the only sign."""

import functools
import sys

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPainter, QPainterPath, QPixmap
from PySide6.QtSvg import QSvgRenderer

from tray_app.model.state import Badge
from tray_app.ui.kit.icons import drawing

SIZES = (16, 20, 22, 24, 32, 44, 48, 64)
_GRID = 16  # the width and height of the SVG drawings
_INK = QColor("#2b1d00")


def _digits(label: str) -> QPainterPath:
    """Returns the label as an outline, centred on its visible shape rather than by the font's metrics."""
    font = QFont()
    path = QPainterPath()
    font.setPixelSize(100)
    font.setBold(True)
    path.addText(0, 0, font, label)
    return path.translated(-path.boundingRect().center())


def pixmap(name: str, size: int, label: str = "", as_template: bool = False) -> QPixmap:
    """Draws an icon at one size, with an optional label on top.

    macOS keeps only the outline of a template icon, so in a template the sign is cut out of the shape.
    """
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
        y_scale = 9 / max(bounds.height(), 1)
        x_scale = min(y_scale, 12 / max(bounds.width(), 1))
        painter.scale(x_scale, y_scale)
        painter.fillPath(digits, _INK)
    painter.end()
    return picture


@functools.cache
def icon(name: str, label: str = "", as_template: bool = False) -> QIcon:
    result = QIcon()
    for size in SIZES:
        result.addPixmap(pixmap(name, size, label, as_template))
    result.setIsMask(as_template)
    return result


def tray_icon(badge: Badge, count: int = 0) -> QIcon:
    label = ""
    if badge is Badge.NUMBER:
        label = str(count) if count < 10 else "9+"
    return icon(badge.value, label, as_template=sys.platform == "darwin")


def app_icon() -> QIcon:
    return icon("closeout")
