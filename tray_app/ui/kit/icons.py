"""The line drawings in rows and lists."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from tray_app.model.assets import RESOURCES


@functools.cache
def drawing(name: str) -> bytes:
    return (RESOURCES / "icons" / f"{name}.svg").read_bytes()


@functools.cache
def _tinted(name: str, rgba: int, size: int, pixel_ratio: float) -> QPixmap:
    picture = QPixmap(round(size * pixel_ratio), round(size * pixel_ratio))
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        QSvgRenderer(drawing(f"line/{name}")).render(painter)
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
        painter.fillRect(picture.rect(), QColor.fromRgba(rgba))
    picture.setDevicePixelRatio(pixel_ratio)
    return picture


def picture(name: str, colour: QColor, size: int, pixel_ratio: float) -> QPixmap:
    return _tinted(name, colour.rgba(), size, pixel_ratio)
