from PySide6.QtGui import QColor, QPalette

from tray_app.model.actions import Tone
from tray_app.ui.kit import theme


def test_a_selection_stays_readable_where_the_system_gives_no_accent(qapp, stack):
    stack.callback(qapp.setPalette, qapp.palette())
    palette = qapp.palette()
    palette.setColor(QPalette.ColorRole.Accent, QColor())
    qapp.setPalette(palette)
    tint = theme.tint(Tone.ACTIVE)
    assert tint.isValid()
    assert tint.alphaF() < 0.5
