"""Colours and fonts. They follow the system's palette, so that they suit both a light and a dark desktop."""

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QPainter, QPen

from tray_app.model.actions import Tone

RADIUS = 7
SMALL = 0.92  # the size of notes, relative to that of normal text

# Each tone has one colour for text on a light background, and one for text on a dark background.
_INKS = {
    Tone.GOOD: ("#17753f", "#56c98a"),
    Tone.WARNING: ("#995800", "#f0b14a"),
    Tone.DANGER: ("#c5221f", "#ff8a80"),
}
_FILLS = {
    Tone.NEUTRAL: "#7b818a",
    Tone.ACTIVE: "#2563eb",
    Tone.GOOD: "#1d9a55",
    Tone.WARNING: "#dd8500",
    Tone.DANGER: "#d92d20",
}


def is_dark() -> bool:
    return QGuiApplication.palette().window().color().lightness() < 128


def translucent(colour: QColor, opacity: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def text() -> QColor:
    return QGuiApplication.palette().windowText().color()


def border() -> QColor:
    return translucent(text(), 0.14)


def surface() -> QColor:
    """The colour of a card, which is lighter than the window in both themes."""
    palette = QGuiApplication.palette()
    return palette.window().color().lighter(122) if is_dark() else palette.base().color()


def _accent() -> QColor:
    """On Windows, Qt gives no accent if it cannot read the system's settings."""
    accent = QGuiApplication.palette().accent().color()
    return accent if accent.isValid() else QColor(_FILLS[Tone.ACTIVE])


def fill(tone: Tone) -> QColor:
    """A strong colour for a shape."""
    return _accent() if tone is Tone.ACTIVE else QColor(_FILLS[tone])


def on_fill(tone: Tone) -> QColor:
    """The colour of text on such a shape. The user may have chosen a very light accent."""
    return QColor("black" if fill(tone).lightness() > 170 else "white")


def ink(tone: Tone) -> QColor:
    """A colour for text."""
    if tone is Tone.NEUTRAL:
        return translucent(text(), 0.68)
    if tone is Tone.ACTIVE:
        accent = fill(tone)
        lightness = max(accent.lightness(), 175) if is_dark() else min(accent.lightness(), 100)
        return QColor.fromHsl(accent.hslHue(), accent.hslSaturation(), lightness)
    on_light, on_dark = _INKS[tone]
    return QColor(on_dark if is_dark() else on_light)


def tint(tone: Tone) -> QColor:
    """A pale background for text of this tone."""
    return translucent(fill(tone), 0.22 if is_dark() else 0.14)


def font(scale: float = 1, bold: bool = False) -> QFont:
    result = QGuiApplication.font()
    result.setBold(bold)
    result.setPointSizeF(result.pointSizeF() * scale)
    return result


def code_font() -> QFont:
    result = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    result.setPointSizeF(font(SMALL).pointSizeF())
    return result


def draw_box(
    painter: QPainter, rect: QRect, inside: QColor | None, outline: QColor | None = None, radius: float = RADIUS
) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(outline) if outline else Qt.PenStyle.NoPen)
    painter.setBrush(inside or Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(QRectF(rect).adjusted(0.5, 0.5, -0.5, -0.5), radius, radius)


def draw_focus(painter: QPainter, rect: QRect) -> None:
    """Draws the ring that shows where the keyboard is."""
    draw_box(painter, rect, None, ink(Tone.ACTIVE))
